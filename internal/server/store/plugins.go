package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/wasmsample/wasmsample/internal/server/problem"
)

// A Plugin is one version of an upload.
type Plugin struct {
	Name        string          `json:"name"`
	SHA256      string          `json:"sha256"`
	Size        int64           `json:"storage_bytes"`
	Quarantined bool            `json:"quarantined"`
	Created     Time            `json:"created"`
	About       json.RawMessage `json:"about"`
}

// Plugins lists a tenant's versions by name, with the latest of each first. An empty name lists all.
func (s *Store) Plugins(ctx context.Context, tenant, name string) ([]Plugin, error) {
	return all(ctx, s.db, func(p *Plugin) []any {
		return []any{&p.Name, &p.SHA256, &p.Size, &p.Quarantined, &p.Created, asJSON{&p.About}}
	},
		`SELECT name, digest, size, quarantined, created, about FROM plugins WHERE tenant = $1 AND $2 IN ('', name) ORDER BY name, place DESC`, tenant, name)
}

// Latest returns the digest that each of a tenant's names means, and the digests in quarantine.
func (s *Store) Latest(ctx context.Context, tenant string) (digests map[string]string, quarantined map[string]bool, err error) {
	list, err := all(ctx, s.db, func(p *Plugin) []any { return []any{&p.Name, &p.SHA256, &p.Quarantined} },
		`SELECT name, digest, quarantined FROM plugins WHERE tenant = $1 ORDER BY place`, tenant)
	digests, quarantined = map[string]string{}, map[string]bool{}
	for _, p := range list {
		digests[p.Name], quarantined[p.SHA256] = p.SHA256, quarantined[p.SHA256] || p.Quarantined
	}
	return digests, quarantined, err
}

// Code returns one version's.
func (s *Store) Code(ctx context.Context, tenant, name, digest string) ([]byte, error) {
	return first(all(ctx, s.db, itself[[]byte], `SELECT code FROM plugins WHERE tenant = $1 AND name = $2 AND digest = $3`, tenant, name, digest))("plugin", name+"@"+digest)
}

// BundledCode returns a bundled plugin that a revision has pinned.
func (s *Store) BundledCode(ctx context.Context, digest string) ([]byte, error) {
	return first(all(ctx, s.db, itself[[]byte], `SELECT code FROM bundled WHERE digest = $1`, digest))("plugin", digest)
}

// PutPlugin makes a version the latest of its name. The earlier ones stay, for the revisions that pin them.
func (s *Store) PutPlugin(ctx context.Context, c Change, p Plugin, code []byte) error {
	return s.change(ctx, c, "plugin.upload", func(tx *sql.Tx) (string, error) {
		_, err := tx.ExecContext(ctx, `INSERT INTO plugins VALUES ($1, $2, $3, (SELECT COALESCE(MAX(place), 0) + 1 FROM plugins WHERE tenant = $1), $4, 0, $5, $6, $7)
			ON CONFLICT (tenant, name, digest) DO UPDATE SET place = excluded.place`, c.Tenant.ID, p.Name, p.SHA256, string(p.About), len(code)+len(p.About), now(), code)
		if err == nil {
			err = checkStorage(ctx, tx, c.Tenant)
		}
		return p.Name + "@" + p.SHA256, err
	})
}

// DeletePlugin removes every version of a name, or the one with a digest, unless a revision pins it.
func (s *Store) DeletePlugin(ctx context.Context, c Change, name, digest string) error {
	return s.change(ctx, c, "plugin.delete", func(tx *sql.Tx) (string, error) {
		users, err := all(ctx, tx, itself[string], `SELECT chain || '@' || CAST(number AS TEXT) FROM revisions WHERE tenant = $1 AND REPLACE(shown, $2, '') <> shown LIMIT 1`,
			c.Tenant.ID, `"wasm":"upload:`+name+"@"+digest)
		if err != nil {
			return "", err
		} else if len(users) > 0 {
			return "", problem.New(http.StatusConflict, "plugin_in_use", "the revision %s uses it; delete that first", users[0])
		}
		return strings.TrimSuffix(name+"@"+digest, "@"), touch(ctx, tx, "plugin", name, `DELETE FROM plugins WHERE tenant = $1 AND name = $2 AND $3 IN ('', digest)`, c.Tenant.ID, name, digest)
	})
}

// Quarantine bars a module for one tenant, under any name.
func (s *Store) Quarantine(ctx context.Context, c Change, digest string) error {
	return s.change(ctx, c, "plugin.quarantine", func(tx *sql.Tx) (string, error) {
		return digest, touch(ctx, tx, "plugin", digest, `UPDATE plugins SET quarantined = 1 WHERE tenant = $1 AND digest = $2`, c.Tenant.ID, digest)
	})
}

// Release lifts the quarantine of each version of a name.
func (s *Store) Release(ctx context.Context, c Change, name string) error {
	return s.change(ctx, c, "plugin.release", func(tx *sql.Tx) (string, error) {
		return name, touch(ctx, tx, "plugin", name,
			`UPDATE plugins SET quarantined = 0 WHERE tenant = $1 AND digest IN (SELECT digest FROM plugins WHERE tenant = $1 AND name = $2)`, c.Tenant.ID, name)
	})
}
