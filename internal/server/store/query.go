package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/wasmsample/wasmsample/internal/server/problem"
)

// A querier is a database or a transaction.
type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// A columns function returns, for each column of a query, a pointer into the value that a row is scanned to.
type columns[T any] func(*T) []any

// oneColumn is the [columns] function of a query that selects a single column.
func oneColumn[T any](value *T) []any { return []any{value} }

// queryAll returns a value for each row. With no rows, the list is empty but not nil, so its JSON is [].
func queryAll[T any](ctx context.Context, q querier, fields columns[T], query string, args ...any) ([]T, error) {
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	list := []T{}
	for rows.Next() {
		var row T
		if err := rows.Scan(fields(&row)...); err != nil {
			return nil, err
		}
		list = append(list, row)
	}
	return list, rows.Err()
}

// queryOne returns the first row, or [sql.ErrNoRows].
func queryOne[T any](ctx context.Context, q querier, fields columns[T], query string, args ...any) (T, error) {
	var row, zero T
	if err := q.QueryRowContext(ctx, query, args...).Scan(fields(&row)...); err != nil {
		return zero, err
	}
	return row, nil
}

// changeRows runs a statement, and returns [sql.ErrNoRows] if it changed no row.
func changeRows(ctx context.Context, tx *sql.Tx, statement string, args ...any) error {
	result, err := tx.ExecContext(ctx, statement, args...)
	if err != nil {
		return err
	}
	count, err := result.RowsAffected()
	if err != nil {
		return err
	}
	if count == 0 {
		return sql.ErrNoRows
	}
	return nil
}

// orNotFound turns [sql.ErrNoRows] into a 404 that names what is missing, and returns any other error as it is.
func orNotFound(err error, kind, name string) error {
	if errors.Is(err, sql.ErrNoRows) {
		return problem.NotFound(kind, name)
	}
	return err
}

// A jsonColumn scans a column of JSON text into the value that it points to.
type jsonColumn struct{ pointer any }

func (c jsonColumn) Scan(column any) error {
	return json.Unmarshal(fmt.Appendf(nil, "%s", column), c.pointer)
}

func toJSON(value any) string {
	text, _ := json.Marshal(value) // callers pass plain structs, maps and lists, which cannot fail
	return string(text)
}

// A Time is stored as nanoseconds since 1970, and written to JSON in RFC 3339 format.
type Time int64

func now() Time { return Time(time.Now().UnixNano()) }

// MarshalJSON implements [json.Marshaler].
func (t Time) MarshalJSON() ([]byte, error) { return time.Unix(0, int64(t)).UTC().MarshalJSON() }
