package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
)

// A Backup says what else it takes to restore a copy.
type Backup struct {
	// HasClearSecrets is set if an earlier release stored some, and this one has not served the database yet.
	HasClearSecrets bool
	// NeedsKey is set if the copy can be served only with the database's secret key.
	NeedsKey bool
	// KeySource is the file or the variable that has that key, or empty if neither does.
	KeySource string
}

// BackUp writes a consistent copy of a SQLite database, which may be in use, that only its owner can read.
// It does not migrate the database, so the release that wrote it can still open the copy.
func BackUp(ctx context.Context, database, destination, secretKey string) (Backup, error) {
	if isPostgres(database) {
		return Backup{}, fmt.Errorf("back up PostgreSQL with pg_dump, and keep $%s apart from the dump", KeyVariable)
	}
	s, err := connect(database)
	if err != nil {
		return Backup{}, err
	}
	defer s.Close()
	if err := s.refuseOwnFile(destination); err != nil {
		return Backup{}, err
	}
	backup, err := s.describeBackup(ctx, secretKey)
	if err != nil {
		return Backup{}, fmt.Errorf("%s: %w", database, err)
	}
	file, err := os.CreateTemp(filepath.Dir(destination), filepath.Base(destination)+".*")
	if err != nil {
		return Backup{}, fmt.Errorf("%s: %w", destination, errors.Unwrap(err))
	}
	defer os.Remove(file.Name())
	path, err := filepath.Abs(file.Name()) // or SQLite could take it for a URI
	if err == nil {
		_, err = s.db.ExecContext(ctx, `VACUUM INTO $1`, path)
	}
	if err != nil {
		return Backup{}, errors.Join(fmt.Errorf("%s: %w", destination, err), file.Close())
	}
	return backup, publish(file, destination)
}

func (s *Store) refuseOwnFile(destination string) error {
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
	err = s.db.QueryRowContext(ctx, `SELECT COUNT(*) > 0 FROM revisions WHERE `+hasClearSecrets).Scan(&b.HasClearSecrets)
	if err != nil {
		return b, err
	}
	proof, err := s.readProof(ctx)
	if err != nil || proof == "" {
		return b, err
	}
	b.NeedsKey = true
	for _, given := range []string{"", givenKey} {
		s.key, _ = s.readKey(given) // one that cannot be read is not named
		if s.checkKey(proof) == nil {
			b.KeySource = s.key.source
			break
		}
	}
	return b, nil
}

// publish closes a temporary file and gives it its name, such that a crash leaves it whole or absent.
func publish(file *os.File, path string) error {
	if err := errors.Join(file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil || runtime.GOOS == "windows" { // which cannot sync a folder
		return err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
