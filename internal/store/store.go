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

	"github.com/wasmsample/wasmsample/internal/problem"
)

//go:embed migrations/*.sql
var migrations embed.FS

// A Store is safe for concurrent use, also by several processes.
type Store struct{ db *sql.DB }

// Open takes a postgres:// URL or the path of a SQLite file, and brings the schema up to date.
func Open(ctx context.Context, database string) (*Store, error) {
	if strings.HasPrefix(database, "postgres://") || strings.HasPrefix(database, "postgresql://") {
		locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 120))
		if err != nil {
			return nil, err
		}
		return open(ctx, "the database", "pgx", database, goose.DialectPostgres, goose.WithSessionLocker(locker)) // its URL may hold a password
	} else if strings.Contains(database, "://") {
		return nil, errors.New("the database must be the path of a SQLite file, or a postgres:// URL")
	}
	path, err := filepath.Abs(database)
	if err := errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return nil, err
	}
	turn := flock.New(path + ".lock") // two processes must not migrate at once
	if _, err := turn.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return nil, err
	}
	defer turn.Close()
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) { // it will hold secrets
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			return nil, err
		}
	}
	address := url.URL{Scheme: "file", Path: filepath.ToSlash(path),
		RawQuery: "_txlock=immediate&_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=foreign_keys(ON)"}
	return open(ctx, database, "sqlite", address.String(), goose.DialectSQLite3)
}

func open(ctx context.Context, name, driver, address string, dialect goose.Dialect, options ...goose.ProviderOption) (*Store, error) {
	db, err := sql.Open(driver, address)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	db.SetMaxOpenConns(8)
	db.SetMaxIdleConns(8)
	if err := migrate(ctx, db, dialect, options); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", name, err), db.Close())
	}
	return &Store{db}, nil
}

func migrate(ctx context.Context, db *sql.DB, dialect goose.Dialect, options []goose.ProviderOption) error {
	files, _ := fs.Sub(migrations, "migrations") // the name is sound
	provider, err := goose.NewProvider(dialect, db, files, options...)
	if err != nil {
		return err
	}
	if _, err := provider.Up(ctx); err != nil {
		return err
	}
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
