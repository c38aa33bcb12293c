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

// hasClearSecrets is the SQL condition for a revision whose secrets an earlier release stored unencrypted.
const hasClearSecrets = `manifest <> shown AND manifest NOT LIKE '` + sealedPrefix + `%'`

// storedManifest returns a draft's manifest as the database holds it. Only a manifest that has secrets is
// encrypted, so the others survive the loss of the key.
func (s *Store) storedManifest(d Draft) (string, error) {
	switch {
	case string(d.Manifest) == string(d.Shown):
		return string(d.Manifest), nil
	case s.key == nil:
		return "", errors.New("the database was opened without its secret key")
	}
	return s.key.seal(string(d.Manifest)), nil
}

// Manifest returns a revision's manifest, including its secrets.
func (s *Store) Manifest(ctx context.Context, tenant, chain string, number int64) (string, error) {
	name := revisionName(chain, number)
	stored, err := queryOne(ctx, s.reader, oneColumn[string], `SELECT manifest`+fromRevision, tenant, chain, number)
	if err != nil {
		return "", orNotFound(err, "revision", name)
	}
	if !strings.HasPrefix(stored, sealedPrefix) {
		return stored, nil
	}
	if s.key != nil {
		if text, err := s.key.unseal(stored); err == nil {
			return text, nil
		}
	}
	return "", problem.New(http.StatusConflict, "secrets_lost",
		"the secret parameters of %s were encrypted with a key that this server lacks; store them in a new revision",
		name)
}

// sealStored ties the database to the store's key, and encrypts the secrets that an earlier release stored in clear.
func (s *Store) sealStored(ctx context.Context) error {
	// On a conflict, the update changes nothing but locks the row. So replicas that start together run one
	// at a time, and the database keeps the first one's key.
	const insertProof = `INSERT INTO secret_key VALUES (1, $1, 0)
		ON CONFLICT (one) DO UPDATE SET one = 1 RETURNING proof, scrubbed`
	return inTransaction(ctx, s.writer, func(tx *sql.Tx) error {
		var proof string
		var scrubbed int64
		if err := tx.QueryRowContext(ctx, insertProof, s.key.seal("")).Scan(&proof, &scrubbed); err != nil {
			return err
		}
		if err := s.checkKey(proof); err != nil {
			return err
		}
		if scrubbed == 0 { // true at the first start with a key, and until a scrub completes
			if err := hideMissedSecrets(ctx, tx); err != nil {
				return err
			}
		}
		return s.sealRevisions(ctx, tx)
	})
}

// sealRevisions encrypts each manifest that has secrets in clear, and marks the database for a scrub.
func (s *Store) sealRevisions(ctx context.Context, tx *sql.Tx) error {
	type revision struct {
		tenant, chain, manifest string
		number                  int64
	}
	const query = `SELECT tenant, chain, number, manifest FROM revisions WHERE ` + hasClearSecrets
	fields := func(r *revision) []any { return []any{&r.tenant, &r.chain, &r.number, &r.manifest} }
	inClear, err := queryAll(ctx, tx, fields, query)
	if err != nil || len(inClear) == 0 {
		return err
	}
	const update = `UPDATE revisions SET manifest = $4 WHERE tenant = $1 AND chain = $2 AND number = $3`
	for _, r := range inClear {
		if _, err := tx.ExecContext(ctx, update, r.tenant, r.chain, r.number, s.key.seal(r.manifest)); err != nil {
			return err
		}
	}
	_, err = tx.ExecContext(ctx, `UPDATE secret_key SET scrubbed = 0`)
	return err
}

// scrub rewrites the database's files, because their free space can still hold secrets in clear, even those
// of deleted revisions. If a scrub is interrupted, the next start repeats it.
func (s *Store) scrub(ctx context.Context) error {
	isDue, err := queryOne(ctx, s.reader, oneColumn[bool], `SELECT COUNT(*) > 0 FROM secret_key WHERE scrubbed = 0`)
	if err != nil || !isDue {
		return err
	}
	if s.isSQLite() {
		err = s.rewriteSQLite(ctx)
	} else {
		_, err = s.writer.ExecContext(ctx, `VACUUM FULL revisions`)
	}
	if err != nil {
		return fmt.Errorf("cannot clear old secrets from its free space: %w", err)
	}
	_, err = s.writer.ExecContext(ctx, `UPDATE secret_key SET scrubbed = 1`)
	return err
}

func (s *Store) rewriteSQLite(ctx context.Context) error {
	if _, err := s.writer.ExecContext(ctx, `VACUUM`); err != nil {
		return err
	}
	var busy, logged, moved int64
	checkpoint := s.writer.QueryRowContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`)
	if err := checkpoint.Scan(&busy, &logged, &moved); err != nil {
		return err
	}
	if busy != 0 {
		return errors.New("another program is reading it; stop that program, and start again")
	}
	return nil
}

// ResetSecretKey lets the next start use any key. It lists the revisions that only the old key decrypts,
// and leaves them unchanged.
func (s *Store) ResetSecretKey(ctx context.Context, actor string) (sealed []string, err error) {
	const query = `SELECT name || ': ' || chain || '@' || CAST(number AS TEXT)
		FROM revisions JOIN tenants ON id = tenant WHERE manifest LIKE $1 ORDER BY name, chain, number`
	err = s.change(ctx, Change{Actor: actor}, "secret_key.reset", func(tx *sql.Tx) (string, error) {
		sealed, err = queryAll(ctx, tx, oneColumn[string], query, sealedPrefix+"%")
		if err != nil {
			return "", err
		}
		_, err = tx.ExecContext(ctx, `DELETE FROM secret_key`)
		return fmt.Sprint(len(sealed), " revisions have secrets"), err
	})
	return sealed, err
}
