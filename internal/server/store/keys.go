package store

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/wasmsample/wasmsample/internal/server/problem"
)

// The scopes of a key. The first two are a tenant's, and the others the operator's.
const (
	ScopeInference = "inference"
	ScopeManage    = "manage"
	ScopeAdmin     = "admin"
	ScopeMetrics   = "metrics"
)

var (
	tenantScopes   = []string{ScopeInference, ScopeManage}
	operatorScopes = []string{ScopeAdmin, ScopeMetrics}
)

// A Key has its secret only when it has just been made.
type Key struct {
	ID      string   `json:"id"`
	Secret  string   `json:"key,omitempty"`
	Scopes  []string `json:"scopes"`
	Created Time     `json:"created"`
	tenant  sql.NullString
}

func keyColumns(k *Key) []any { return []any{&k.ID, asJSON{&k.Scopes}, &k.Created, &k.tenant} }

const selectKeys = `SELECT id, scopes, created, tenant FROM api_keys WHERE `

// Hash is all that is kept of a secret. One has 260 random bits, so a slow hash would add nothing.
func Hash(secret string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(secret))) }

func insertKey(ctx context.Context, tx *sql.Tx, tenant string, scopes []string) (Key, error) {
	k := Key{ID: "key_" + strings.ToLower(rand.Text()[:12]), Secret: "ws-" + rand.Text() + rand.Text(), Scopes: scopes, Created: now()}
	if _, err := tx.ExecContext(ctx, `INSERT INTO claimed VALUES (1) ON CONFLICT DO NOTHING`); err != nil {
		return k, err
	}
	_, err := tx.ExecContext(ctx, `INSERT INTO api_keys VALUES ($1, $2, $3, $4, $5)`, k.ID, sql.NullString{String: tenant, Valid: tenant != ""}, Hash(k.Secret), encode(scopes), k.Created)
	return k, err
}

// CreateKey gives it both scopes of its kind, unless some are named.
func (s *Store) CreateKey(ctx context.Context, c Change, scopes []string) (k Key, err error) {
	allowed := tenantScopes
	if c.Tenant.ID == "" {
		allowed = operatorScopes
	}
	if len(scopes) == 0 {
		scopes = allowed
	}
	if slices.ContainsFunc(scopes, func(scope string) bool { return !slices.Contains(allowed, scope) }) {
		return k, problem.Field("scopes", "may be %s", strings.Join(allowed, " and "))
	}
	err = s.change(ctx, c, "key.create", func(tx *sql.Tx) (string, error) {
		k, err = insertKey(ctx, tx, c.Tenant.ID, slices.Compact(slices.Sorted(slices.Values(scopes))))
		return k.ID + " " + strings.Join(k.Scopes, ","), err
	})
	return k, err
}

// Keys lists a tenant's, or with an empty id, the operator's.
func (s *Store) Keys(ctx context.Context, tenant string) ([]Key, error) {
	return all(ctx, s.db, keyColumns, selectKeys+`COALESCE(tenant, '') = $1 ORDER BY created`, tenant)
}

// RevokeKey deletes one.
func (s *Store) RevokeKey(ctx context.Context, c Change, id string) error {
	if CheckName(id) != nil {
		return problem.NotFound("key", id)
	}
	return s.change(ctx, c, "key.revoke", func(tx *sql.Tx) (string, error) {
		return id, touch(ctx, tx, "key", id, `DELETE FROM api_keys WHERE id = $1 AND COALESCE(tenant, '') = $2`, id, c.Tenant.ID)
	})
}

// Holder returns the key that has a hash, and its tenant, if it has one.
func (s *Store) Holder(ctx context.Context, hash string) (Key, Tenant, error) {
	return s.keyBy(ctx, "hash", hash)
}

// OwnerOfKey returns the tenant of the key with an id, or none for the operator's.
func (s *Store) OwnerOfKey(ctx context.Context, id string) (Tenant, error) {
	_, t, err := s.keyBy(ctx, "id", id)
	return t, err
}

func (s *Store) keyBy(ctx context.Context, column, value string) (k Key, t Tenant, err error) {
	k, err = first(all(ctx, s.db, keyColumns, selectKeys+column+` = $1`, value))("key", value)
	if err == nil && k.tenant.Valid {
		t, err = first(all(ctx, s.db, tenantColumns, selectTenants+`id = $1`, k.tenant.String))("key", value)
	}
	return k, t, err
}
