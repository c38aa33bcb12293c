package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"

	"github.com/wasmsample/wasmsample/internal/params"
)

// hideMissedSecrets takes out of what revisions show the secrets that the first release did not
// recognise: those that a schema marks within allOf or the like. They are then encrypted as any other.
func hideMissedSecrets(ctx context.Context, tx *sql.Tx) error {
	type upload struct {
		tenant, digest string
		about          struct{ Params json.RawMessage }
	}
	uploads, err := all(ctx, tx, func(u *upload) []any { return []any{&u.tenant, &u.digest, asJSON{&u.about}} },
		`SELECT DISTINCT tenant, digest, about FROM plugins WHERE LOWER(about) LIKE '%writeonly%'`)
	if err != nil {
		return err
	}
	for _, u := range uploads {
		if u.about.Params == nil {
			continue
		}
		schema, err := params.Parse(u.about.Params)
		if err == nil {
			err = hideInRevisions(ctx, tx, u.tenant, u.digest, schema)
		}
		if err != nil {
			return fmt.Errorf("the plugin %s: %w", u.digest, err)
		}
	}
	return nil
}

func hideInRevisions(ctx context.Context, tx *sql.Tx, tenant, digest string, schema *params.Schema) error {
	revisions, err := all(ctx, tx, func(r *Revision) []any { return []any{&r.Chain, &r.Number, asJSON{&r.Shown}} },
		`SELECT chain, number, shown FROM revisions WHERE tenant = $1 AND shown LIKE $2`, tenant, "%"+digest+"%")
	if err != nil {
		return err
	}
	for _, r := range revisions {
		shown, err := withoutSecrets(string(r.Shown), digest, schema)
		if err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, `UPDATE revisions SET shown = $4 WHERE tenant = $1 AND chain = $2 AND number = $3`, tenant, r.Chain, r.Number, shown)
		if err != nil {
			return err
		}
	}
	return nil
}

// withoutSecrets returns the same text if the stages of that plugin show no secret.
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
		if given, _ := stage["params"].(map[string]any); stage["sha256"] == digest {
			manifest.Hidden = append(manifest.Hidden, schema.Hide(given, i)...)
		}
	}
	if len(manifest.Hidden) == hiddenBefore {
		return shown, nil
	}
	return encode(manifest), nil
}
