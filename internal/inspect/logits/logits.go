// Package logits reads rows of logits from a NumPy file, JSON lines or the record of a run, and writes the last.
package logits

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"iter"
)

// MaxRowLength is the most logits in a row.
const MaxRowLength = 1 << 24

// A Row is good until the next one is read.
type Row struct {
	Logits []float32
	Place  string // for errors, such as "rows.npy: row 3"
	// Recorded is nil unless the row is from the record of a run.
	Recorded *Recorded
}

// Read yields each row as soon as it has arrived, so that it can serve a pipe. The format is told
// from the content. It yields at least one row or error, and stops after an error.
func Read(name string, r io.Reader) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		buffered := bufio.NewReader(r)
		rows := 0
		give := func(row Row, line int) bool {
			rows++
			row.Place = fmt.Sprintf("%s: row %d", name, rows)
			if line > 0 {
				row.Place = fmt.Sprintf("%s:%d: row %d", name, line, rows)
			}
			return yield(row, nil)
		}
		plain := func(logits []float32, line int) bool { return give(Row{Logits: logits}, line) }
		var err error
		// One byte decides, since a pipe may not have sent more. No text starts with either.
		switch first, _ := buffered.Peek(1); string(first) {
		case npyMagic[:1]:
			err = readNPY(buffered, plain)
		case recordMagic[:1]:
			err = readRecord(buffered, func(row Row) bool { return give(row, 0) })
		default:
			err = readJSONLines(buffered, plain)
		}
		if bad, ok := errors.AsType[*lineError](err); ok {
			yield(Row{}, fmt.Errorf("%s:%d: row %d: %w", name, bad.line, rows+1, bad.error))
		} else if err != nil {
			yield(Row{}, fmt.Errorf("%s: %w", name, err))
		} else if rows == 0 {
			yield(Row{}, fmt.Errorf("%s: there are no rows of logits", name))
		}
	}
}

// emit takes a row with its line, or 0, and reports whether to go on.
type emit func(logits []float32, line int) bool

type lineError struct {
	error
	line int
}
