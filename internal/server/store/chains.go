package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/wasmsample/wasmsample/internal/server/problem"
)

// keptSplits is how far back a chain can be rolled.
const keptSplits = 50

// A Split says which revisions serve a chain's requests.
type Split []Share

// A Share is one revision's, in proportion to the others'.
type Share struct {
	Revision int64   `json:"revision"`
	Weight   float64 `json:"weight"`
}

// A Chain is a name for revisions.
type Chain struct {
	Name    string `json:"name"`
	Traffic Split  `json:"traffic"`
	history []Split
}

// A Revision never changes.
type Revision struct {
	Chain   string `json:"chain"`
	Number  int64  `json:"revision"`
	Created Time   `json:"created"`
	// Shown is the manifest without its secrets.
	Shown json.RawMessage `json:"manifest,omitempty"`
}

func chains(ctx context.Context, q querier, tenant, name string) ([]Chain, error) {
	list, err := all(ctx, q, func(c *Chain) []any { return []any{&c.Name, asJSON{&c.history}} },
		`SELECT name, history FROM chains WHERE tenant = $1 AND $2 IN ('', name) ORDER BY name`, tenant, name)
	for i, c := range list {
		list[i].Traffic = (Split{})
		if len(c.history) > 0 {
			list[i].Traffic = c.history[len(c.history)-1]
		}
	}
	return list, err
}

// Chains lists a tenant's.
func (s *Store) Chains(ctx context.Context, tenant string) ([]Chain, error) {
	return chains(ctx, s.db, tenant, "")
}

// Chain finds one by a valid name.
func (s *Store) Chain(ctx context.Context, tenant, name string) (Chain, error) {
	return first(chains(ctx, s.db, tenant, name))("chain", name)
}

// Revisions lists a chain's, without their manifests.
func (s *Store) Revisions(ctx context.Context, tenant, chain string) ([]Revision, error) {
	return all(ctx, s.db, func(r *Revision) []any { return []any{&r.Chain, &r.Number, &r.Created} },
		`SELECT chain, number, created FROM revisions WHERE tenant = $1 AND chain = $2 ORDER BY number`, tenant, chain)
}

const ofRevision = ` FROM revisions WHERE tenant = $1 AND chain = $2 AND number = $3`

// Revision returns one as it may be shown.
func (s *Store) Revision(ctx context.Context, tenant, chain string, number int64) (Revision, error) {
	return first(all(ctx, s.db, func(r *Revision) []any { return []any{&r.Chain, &r.Number, &r.Created, asJSON{&r.Shown}} },
		`SELECT chain, number, created, shown`+ofRevision, tenant, chain, number))("revision", fmt.Sprint(chain, "@", number))
}

// A Draft is a revision to add.
type Draft struct {
	Chain           string
	Manifest, Shown []byte
	// Uploads are those that it pins, and Bundled has the code of each other plugin, by digest.
	Uploads  []Plugin
	Bundled  map[string][]byte
	Activate bool
}

// AddRevision makes the chain too, if it is new.
func (s *Store) AddRevision(ctx context.Context, c Change, d Draft) (r Revision, err error) {
	tenant := c.Tenant.ID
	stored, err := s.storedManifest(d)
	if err != nil {
		return r, err
	}
	err = s.change(ctx, c, "revision.create", func(tx *sql.Tx) (string, error) {
		for _, p := range d.Uploads { // one may have been deleted since it was compiled
			if _, err := first(all(ctx, tx, itself[int64], `SELECT size FROM plugins WHERE tenant = $1 AND name = $2 AND digest = $3`, tenant, p.Name, p.SHA256))("plugin", p.Name); err != nil {
				return "", err
			}
		}
		for _, digest := range slices.Sorted(maps.Keys(d.Bundled)) {
			if _, err := tx.ExecContext(ctx, `INSERT INTO bundled VALUES ($1, $2) ON CONFLICT DO NOTHING`, digest, d.Bundled[digest]); err != nil {
				return "", err
			}
		}
		if _, err := tx.ExecContext(ctx, `INSERT INTO chains VALUES ($1, $2, '[]') ON CONFLICT DO NOTHING`, tenant, d.Chain); err != nil {
			return "", err
		}
		r = Revision{Chain: d.Chain, Created: now(), Shown: d.Shown}
		err := tx.QueryRowContext(ctx, `INSERT INTO last_revisions VALUES ($1, $2, 1)
			ON CONFLICT (tenant, chain) DO UPDATE SET number = last_revisions.number + 1 RETURNING number`, tenant, d.Chain).Scan(&r.Number)
		if err == nil {
			_, err = tx.ExecContext(ctx, `INSERT INTO revisions VALUES ($1, $2, $3, $4, $5, $6, $7)`,
				tenant, d.Chain, r.Number, stored, string(d.Shown), len(d.Manifest)+len(d.Shown), r.Created)
		}
		if err == nil && d.Activate {
			_, err = editHistory(ctx, tx, tenant, d.Chain, func(history []Split) ([]Split, error) { return append(history, Split{{r.Number, 1}}), nil })
		}
		if err == nil {
			err = checkStorage(ctx, tx, c.Tenant)
		}
		return fmt.Sprintf("%s@%d, active: %t", d.Chain, r.Number, d.Activate), err
	})
	return r, err
}

func editHistory(ctx context.Context, tx *sql.Tx, tenant, name string, edit func([]Split) ([]Split, error)) (Chain, error) {
	chain, err := first(chains(ctx, tx, tenant, name))("chain", name)
	if err == nil {
		chain.history, err = edit(chain.history)
	}
	if err != nil {
		return chain, err
	}
	if len(chain.history) > 0 {
		chain.Traffic = chain.history[len(chain.history)-1]
	}
	_, err = tx.ExecContext(ctx, `UPDATE chains SET history = $1 WHERE tenant = $2 AND name = $3`, encode(chain.history[max(0, len(chain.history)-1-keptSplits):]), tenant, name)
	return chain, err
}

// SetTraffic replaces a chain's split.
func (s *Store) SetTraffic(ctx context.Context, c Change, name string, split Split) (chain Chain, err error) {
	const mostShares = 16
	if len(split) == 0 || len(split) > mostShares || slices.ContainsFunc(split, func(s Share) bool { return s.Weight <= 0 || s.Weight > 1e9 }) {
		return chain, problem.Field("traffic", "must list from 1 to %d revisions, each with a weight above 0 and at most 1e9", mostShares)
	}
	err = s.change(ctx, c, "chain.traffic", func(tx *sql.Tx) (string, error) {
		for _, share := range split {
			if _, err := first(all(ctx, tx, itself[int64], `SELECT size`+ofRevision, c.Tenant.ID, name, share.Revision))("revision", fmt.Sprint(name, "@", share.Revision)); err != nil {
				return "", err
			}
		}
		chain, err = editHistory(ctx, tx, c.Tenant.ID, name, func(history []Split) ([]Split, error) { return append(history, split), nil })
		return name + " " + encode(split), err
	})
	return chain, err
}

// RollBack undoes the last change to a chain's split.
func (s *Store) RollBack(ctx context.Context, c Change, name string) (chain Chain, err error) {
	err = s.change(ctx, c, "chain.rollback", func(tx *sql.Tx) (string, error) {
		chain, err = editHistory(ctx, tx, c.Tenant.ID, name, func(history []Split) ([]Split, error) {
			if len(history) < 2 {
				return nil, problem.New(http.StatusConflict, "nothing_to_roll_back", "the chain %q has had no earlier traffic", name)
			}
			return history[:len(history)-1], nil
		})
		return name + " " + encode(chain.Traffic), err
	})
	return chain, err
}

// DeleteRevision removes one that has no traffic, and each earlier split that it was part of.
func (s *Store) DeleteRevision(ctx context.Context, c Change, name string, number int64) error {
	subject := fmt.Sprint(name, "@", number)
	uses := func(split Split) bool {
		return slices.ContainsFunc(split, func(share Share) bool { return share.Revision == number })
	}
	return s.change(ctx, c, "revision.delete", func(tx *sql.Tx) (string, error) {
		if _, err := editHistory(ctx, tx, c.Tenant.ID, name, func(history []Split) ([]Split, error) {
			if len(history) > 0 && uses(history[len(history)-1]) {
				return nil, problem.New(http.StatusConflict, "revision_in_use", "%s has traffic; send that to another revision first", subject)
			}
			return slices.DeleteFunc(history, uses), nil
		}); err != nil {
			return "", err
		}
		return subject, touch(ctx, tx, "revision", subject, `DELETE`+ofRevision, c.Tenant.ID, name, number)
	})
}

// DeleteChain removes its revisions too.
func (s *Store) DeleteChain(ctx context.Context, c Change, name string) error {
	return s.change(ctx, c, "chain.delete", func(tx *sql.Tx) (string, error) {
		return name, touch(ctx, tx, "chain", name, `DELETE FROM chains WHERE tenant = $1 AND name = $2`, c.Tenant.ID, name)
	})
}
