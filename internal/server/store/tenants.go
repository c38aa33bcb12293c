package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"net/http"
	"regexp"

	"github.com/wasmsample/wasmsample/internal/server/problem"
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
		t, err = first(all(ctx, tx, tenantColumns, selectTenants+`id = $1`, c.Tenant.ID))("tenant", c.Tenant.Name)
		if err != nil {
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

// DeleteTenant removes all that it has, but its audit trail and its counts of tokens.
func (s *Store) DeleteTenant(ctx context.Context, c Change) error {
	return s.change(ctx, c, "tenant.delete", func(tx *sql.Tx) (string, error) {
		if err := touch(ctx, tx, "tenant", c.Tenant.Name, `DELETE FROM tenants WHERE id = $1`, c.Tenant.ID); err != nil {
			return "", err
		}
		_, err := tx.ExecContext(ctx, `INSERT INTO deleted_tenants VALUES ($1, $2, $3)`, c.Tenant.ID, c.Tenant.Name, now())
		return c.Tenant.Name, err
	})
}

// DeletedTenants lists their ids.
func (s *Store) DeletedTenants(ctx context.Context) ([]string, error) {
	return all(ctx, s.db, itself[string], `SELECT id FROM deleted_tenants`)
}

// A Report is all that an operator sees of a tenant.
type Report struct {
	Tenant
	Usage Usage `json:"usage"`
	Keys  []Key `json:"keys"`
}

// Report gathers one.
func (s *Store) Report(ctx context.Context, t Tenant) (r Report, err error) {
	r.Usage, err = s.Usage(ctx, t.ID)
	if err == nil {
		r.Keys, err = s.Keys(ctx, t.ID)
	}
	r.Tenant = t
	return r, err
}
