package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"

	"github.com/wasmsample/wasmsample/internal/params"
)

// hideMissedSecrets removes from each revision's shown manifest the secrets that the first release did not
// recognise: those that a schema marks inside allOf or a similar keyword. [Store.sealRevisions] then encrypts
// these revisions like any other that has secrets.
func hideMissedSecrets(ctx context.Context, tx *sql.Tx) error {
	type upload struct {
		tenant, digest string
		description    struct{ Params json.RawMessage }
	}
	const query = `SELECT DISTINCT tenant, digest, about FROM plugins WHERE LOWER(about) LIKE '%writeonly%'`
	fields := func(u *upload) []any { return []any{&u.tenant, &u.digest, jsonColumn{&u.description}} }
	uploads, err := queryAll(ctx, tx, fields, query)
	if err != nil {
		return err
	}
	for _, u := range uploads {
		if u.description.Params == nil {
			continue
		}
		if err := hideInRevisions(ctx, tx, u.tenant, u.digest, u.description.Params); err != nil {
			return fmt.Errorf("the plugin %s: %w", u.digest, err)
		}
	}
	return nil
}

// hideInRevisions hides one plugin's secret parameters in each of a tenant's revisions that uses the plugin.
func hideInRevisions(ctx context.Context, tx *sql.Tx, tenant, digest string, paramsSchema json.RawMessage) error {
	schema, err := params.Parse(paramsSchema)
	if err != nil {
		return err
	}
	const query = `SELECT chain, number, shown FROM revisions WHERE tenant = $1 AND shown LIKE $2`
	fields := func(r *Revision) []any { return []any{&r.Chain, &r.Number, jsonColumn{&r.Shown}} }
	revisions, err := queryAll(ctx, tx, fields, query, tenant, "%"+digest+"%")
	if err != nil {
		return err
	}
	const update = `UPDATE revisions SET shown = $4 WHERE tenant = $1 AND chain = $2 AND number = $3`
	for _, r := range revisions {
		shown, err := withoutSecrets(string(r.Shown), digest, schema)
		if err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, update, tenant, r.Chain, r.Number, shown); err != nil {
			return err
		}
	}
	return nil
}

// withoutSecrets removes the secret parameters from a manifest's stages that use the plugin with a digest.
// If those stages have none, it returns the text unchanged.
func withoutSecrets(shown, digest string, schema *params.Schema) (string, error) {
	var manifest struct {
		Version int              `json:"version"`
		Seed    *int64           `json:"seed,omitempty"`
		Stages  []map[string]any `json:"stages"`
		Hidden  []string         `json:"hidden,omitempty"`
	}
	if err := json.Unmarshal([]byte(shown), &manifest); err != nil {
		return "", err
	}
	hiddenBefore := len(manifest.Hidden)
	for i, stage := range manifest.Stages {
		if stage["sha256"] == digest {
			given, _ := stage["params"].(map[string]any)
			manifest.Hidden = append(manifest.Hidden, schema.Hide(given, i)...)
		}
	}
	if len(manifest.Hidden) == hiddenBefore {
		return shown, nil
	}
	return toJSON(manifest), nil
}
