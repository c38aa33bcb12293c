package store

import (
	"context"
	"database/sql"
	"math"
	"time"
)

// An Event is one entry of the audit trail.
type Event struct {
	At      Time   `json:"at"`
	Tenant  string `json:"tenant,omitempty"`
	Actor   string `json:"actor"`
	Action  string `json:"action"`
	Subject string `json:"subject"`
}

func eventColumns(e *Event) []any { return []any{&e.At, &e.Tenant, &e.Actor, &e.Action, &e.Subject} }

func recordEvent(ctx context.Context, tx *sql.Tx, c Change, action, subject string) error {
	const insert = `INSERT INTO audit VALUES ($1, $2, $3, $4, $5, $6)`
	_, err := tx.ExecContext(ctx, insert, now(), c.Tenant.ID, c.Tenant.Name, c.Actor, action, subject)
	return err
}

// Audit returns a tenant's last hundred events before a time, latest first. An empty tenant ID selects
// all events, and a zero time selects the most recent.
func (s *Store) Audit(ctx context.Context, tenant string, before time.Time) ([]Event, error) {
	end := int64(math.MaxInt64)
	if !before.IsZero() {
		end = before.UnixNano()
	}
	query := `SELECT at, tenant_name, actor, action, subject FROM audit WHERE at < $1`
	args := []any{end}
	if tenant != "" {
		query += ` AND tenant = $2`
		args = append(args, tenant)
	}
	return queryAll(ctx, s.reader, eventColumns, query+` ORDER BY at DESC LIMIT 100`, args...)
}

// Pruning deletes pruneBatch events at a time, so that a long trail does not lock out other writes. It pauses
// between batches, because another process can only poll for SQLite's lock.
const (
	pruneBatch = 5000
	prunePause = 50 * time.Millisecond
)

// PruneAudit deletes the events before a time, oldest first.
func (s *Store) PruneAudit(ctx context.Context, before time.Time) error {
	const findBatch = `SELECT MAX(at) FROM (SELECT at FROM audit WHERE at < $1 ORDER BY at LIMIT $2) AS oldest`
	for {
		last, err := queryOne(ctx, s.reader, oneColumn[sql.NullInt64], findBatch, before.UnixNano(), pruneBatch)
		if err != nil || !last.Valid {
			return err
		}
		err = s.write(ctx, "(pruning)", func(tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, `DELETE FROM audit WHERE at <= $1`, last.Int64)
			return err
		})
		if err != nil {
			return err
		}
		if err := sleep(ctx, prunePause); err != nil {
			return err
		}
	}
}
