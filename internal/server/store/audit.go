package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"math"
	"time"

	"github.com/wasmsample/wasmsample/internal/server/problem"
)

// A Change says who makes one, and to whose things. The tenant is empty for the operator's own.
type Change struct {
	Actor  string
	Tenant Tenant
}

// change runs a transaction. It first takes the tenant's row, so that a tenant's changes go one at a time.
func (s *Store) change(ctx context.Context, c Change, action string, do func(tx *sql.Tx) (subject string, err error)) error {
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it fails after a commit
	if err := lockTenant(ctx, tx, c.Tenant.ID); err != nil {
		return err
	}
	subject, err := do(tx)
	if err == nil {
		_, err = tx.ExecContext(ctx, `INSERT INTO audit VALUES ($1, $2, $3, $4, $5, $6)`, now(), c.Tenant.ID, c.Tenant.Name, c.Actor, action, subject)
	}
	if err != nil {
		return err
	}
	return tx.Commit()
}

// lockTenant makes other changes to a tenant wait until the transaction ends.
func lockTenant(ctx context.Context, tx *sql.Tx, id string) error {
	_, err := tx.ExecContext(ctx, `UPDATE tenants SET changed = $1 WHERE id = $2`, now(), id)
	return err
}

// touch runs a statement that must change a row.
func touch(ctx context.Context, tx *sql.Tx, kind, name, statement string, args ...any) error {
	result, err := tx.ExecContext(ctx, statement, args...)
	if err != nil {
		return err
	}
	if count, err := result.RowsAffected(); err != nil || count > 0 {
		return err
	}
	return problem.NotFound(kind, name)
}

// A Time is in nanoseconds since 1970, and in JSON as RFC 3339.
type Time int64

func now() Time { return Time(time.Now().UnixNano()) }

// MarshalJSON implements [json.Marshaler].
func (t Time) MarshalJSON() ([]byte, error) { return time.Unix(0, int64(t)).UTC().MarshalJSON() }

// asJSON is a column that holds a value as JSON.
type asJSON struct{ pointer any }

func (c asJSON) Scan(column any) error {
	return json.Unmarshal(fmt.Appendf(nil, "%s", column), c.pointer)
}

func encode(value any) string {
	text, _ := json.Marshal(value) // each is a plain struct, map or list
	return string(text)
}

// An Event is one line of the audit trail.
type Event struct {
	At      Time   `json:"at"`
	Tenant  string `json:"tenant,omitempty"`
	Actor   string `json:"actor"`
	Action  string `json:"action"`
	Subject string `json:"subject"`
}

// Audit returns the last hundred events before a time, which may be zero, with the latest first. They
// are one tenant's, unless its id is empty.
func (s *Store) Audit(ctx context.Context, tenant string, before time.Time) ([]Event, error) {
	end := int64(math.MaxInt64)
	if !before.IsZero() {
		end = before.UnixNano()
	}
	filter, args := "", []any{end}
	if tenant != "" {
		filter, args = "AND tenant = $2", append(args, tenant)
	}
	return all(ctx, s.db, func(e *Event) []any { return []any{&e.At, &e.Tenant, &e.Actor, &e.Action, &e.Subject} },
		`SELECT at, tenant_name, actor, action, subject FROM audit WHERE at < $1 `+filter+` ORDER BY at DESC LIMIT 100`, args...)
}

// PruneAudit deletes the events before a time.
func (s *Store) PruneAudit(ctx context.Context, before time.Time) error {
	_, err := s.db.ExecContext(ctx, `DELETE FROM audit WHERE at < $1`, before.UnixNano())
	return err
}
