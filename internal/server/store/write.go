package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/wasmsample/wasmsample/internal/server/problem"
)

const (
	defaultWriteWait = 10 * time.Second
	// lockTimeout is how long one attempt at a write holds a connection while it waits for a lock.
	lockTimeout = 200 * time.Millisecond
	// The pause between attempts doubles from firstPause to longestPause.
	firstPause   = 10 * time.Millisecond
	longestPause = 500 * time.Millisecond
	// commitGrace is how long a commit may go on after its caller has given up.
	commitGrace = 5 * time.Second
)

// ErrLocked is the result of a write that has waited for [Store.WriteWait].
var ErrLocked = &problem.Problem{
	Status:     http.StatusServiceUnavailable,
	Code:       "database_locked",
	Message:    "the database is locked by another writer, and nothing was changed; try again later",
	RetryAfter: 5 * time.Second,
}

// WriteWait returns how long a write waits in all for earlier writes, a connection and the database's locks.
func (s *Store) WriteWait() time.Duration { return s.writeWait }

// write commits what body does, or rolls it back if body fails. It runs body again after each lock that it fails
// to get, so body must have no effect outside the transaction but to set its results.
//
// The writes of one owner run one at a time, in order, so an owner needs at most one connection.
func (s *Store) write(ctx context.Context, owner string, body func(tx *sql.Tx) error) error {
	waiting, cancel := context.WithTimeoutCause(ctx, s.writeWait, ErrLocked)
	defer cancel()
	return s.writeUntil(ctx, waiting, owner, body)
}

// writeUntil is like [Store.write], but waits until the context waiting ends. That context never interrupts a
// transaction, so a long one is not mistaken for a lock, and [ErrLocked] never follows a commit.
func (s *Store) writeUntil(ctx, waiting context.Context, owner string, body func(tx *sql.Tx) error) error {
	return s.ownerQueues.Run(waiting, owner, func() error {
		for pause := firstPause; ; pause = min(2*pause, longestPause) {
			err := s.connectionQueue.Run(waiting, func() error { return s.attempt(ctx, body) })
			if !isLockError(err) {
				return err
			}
			if err := sleep(waiting, pause); err != nil {
				return err
			}
		}
	})
}

// attempt runs a transaction that fails once it has waited lockTimeout for a lock.
func (s *Store) attempt(ctx context.Context, body func(tx *sql.Tx) error) error {
	conn, err := s.writer.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	milliseconds := lockTimeout.Milliseconds()
	if s.isSQLite() { // SQLite takes its one lock in BEGIN
		if _, err := conn.ExecContext(ctx, fmt.Sprint(`PRAGMA busy_timeout = `, milliseconds)); err != nil {
			return err
		}
		return inTransaction(ctx, conn, body)
	}
	return inTransaction(ctx, conn, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, fmt.Sprint(`SET LOCAL lock_timeout = `, milliseconds)); err != nil {
			return err
		}
		return body(tx)
	})
}

// A beginner is a pool or a connection.
type beginner interface {
	BeginTx(ctx context.Context, options *sql.TxOptions) (*sql.Tx, error)
}

// inTransaction commits what body does, or rolls it back if body fails.
func inTransaction(ctx context.Context, db beginner, body func(tx *sql.Tx) error) error {
	// If ctx interrupted the commit, the caller would get an error for a change that may have been made.
	committing, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(commitGrace, cancel) })
	defer stop()
	tx, err := db.BeginTx(committing, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it fails after a commit
	if err := body(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// isLockError reports whether a statement failed because another connection holds a lock.
func isLockError(err error) bool {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code()&0xff == sqlite3.SQLITE_BUSY // the higher bits extend the code
	}
	const lockNotAvailable, deadlockDetected = "55P03", "40P01"
	e, ok := errors.AsType[*pgconn.PgError](err)
	return ok && (e.Code == lockNotAvailable || e.Code == deadlockDetected)
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
