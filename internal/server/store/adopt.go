package store

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
)

// Belongings are the names of a user's plugins and chains.
type Belongings struct {
	Plugins []string `json:"plugins"`
	Chains  []string `json:"chains"`
}

// IsEmpty reports whether there are none.
func (b Belongings) IsEmpty() bool { return len(b.Plugins)+len(b.Chains) == 0 }

// LocalBelongings lists what was stored while the server had no keys. No key reaches it until [Store.Adopt].
func (s *Store) LocalBelongings(ctx context.Context) (Belongings, error) {
	return localBelongings(ctx, s.db)
}

func localBelongings(ctx context.Context, q querier) (b Belongings, err error) {
	b.Plugins, err = all(ctx, q, itself[string], `SELECT DISTINCT name FROM plugins WHERE tenant = $1 ORDER BY name`, LocalID)
	if err != nil {
		return b, err
	}
	b.Chains, err = all(ctx, q, itself[string], `SELECT name FROM chains WHERE tenant = $1 ORDER BY name`, LocalID)
	return b, err
}

// An Adoption is what a tenant was given.
type Adoption struct {
	Belongings
	// Renamed has the new name of each chain whose own the tenant had already used.
	Renamed map[string]string `json:"renamed,omitempty"`
}

// Adopt gives a tenant all of [Store.LocalBelongings], whatever its quota of storage. It replaces nothing of the tenant's.
func (s *Store) Adopt(ctx context.Context, c Change) (a Adoption, err error) {
	err = s.change(ctx, c, "tenant.adopt", func(tx *sql.Tx) (string, error) {
		// Taking the local user's row keeps two tenants from both getting its things.
		if err := lockTenant(ctx, tx, LocalID); err != nil {
			return "", err
		}
		a.Belongings, err = localBelongings(ctx, tx)
		if err != nil {
			return "", err
		}
		if err := adoptPlugins(ctx, tx, c.Tenant.ID); err != nil {
			return "", err
		}
		a.Renamed, err = adoptChains(ctx, tx, c.Tenant.ID, a.Chains)
		return fmt.Sprintf("%d plugins and %d chains", len(a.Plugins), len(a.Chains)), err
	})
	return a, err
}

// adoptPlugins places each version before the tenant's own, so that no name of the tenant's changes its meaning.
func adoptPlugins(ctx context.Context, tx *sql.Tx, tenant string) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO plugins
		SELECT CAST($1 AS TEXT), name, digest,
			place - (SELECT MAX(place) FROM plugins WHERE tenant = $2) + (SELECT COALESCE(MIN(place), 0) FROM plugins WHERE tenant = $1) - 1,
			about, quarantined, size, created, code
		FROM plugins WHERE tenant = $2 ON CONFLICT DO NOTHING`, tenant, LocalID)
	if err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, `DELETE FROM plugins WHERE tenant = $1`, LocalID)
	return err
}

// adoptChains avoids the name of a chain that the tenant has deleted too, so that a name and a number never mean two things.
func adoptChains(ctx context.Context, tx *sql.Tx, tenant string, chains []string) (renamed map[string]string, err error) {
	used, err := all(ctx, tx, itself[string], `SELECT chain FROM last_revisions WHERE tenant = $1`, tenant)
	if err != nil {
		return nil, err
	}
	renamed = map[string]string{}
	for _, old := range chains {
		name := old
		for try := 1; slices.Contains(used, name) || name != old && slices.Contains(chains, name); try++ {
			name = fmt.Sprintf("%.50s-local", old)
			if try > 1 {
				name += fmt.Sprint(try)
			}
			renamed[old] = name
		}
		used = append(used, name)
		for _, statement := range []string{
			`INSERT INTO chains SELECT CAST($1 AS TEXT), CAST($2 AS TEXT), history FROM chains WHERE tenant = $3 AND name = $4`,
			`UPDATE revisions SET tenant = $1, chain = $2 WHERE tenant = $3 AND chain = $4`,
			`UPDATE last_revisions SET tenant = $1, chain = $2 WHERE tenant = $3 AND chain = $4`,
		} {
			if _, err := tx.ExecContext(ctx, statement, tenant, name, LocalID, old); err != nil {
				return nil, err
			}
		}
	}
	_, err = tx.ExecContext(ctx, `DELETE FROM chains WHERE tenant = $1`, LocalID)
	return renamed, err
}
