package store

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/wasmsample/wasmsample/internal/server/problem"
)

// Day is that by which tokens are counted, in UTC.
func Day(t time.Time) string { return t.UTC().Format(time.DateOnly) }

// Usage is what a tenant has used of two quotas.
type Usage struct {
	TokensToday  int64 `json:"tokens_today"`
	StorageBytes int64 `json:"storage_bytes"`
}

// Usage returns a tenant's.
func (s *Store) Usage(ctx context.Context, tenant string) (u Usage, err error) {
	u.TokensToday, err = s.TokensToday(ctx, tenant)
	if err == nil {
		u.StorageBytes, err = storage(ctx, s.db, tenant)
	}
	return u, err
}

// TokensToday is the part of [Store.Usage] that is cheap to find.
func (s *Store) TokensToday(ctx context.Context, tenant string) (int64, error) {
	counts, err := all(ctx, s.db, itself[int64], `SELECT tokens FROM daily_tokens WHERE tenant = $1 AND day = $2`, tenant, Day(time.Now()))
	return append(counts, 0)[0], err
}

// AddTokens adds to today's counts, by tenant, even for one that has just been deleted.
func (s *Store) AddTokens(ctx context.Context, counts map[string]int64) error {
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback()                                       //nolint:errcheck // it fails after a commit
	for _, tenant := range slices.Sorted(maps.Keys(counts)) { // in order, so that two replicas cannot deadlock
		if _, err := tx.ExecContext(ctx, `INSERT INTO daily_tokens VALUES ($1, $2, $3)
			ON CONFLICT (tenant, day) DO UPDATE SET tokens = daily_tokens.tokens + excluded.tokens`, tenant, Day(time.Now()), counts[tenant]); err != nil {
			return err
		}
	}
	return tx.Commit()
}

// DailyTokens are one tenant's on one day.
type DailyTokens struct {
	Tenant string `json:"tenant"`
	Day    string `json:"day"`
	Tokens int64  `json:"tokens"`
	// Deleted tells a tenant that is gone from a later one of the same name.
	Deleted Time `json:"tenant_deleted,omitzero"`
}

// MonthlyTokens lists every tenant's, deleted ones included, for a month such as 2026-01, or for "" this one.
func (s *Store) MonthlyTokens(ctx context.Context, month string) ([]DailyTokens, error) {
	const layout = "2006-01"
	if month == "" {
		month = time.Now().UTC().Format(layout)
	}
	start, err := time.Parse(layout, month)
	if err != nil {
		return nil, problem.Field("month", "must be a year and a month, such as 2026-01")
	}
	return all(ctx, s.db, func(d *DailyTokens) []any { return []any{&d.Tenant, &d.Day, &d.Tokens, &d.Deleted} },
		`SELECT name, day, tokens, deleted FROM daily_tokens
		JOIN (SELECT id, name, 0 AS deleted FROM tenants UNION ALL SELECT id, name, deleted FROM deleted_tenants) AS everyone ON id = tenant
		WHERE day >= $1 AND day < $2 ORDER BY name, day, deleted`, Day(start), Day(start.AddDate(0, 1, 0)))
}
