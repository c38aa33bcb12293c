package main

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/internal/bundled"
)

// Rewording a plugin's description would otherwise go unnoticed until someone ran the benchmark.
func TestEachTenantGetsItsOwnModule(t *testing.T) {
	for _, plugin := range tenantPlugins {
		code, err := bundled.Module(plugin.name)
		require.NoError(t, err)
		first, second := plugin.variant(code, 0), plugin.variant(code, 1)
		require.Len(t, first, len(code))
		require.NotEqual(t, first, second, "%s must contain %q", plugin.name, plugin.text)
	}
}
