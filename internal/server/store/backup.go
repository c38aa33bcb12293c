package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// A Backup describes the secrets in a copy of a database, and the key that restoring the copy needs.
type Backup struct {
	// HasClearSecrets is set if an earlier release stored secrets unencrypted, and this release has not
	// served the database yet.
	HasClearSecrets bool
	// NeedsKey is set if the copy can be served only with the database's secret key.
	NeedsKey bool
	// KeySource is the file or the variable that has that key, or empty if neither does.
	KeySource string
}

// BackUp writes a consistent copy of a SQLite database, which may be in use. Only its owner can read the copy.
// BackUp does not migrate the database, so the release that wrote the database can open the copy.
func BackUp(ctx context.Context, database, destination, secretKey string) (Backup, error) {
	if isPostgres(database) {
		return Backup{}, fmt.Errorf("back up PostgreSQL with pg_dump, and keep $%s apart from the dump", KeyVariable)
	}
	s, err := connect(database)
	if err != nil {
		return Backup{}, err
	}
	defer s.Close()
	if err := s.checkDestination(destination); err != nil {
		return Backup{}, err
	}
	backup, err := s.describeBackup(ctx, secretKey)
	if err != nil {
		return Backup{}, fmt.Errorf("%s: %w", database, err)
	}
	file, err := createTempBeside(destination)
	if err != nil {
		return Backup{}, fmt.Errorf("%s: %w", destination, errors.Unwrap(err))
	}
	defer os.Remove(file.Name())
	if err := s.copyTo(ctx, file.Name()); err != nil {
		return Backup{}, errors.Join(fmt.Errorf("%s: %w", destination, err), file.Close())
	}
	return backup, commitFile(file, destination)
}

func (s *Store) copyTo(ctx context.Context, path string) error {
	absolute, err := filepath.Abs(path) // SQLite could mistake a relative path for a URI
	if err != nil {
		return err
	}
	_, err = s.writer.ExecContext(ctx, `VACUUM INTO $1`, absolute)
	return err
}

// checkDestination refuses to replace one of the database's own files, or anything but a regular file.
func (s *Store) checkDestination(destination string) error {
	target, err := os.Stat(destination)
	if err != nil {
		return nil //nolint:nilerr // there is nothing to replace
	}
	for _, own := range []string{s.path, s.path + "-wal", s.path + "-shm", KeyFile(s.path)} {
		if info, err := os.Stat(own); err == nil && os.SameFile(info, target) {
			return fmt.Errorf("%s is one of the database's own files", destination)
		}
	}
	if !target.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", destination)
	}
	return nil
}

func (s *Store) describeBackup(ctx context.Context, givenKey string) (b Backup, err error) {
	const anyClearSecrets = `SELECT COUNT(*) > 0 FROM revisions WHERE ` + hasClearSecrets
	b.HasClearSecrets, err = queryOne(ctx, s.reader, oneColumn[bool], anyClearSecrets)
	if err != nil {
		return b, err
	}
	proof, err := s.readProof(ctx)
	if err != nil || proof == "" {
		return b, err
	}
	b.NeedsKey = true
	for _, given := range []string{"", givenKey} { // the key file first, then the variable
		key, err := s.readKey(given)
		if err == nil && key != nil && key.decrypts(proof) {
			b.KeySource = key.source
			break
		}
	}
	return b, nil
}
