package store

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestATenantStoredWithoutAQuotaGetsItsDefault(t *testing.T) {
	s, err := Open(t.Context(), filepath.Join(t.TempDir(), "server.db"), Options{})
	require.NoError(t, err)
	defer s.Close()
	_, key, err := s.CreateTenant(t.Context(), "test", "old", DefaultQuotas)
	require.NoError(t, err)
	const stored = `{"requests_per_minute":0,"concurrency":2,"tokens_per_day":0,"storage_bytes":0,` +
		`"plugin_memory_bytes":0,"plugin_fuel":0,"cpu_share":0}`
	_, err = s.writer.ExecContext(t.Context(), `UPDATE tenants SET quotas = $1`, stored)
	require.NoError(t, err)

	_, tenant, err := s.Holder(t.Context(), Hash(key.Secret))
	require.NoError(t, err)
	require.Equal(t, Quotas{Concurrency: 2, MemoryBytes: 1 << 30}, tenant.Quotas)
}
