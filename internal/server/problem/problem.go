// Package problem has the errors that the server reports to a client. Any other error is the server's own fault,
// and the client gets a 500 with no details.
package problem

import (
	"fmt"
	"net/http"
	"time"
)

// A Problem is an error with an HTTP status, and the fields of OpenAI's error body.
type Problem struct {
	Status      int
	Code, Param string // may be empty
	Message     string
	RetryAfter  time.Duration
}

func (p *Problem) Error() string { return p.Message }

// New returns a problem that concerns no one field.
func New(status int, code, format string, args ...any) *Problem {
	return &Problem{Status: status, Code: code, Message: fmt.Sprintf(format, args...)}
}

// Field returns a bad request, whose message starts with the field's name.
func Field(name, format string, args ...any) *Problem {
	return &Problem{Status: http.StatusBadRequest, Param: name, Message: name + " " + fmt.Sprintf(format, args...)}
}

// NotFound returns a 404. It reads the same whether the thing does not exist or is another tenant's.
func NotFound(kind, name string) *Problem {
	return New(http.StatusNotFound, kind+"_not_found", "there is no %s %.140q", kind, name)
}

// Busy returns a 429, which asks the client to retry after a time.
func Busy(code string, after time.Duration, format string, args ...any) *Problem {
	p := New(http.StatusTooManyRequests, code, format, args...)
	p.RetryAfter = max(after, time.Second)
	return p
}
