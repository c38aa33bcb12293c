// Package violation says which rule a stage has broken, so that a tool can advise on it without reading the message.
package violation

import (
	"errors"
	"fmt"
)

// A Kind is one way to break the rules.
type Kind int

// The kinds. None is that of any other error.
const (
	None Kind = iota
	NotSorted
	NaN
	Infinite
	Unbanned
	RepeatedID
	UnknownID
	BadSelection
	OutsideMemory
	BadDescription
)

type kindError struct {
	kind Kind
	err  error
}

func (e *kindError) Error() string { return e.err.Error() }
func (e *kindError) Unwrap() error { return e.err }

// Errorf is [fmt.Errorf] for a violation of this kind.
func (k Kind) Errorf(format string, args ...any) error {
	return &kindError{k, fmt.Errorf(format, args...)}
}

// KindOf finds the violation that an error wraps.
func KindOf(err error) Kind {
	if e, ok := errors.AsType[*kindError](err); ok {
		return e.kind
	}
	return None
}
