package expr

import "fmt"

// An Error is a mistake in a grammar, or a limit that it exceeds.
type Error struct {
	// Offset counts the bytes of the grammar's source before the mistake, or is NoOffset.
	Offset int
	Err    error
}

// NoOffset is the offset of an error that has no place.
const NoOffset = -1

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Fail panics with an [*Error], for [Catch] to recover. Compiling and matching recurse deeply, and any
// step can reach a limit, so returning errors would burden every function.
func Fail(offset int, format string, args ...any) {
	panic(&Error{offset, fmt.Errorf(format, args...)})
}

// Catch must be deferred. It stores the error of a call to [Fail], and lets any other panic go on.
func Catch(err *error) {
	switch r := recover().(type) {
	case nil:
	case *Error:
		*err = r
	default:
		panic(r)
	}
}
