package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"time"

	"github.com/wasmsample/wasmsample/internal/problem"
)

// LocalID is that of the tenant as which a server with none serves.
const LocalID = "local"

// A Tenant owns keys, plugins and chains.
type Tenant struct {
	ID      string `json:"-"`
	Name    string `json:"name"`
	Quotas  Quotas `json:"quotas"`
	Created Time   `json:"created"`
}

func tenantColumns(t *Tenant) []any {
	t.Quotas = DefaultQuotas // for any that a later release adds
	return []any{&t.ID, &t.Name, asJSON{&t.Quotas}, &t.Created}
}

const selectTenants = `SELECT id, name, quotas, created FROM tenants WHERE `

var goodName = regexp.MustCompile(`^[a-z0-9][a-z0-9_.-]{0,62}$`)

// CheckName holds a tenant's, a plugin's or a chain's name to what is safe in a path, a log and a label.
func CheckName(name string) error {
	if !goodName.MatchString(name) {
		return problem.Field("name", "must be up to 63 small letters, digits, _, . and -, starting with a letter or a digit, but is %.70q", name)
	}
	return nil
}

// Tenants lists them by name.
func (s *Store) Tenants(ctx context.Context) ([]Tenant, error) {
	return all(ctx, s.db, tenantColumns, selectTenants+`id <> $1 ORDER BY name`, LocalID)
}

// Tenant finds one by its name.
func (s *Store) Tenant(ctx context.Context, name string) (Tenant, error) {
	if CheckName(name) != nil {
		return Tenant{}, problem.NotFound("tenant", name)
	}
	return first(all(ctx, s.db, tenantColumns, selectTenants+`name = $1`, name))("tenant", name)
}

// IsUnclaimed reports whether no key has ever been made.
func (s *Store) IsUnclaimed(ctx context.Context) (bool, error) {
	found, err := all(ctx, s.db, itself[int64], `SELECT one FROM claimed`)
	return err == nil && len(found) == 0, err
}

// CreateTenant also makes its first key, which has both of a tenant's scopes.
func (s *Store) CreateTenant(ctx context.Context, actor, name string, quotas Quotas) (t Tenant, key Key, err error) {
	if err := cmp.Or(CheckName(name), quotas.check()); err != nil {
		return t, key, err
	}
	t = Tenant{rand.Text(), name, quotas, now()}
	err = s.change(ctx, Change{actor, t}, "tenant.create", func(tx *sql.Tx) (string, error) {
		err := touch(ctx, tx, "", "", `INSERT INTO tenants VALUES ($1, $2, $3, $4, $4) ON CONFLICT DO NOTHING`, t.ID, name, encode(quotas), t.Created)
		if _, ok := errors.AsType[*problem.Problem](err); ok {
			return "", problem.New(http.StatusConflict, "tenant_exists", "there is already a tenant %q", name)
		} else if err == nil {
			key, err = insertKey(ctx, tx, t.ID, tenantScopes)
		}
		return name + " with key " + key.ID, err
	})
	return t, key, err
}

// UpdateQuotas calls edit on those that the tenant has.
func (s *Store) UpdateQuotas(ctx context.Context, c Change, edit func(*Quotas) error) (t Tenant, err error) {
	err = s.change(ctx, c, "tenant.update", func(tx *sql.Tx) (string, error) {
		if t, err = first(all(ctx, tx, tenantColumns, selectTenants+`id = $1`, c.Tenant.ID))("tenant", c.Tenant.Name); err != nil {
			return "", err
		}
		if err := cmp.Or(edit(&t.Quotas), t.Quotas.check()); err != nil {
			return "", err
		}
		_, err := tx.ExecContext(ctx, `UPDATE tenants SET quotas = $1 WHERE id = $2`, encode(t.Quotas), t.ID)
		return encode(t.Quotas), err
	})
	return t, err
}

// DeleteTenant removes all that it has, but its audit trail.
func (s *Store) DeleteTenant(ctx context.Context, c Change) error {
	return s.change(ctx, c, "tenant.delete", func(tx *sql.Tx) (string, error) {
		return c.Tenant.Name, touch(ctx, tx, "tenant", c.Tenant.Name, `DELETE FROM tenants WHERE id = $1`, c.Tenant.ID)
	})
}

// Day is that by which tokens are counted, in UTC.
func Day(t time.Time) string { return t.UTC().Format(time.DateOnly) }

// Usage is what a tenant has used of two quotas.
type Usage struct {
	TokensToday  int64 `json:"tokens_today"`
	StorageBytes int64 `json:"storage_bytes"`
}

// Usage returns a tenant's.
func (s *Store) Usage(ctx context.Context, tenant string) (u Usage, err error) {
	if u.TokensToday, err = s.TokensToday(ctx, tenant); err == nil {
		u.StorageBytes, err = storage(ctx, s.db, tenant)
	}
	return u, err
}

// TokensToday is the part of [Store.Usage] that is cheap to find.
func (s *Store) TokensToday(ctx context.Context, tenant string) (int64, error) {
	counts, err := all(ctx, s.db, itself[int64], `SELECT tokens FROM daily_tokens WHERE tenant = $1 AND day = $2`, tenant, Day(time.Now()))
	return append(counts, 0)[0], err
}

// AddTokens adds to today's counts, by tenant. It passes over one that has been deleted.
func (s *Store) AddTokens(ctx context.Context, counts map[string]int64) error {
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback()                                       //nolint:errcheck // it fails after a commit
	for _, tenant := range slices.Sorted(maps.Keys(counts)) { // in order, so that two replicas cannot deadlock
		if _, err := tx.ExecContext(ctx, `INSERT INTO daily_tokens SELECT id, CAST($2 AS TEXT), CAST($3 AS BIGINT) FROM tenants WHERE id = $1
			ON CONFLICT (tenant, day) DO UPDATE SET tokens = daily_tokens.tokens + excluded.tokens`, tenant, Day(time.Now()), counts[tenant]); err != nil {
			return err
		}
	}
	return tx.Commit()
}

// A Report is all that an operator sees of a tenant.
type Report struct {
	Tenant
	Usage Usage `json:"usage"`
	Keys  []Key `json:"keys"`
}

// Report gathers one.
func (s *Store) Report(ctx context.Context, t Tenant) (r Report, err error) {
	if r.Usage, err = s.Usage(ctx, t.ID); err == nil {
		r.Keys, err = s.Keys(ctx, t.ID)
	}
	r.Tenant = t
	return r, err
}
