package logits

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxLineBytes = 256 << 20

// readJSONLines has its own parser, because encoding/json refuses -Infinity and NaN.
func readJSONLines(r io.Reader, emit emitFunc) error {
	lines := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxLineBytes)
	var row []float32
	line := 1
	for ; lines.Scan(); line++ {
		text := bytes.TrimSpace(lines.Bytes())
		if len(text) == 0 {
			continue
		}
		var err error
		row, err = parseArray(row[:0], text)
		if err != nil {
			return &lineError{err, line}
		}
		if !emit(Row{Logits: row}, line) {
			return nil
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return &lineError{fmt.Errorf("the line is over the limit of %d MiB", maxLineBytes>>20), line}
	}
	return lines.Err()
}

// parseArray appends the numbers of a JSON array to row.
func parseArray(row []float32, text []byte) ([]float32, error) {
	if text[0] != '[' || text[len(text)-1] != ']' {
		return nil, errors.New("expected a whole array of numbers on one line, such as [1.5, -2, -Infinity]")
	}
	items := bytes.TrimSpace(text[1 : len(text)-1])
	if len(items) == 0 {
		return nil, errors.New("the array is empty")
	}
	for item := range bytes.SplitSeq(items, []byte(",")) {
		item = bytes.TrimSpace(item)
		// Parsing as float64 first rounds as NumPy does when it converts a Python float.
		logit, err := strconv.ParseFloat(string(item), 64)
		if errors.Is(err, strconv.ErrSyntax) {
			return nil, fmt.Errorf(
				"the logit of token %d is %.30q, which is not a number; write one flat array per line", len(row), item)
		}
		if len(row) == MaxRowLength {
			return nil, fmt.Errorf("the row is over the limit of %d logits", MaxRowLength)
		}
		row = append(row, float32(logit))
	}
	return row, nil
}
