package store

import (
	"context"
	"database/sql"
)

// A Change says who makes a change, and which tenant it affects. Tenant is empty for a change that affects
// no tenant, such as one to the operator's keys.
type Change struct {
	Actor  string
	Tenant Tenant
}

// A changeFunc makes a change within a transaction, and returns the subject of its audit event.
type changeFunc func(tx *sql.Tx) (subject string, err error)

// change runs apply and records an audit event, in one transaction. As with [Store.write], apply may run again.
func (s *Store) change(ctx context.Context, c Change, action string, apply changeFunc) error {
	return s.write(ctx, c.Tenant.ID, audited(ctx, c, action, apply))
}

// audited returns the body of a change's transaction. It locks the tenant's row first, so that a tenant's
// changes happen one at a time across replicas.
func audited(ctx context.Context, c Change, action string, apply changeFunc) func(tx *sql.Tx) error {
	return func(tx *sql.Tx) error {
		if err := lockTenant(ctx, tx, c.Tenant.ID); err != nil {
			return err
		}
		subject, err := apply(tx)
		if err != nil {
			return err
		}
		return recordEvent(ctx, tx, c, action, subject)
	}
}

// lockTenant makes other changes to a tenant wait until the transaction ends.
func lockTenant(ctx context.Context, tx *sql.Tx, id string) error {
	_, err := tx.ExecContext(ctx, `UPDATE tenants SET changed = $1 WHERE id = $2`, now(), id)
	return err
}
