package native_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/host/native"
	"github.com/wasmsample/wasmsample/internal/vocab/synthetic"
)

func TestSlowPreparingStopsWithItsContext(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	env := host.Env{Vocab: synthetic.Vocab(300)}
	for name, given := range map[string]host.Params{
		"grammar":    {"regex": strings.Repeat("a", 1000)},
		"logit_bias": {"text": map[string]any{"a": 1.0}},
	} {
		_, err := native.PrepareContext(t.Context(), name, given, env)
		require.NoError(t, err)
		_, err = native.PrepareContext(ended, name, given, env)
		require.ErrorIs(t, err, context.Canceled, name)
	}
}

func TestABiasedTextHasALimitOfSize(t *testing.T) {
	given := host.Params{"text": map[string]any{strings.Repeat("a", 64<<10+1): 1.0}}
	_, err := native.Prepare("logit_bias", given, host.Env{Vocab: synthetic.Vocab(300)})
	require.ErrorContains(t, err, "over 64 KiB")
}
