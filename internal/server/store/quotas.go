package store

import (
	"context"
	"database/sql"
	"net/http"
	"reflect"

	"github.com/wasmsample/wasmsample/internal/server/problem"
)

// Quotas bound a tenant. docs/tenants.md explains each. One that is 0 has no bound of its own.
type Quotas struct {
	RequestsPerMinute int64   `json:"requests_per_minute"`
	Concurrency       int64   `json:"concurrency"`
	TokensPerDay      int64   `json:"tokens_per_day"`
	StorageBytes      int64   `json:"storage_bytes"`
	PluginMemoryBytes int64   `json:"plugin_memory_bytes"`
	PluginFuel        int64   `json:"plugin_fuel"`
	CPUShare          float64 `json:"cpu_share"`
}

// DefaultQuotas are a new tenant's.
var DefaultQuotas = Quotas{RequestsPerMinute: 600, Concurrency: 8, StorageBytes: 256 << 20, PluginMemoryBytes: 32 << 20, PluginFuel: 1e9, CPUShare: 0.05}

// QuotaNames lists them as JSON has them.
func QuotaNames() (names []string) {
	for field := range reflect.TypeFor[Quotas]().Fields() {
		names = append(names, field.Tag.Get("json"))
	}
	return names
}

func (q Quotas) check() error {
	for field, value := range reflect.ValueOf(q).Fields() {
		if x := value.Convert(reflect.TypeFor[float64]()).Float(); x < 0 || x > 1e15 || x > 0 && x < 0.001 {
			return problem.Field(field.Tag.Get("json"), "must be 0, for no bound, or from 0.001 to 1e15")
		}
	}
	return nil
}

// rowBytes is what each plugin and revision counts for besides its content, which bounds their number.
const rowBytes = 16 << 10

func storage(ctx context.Context, q querier, tenant string) (int64, error) {
	return first(all(ctx, q, itself[int64], `SELECT CAST(COALESCE(SUM(size + $2), 0) AS BIGINT) FROM
		(SELECT size FROM plugins WHERE tenant = $1 UNION ALL SELECT size FROM revisions WHERE tenant = $1) AS sizes`, tenant, rowBytes))("", "")
}

// checkStorage is called after an insert, whose transaction it fails.
func checkStorage(ctx context.Context, tx *sql.Tx, t Tenant) error {
	used, err := storage(ctx, tx, t.ID)
	if err == nil && t.Quotas.StorageBytes > 0 && used > t.Quotas.StorageBytes {
		return problem.New(http.StatusForbidden, "storage_quota", "that would bring the storage to %d bytes, over the quota of %d; delete a plugin or a chain", used, t.Quotas.StorageBytes)
	}
	return err
}
