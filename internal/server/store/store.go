// Package store keeps tenants, keys, plugins and chains in SQLite or PostgreSQL. Each change is one
// transaction with its line of the audit trail, and is on disk when its call returns.
package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	_ "github.com/jackc/pgx/v5/stdlib" // the driver
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
	_ "modernc.org/sqlite" // the driver

	"github.com/wasmsample/wasmsample/internal/server/problem"
)

//go:embed migrations/*.sql
var migrations embed.FS

// A Store is safe for concurrent use, also by several processes.
type Store struct {
	// WasUpgraded is set if opening it changed the schema of an earlier release, which can no longer open it.
	WasUpgraded bool

	db   *sql.DB
	path string     // of a SQLite file, or empty for PostgreSQL
	key  *secretKey // nil with [Options.NoSecrets]
}

// Options say how secret parameters are encrypted.
type Options struct {
	// SecretKey is the value of [KeyVariable]. If it is empty, SQLite has a [KeyFile], which is made on first use.
	SecretKey string
	// NoSecrets is for a caller that neither reads nor stores manifests, and so needs no key. It
	// encrypts nothing, so a server of an earlier release can go on beside it.
	NoSecrets bool
}

func isPostgres(database string) bool {
	return strings.HasPrefix(database, "postgres://") || strings.HasPrefix(database, "postgresql://")
}

// Open takes a postgres:// URL or the path of a SQLite file, and brings the schema up to date. If the
// secret key is missing or wrong, it changes nothing.
func Open(ctx context.Context, database string, options Options) (*Store, error) {
	s, err := connect(database)
	if err != nil {
		return nil, err
	}
	if err := s.prepare(ctx, options); err != nil {
		if s.path == "" {
			database = "the database" // its URL may hold a password
		}
		return nil, errors.Join(fmt.Errorf("%s: %w", database, err), s.Close())
	}
	return s, nil
}

// connect touches no file yet.
func connect(database string) (s *Store, err error) {
	s = new(Store)
	driver, address := "pgx", database
	if !isPostgres(database) {
		if strings.Contains(database, "://") {
			return nil, errors.New("the database must be the path of a SQLite file, or a postgres:// URL")
		}
		s.path, err = filepath.Abs(database)
		if err != nil {
			return nil, err
		}
		const settings = "_txlock=immediate&_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=foreign_keys(ON)"
		driver, address = "sqlite", (&url.URL{Scheme: "file", Path: filepath.ToSlash(s.path), RawQuery: settings}).String()
	}
	s.db, err = sql.Open(driver, address)
	if err != nil {
		return nil, fmt.Errorf("the database: %w", err)
	}
	s.db.SetMaxOpenConns(8)
	s.db.SetMaxIdleConns(8)
	return s, nil
}

func (s *Store) prepare(ctx context.Context, options Options) error {
	if s.path != "" {
		turn, err := claimFile(ctx, s.path)
		if err != nil {
			return err
		}
		defer turn.Close()
	}
	if options.NoSecrets {
		return s.migrate(ctx)
	}
	if err := s.findKey(ctx, options.SecretKey); err != nil {
		return err
	}
	if err := s.migrate(ctx); err != nil {
		return err
	}
	if err := s.sealStored(ctx); err != nil {
		return err
	}
	return s.scrub(ctx)
}

// claimFile makes a SQLite file if need be, and keeps other processes from migrating it until the lock is closed.
func claimFile(ctx context.Context, path string) (*flock.Flock, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	turn := flock.New(path + ".lock")
	if _, err := turn.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return nil, err
	}
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) { // SQLite would let others read it
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			return nil, errors.Join(err, turn.Close())
		}
	}
	return turn, nil
}

func (s *Store) hasTable(ctx context.Context, name string) (exists bool, err error) {
	query := `SELECT COUNT(*) > 0 FROM sqlite_schema WHERE name = $1`
	if s.path == "" {
		query = `SELECT to_regclass($1) IS NOT NULL`
	}
	err = s.db.QueryRowContext(ctx, query, name).Scan(&exists)
	return exists, err
}

func (s *Store) migrate(ctx context.Context) error {
	dialect, options := goose.DialectSQLite3, []goose.ProviderOption{}
	if s.path == "" {
		locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 120))
		if err != nil {
			return err
		}
		dialect, options = goose.DialectPostgres, append(options, goose.WithSessionLocker(locker))
	}
	files, _ := fs.Sub(migrations, "migrations") // the name is sound
	provider, err := goose.NewProvider(dialect, s.db, files, options...)
	if err != nil {
		return err
	}
	applied, err := provider.Up(ctx)
	if err != nil {
		return err
	}
	s.WasUpgraded = len(applied) > 0 && applied[0].Source.Version > 1
	current, known, err := provider.GetVersions(ctx)
	if err == nil && current > known {
		return fmt.Errorf("a later release has brought it to version %d, and this one knows only %d", current, known)
	}
	return err
}

// Ping reports whether the database answers.
func (s *Store) Ping(ctx context.Context) error { return s.db.PingContext(ctx) }

// Close closes the connections.
func (s *Store) Close() error { return s.db.Close() }

type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// all returns a value for each row. Columns gives the places in it to scan to.
func all[T any](ctx context.Context, q querier, columns func(*T) []any, query string, args ...any) ([]T, error) {
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	list := []T{}
	for rows.Next() {
		var row T
		if err := rows.Scan(columns(&row)...); err != nil {
			return nil, err
		}
		list = append(list, row)
	}
	return list, rows.Err()
}

func itself[T any](value *T) []any { return []any{value} }

// first takes what all returned, and has the problem for when that is nothing.
func first[T any](list []T, err error) func(kind, name string) (T, error) {
	return func(kind, name string) (row T, _ error) {
		if err == nil && len(list) == 0 {
			return row, problem.NotFound(kind, name)
		} else if err != nil {
			return row, err
		}
		return list[0], nil
	}
}
