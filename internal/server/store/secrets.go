package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/wasmsample/wasmsample/internal/server/problem"
)

// hasClearSecrets is the condition on a revision that an earlier release stored.
const hasClearSecrets = `manifest <> shown AND manifest NOT LIKE '` + sealedPrefix + `%'`

// storedManifest encrypts only one that has secrets, so that a lost key loses no other.
func (s *Store) storedManifest(d Draft) (string, error) {
	switch {
	case string(d.Manifest) == string(d.Shown):
		return string(d.Manifest), nil
	case s.key == nil:
		return "", errors.New("the database was opened without its secret key")
	}
	return s.key.seal(string(d.Manifest)), nil
}

// Manifest returns a revision's, with its secrets.
func (s *Store) Manifest(ctx context.Context, tenant, chain string, number int64) (string, error) {
	name := fmt.Sprint(chain, "@", number)
	stored, err := first(all(ctx, s.db, itself[string], `SELECT manifest`+ofRevision, tenant, chain, number))("revision", name)
	if err != nil || !strings.HasPrefix(stored, sealedPrefix) {
		return stored, err
	}
	if s.key != nil {
		if text, err := s.key.unseal(stored); err == nil {
			return text, nil
		}
	}
	return "", problem.New(http.StatusConflict, "secrets_lost", "the secret parameters of %s were encrypted with a key that this server lacks; store them in a new revision", name)
}

// sealStored ties the database to the store's key, and encrypts what an earlier release stored in clear.
func (s *Store) sealStored(ctx context.Context) error {
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it fails after a commit
	// The update locks the row, so replicas take turns, and the first one's key stands.
	var proof string
	var scrubbed int64
	err = tx.QueryRowContext(ctx, `INSERT INTO secret_key VALUES (1, $1, 0)
		ON CONFLICT (one) DO UPDATE SET one = 1 RETURNING proof, scrubbed`, s.key.seal("")).Scan(&proof, &scrubbed)
	if err != nil {
		return err
	}
	if err := s.checkKey(proof); err != nil {
		return err
	}
	if scrubbed == 0 { // as at the first start with a key
		if err := hideMissedSecrets(ctx, tx); err != nil {
			return err
		}
	}
	if err := s.sealRevisions(ctx, tx); err != nil {
		return err
	}
	return tx.Commit()
}

func (s *Store) sealRevisions(ctx context.Context, tx *sql.Tx) error {
	type revision struct {
		tenant, chain, manifest string
		number                  int64
	}
	inClear, err := all(ctx, tx, func(r *revision) []any { return []any{&r.tenant, &r.chain, &r.number, &r.manifest} },
		`SELECT tenant, chain, number, manifest FROM revisions WHERE `+hasClearSecrets)
	if err != nil || len(inClear) == 0 {
		return err
	}
	for _, r := range inClear {
		_, err := tx.ExecContext(ctx, `UPDATE revisions SET manifest = $4 WHERE tenant = $1 AND chain = $2 AND number = $3`,
			r.tenant, r.chain, r.number, s.key.seal(r.manifest))
		if err != nil {
			return err
		}
	}
	_, err = tx.ExecContext(ctx, `UPDATE secret_key SET scrubbed = 0`)
	return err
}

// scrub rewrites the files, whose free space holds what was there before, deleted revisions included.
// If it is interrupted, the next start does it.
func (s *Store) scrub(ctx context.Context) error {
	due, err := all(ctx, s.db, itself[int64], `SELECT one FROM secret_key WHERE scrubbed = 0`)
	if err != nil || len(due) == 0 {
		return err
	}
	if s.path == "" {
		_, err = s.db.ExecContext(ctx, `VACUUM FULL revisions`)
	} else {
		err = s.rewriteSQLite(ctx)
	}
	if err != nil {
		return fmt.Errorf("cannot clear old secrets from its free space: %w", err)
	}
	_, err = s.db.ExecContext(ctx, `UPDATE secret_key SET scrubbed = 1`)
	return err
}

func (s *Store) rewriteSQLite(ctx context.Context) error {
	if _, err := s.db.ExecContext(ctx, `VACUUM`); err != nil {
		return err
	}
	var busy, logged, moved int64
	if err := s.db.QueryRowContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&busy, &logged, &moved); err != nil {
		return err
	}
	if busy != 0 {
		return errors.New("another program is reading it; stop that, and start again")
	}
	return nil
}

// ResetSecretKey lets the next start use any key, and lists the revisions that only the old one decrypts.
// It leaves those as they are.
func (s *Store) ResetSecretKey(ctx context.Context, actor string) (sealed []string, err error) {
	err = s.change(ctx, Change{Actor: actor}, "secret_key.reset", func(tx *sql.Tx) (string, error) {
		sealed, err = all(ctx, tx, itself[string], `SELECT name || ': ' || chain || '@' || CAST(number AS TEXT)
			FROM revisions JOIN tenants ON id = tenant WHERE manifest LIKE $1 ORDER BY name, chain, number`, sealedPrefix+"%")
		if err == nil {
			_, err = tx.ExecContext(ctx, `DELETE FROM secret_key`)
		}
		return fmt.Sprint(len(sealed), " revisions have secrets"), err
	})
	return sealed, err
}
