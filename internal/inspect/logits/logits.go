// Package logits reads rows of logits from a NumPy file, from JSON lines or from the record of a run. It also
// writes such records.
package logits

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"iter"
)

// MaxRowLength is the maximum number of logits in a row.
const MaxRowLength = 1 << 24

// A Row is one row of logits. Its buffers are valid only until the next row is read.
type Row struct {
	Logits []float32
	Place  string // for errors, such as "rows.npy: row 3"
	// Recorded is nil unless the row is from the record of a run.
	Recorded *Recorded
}

// An emitFunc takes a row and its line number, and reports whether to go on reading. The line is 0 in a
// binary format.
type emitFunc func(row Row, line int) bool

// A lineError is an error on one line of a text format.
type lineError struct {
	error
	line int
}

// Read yields each row as soon as it has arrived, so r may be a pipe. It detects the format from the content.
// It yields at least one row or error, and stops after an error.
func Read(name string, r io.Reader) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		rows := 0
		err := readAnyFormat(bufio.NewReader(r), func(row Row, line int) bool {
			rows++
			row.Place = place(name, line, rows)
			return yield(row, nil)
		})
		badLine, isLineError := errors.AsType[*lineError](err)
		switch {
		case isLineError:
			yield(Row{}, fmt.Errorf("%s: %w", place(name, badLine.line, rows+1), badLine.error))
		case err != nil:
			yield(Row{}, fmt.Errorf("%s: %w", name, err))
		case rows == 0:
			yield(Row{}, fmt.Errorf("%s: there are no rows of logits", name))
		}
	}
}

// readAnyFormat decides by the first byte alone, since a pipe may not have sent more yet. No text starts with
// the first byte of either binary format.
func readAnyFormat(r *bufio.Reader, emit emitFunc) error {
	first, _ := r.Peek(1) // empty input is read as JSON lines, with no rows
	switch string(first) {
	case npyMagic[:1]:
		return readNPY(r, emit)
	case recordMagic[:1]:
		return readRecord(r, emit)
	}
	return readJSONLines(r, emit)
}

func place(name string, line, row int) string {
	if line == 0 {
		return fmt.Sprintf("%s: row %d", name, row)
	}
	return fmt.Sprintf("%s:%d: row %d", name, line, row)
}
