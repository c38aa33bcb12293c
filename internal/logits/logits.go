// Package logits reads rows of logits from a NumPy file or from JSON lines.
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
}

// Read yields each row as soon as it has arrived, so that it can serve a pipe. The format is told
// from the content. It yields at least one row or error, and stops after an error.
func Read(name string, r io.Reader) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		buffered := bufio.NewReader(r)
		read := readJSONLines
		// One byte decides, since a pipe may not have sent more. No JSON text starts with it.
		if first, _ := buffered.Peek(1); len(first) == 1 && first[0] == npyMagic[0] {
			read = readNPY
		}
		rows := 0
		err := read(buffered, func(logits []float32, line int) bool {
			rows++
			place := fmt.Sprintf("%s: row %d", name, rows)
			if line > 0 {
				place = fmt.Sprintf("%s:%d: row %d", name, line, rows)
			}
			return yield(Row{logits, place}, nil)
		})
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
