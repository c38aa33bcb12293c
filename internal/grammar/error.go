package grammar

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/wasmsample/wasmsample/internal/grammar/expr"
)

// An Error is at a place in a grammar, or in a text that it rejects.
type Error struct {
	Line, Column int // from 1, in characters; 0 if it has no place
	Err          error
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.Err.Error()
	}
	return fmt.Sprintf("line %d, column %d: %v", e.Line, e.Column, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// In puts the name of a file before an error, with the place if it is an [Error].
func In(file string, err error) error {
	e, ok := errors.AsType[*Error](err)
	switch {
	case !ok:
		return fmt.Errorf("%s: %w", file, err)
	case e.Line == 0:
		return fmt.Errorf("%s: %w", file, e.Err)
	}
	return fmt.Errorf("%s:%d:%d: %w", file, e.Line, e.Column, e.Err)
}

func (e *Error) isAfter(other *Error) bool {
	return e.Line > other.Line || e.Line == other.Line && e.Column > other.Column
}

func errorAt(text string, offset int, err error) *Error {
	if offset == expr.NoOffset {
		return &Error{Err: err}
	}
	before := text[:min(offset, len(text))]
	line := before[strings.LastIndexByte(before, '\n')+1:]
	return &Error{Line: 1 + strings.Count(before, "\n"), Column: 1 + utf8.RuneCountInString(line), Err: err}
}
