package wasm

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/wasmsample/wasmsample/internal/sandbox/contract"
)

// A Fault is a plugin's own failing. The instance that made it is never called again. A call that
// is stopped by its context returns the context's error instead.
type Fault struct {
	// Plugin is its name, or empty if it has not yet given one.
	Plugin string
	// Call is the export that was running, or "start function".
	Call  string
	Cause Cause
	// Limit is the name of the limit, as in a manifest, if the cause is OverLimit.
	Limit string
	// Panic is what the guest said of a trap, if anything: one line, of printable text.
	Panic string
	Err   error
}

// A Cause is a kind of fault. Later releases may add some.
type Cause string

// The kinds of fault.
const (
	Trapped   Cause = "trap"       // the guest trapped, panicked or exited
	Failed    Cause = "failure"    // it returned a status other than 0
	BadAnswer Cause = "bad answer" // it handed back, or passed to an import, what the ABI forbids
	OverLimit Cause = "limit"
)

func (f *Fault) Error() string {
	text := f.Call + ": " + f.Err.Error()
	if f.Plugin != "" {
		text = "plugin " + f.Plugin + ", in " + text
	}
	if f.Panic != "" {
		text += ", after writing: " + f.Panic
	}
	return text
}

func (f *Fault) Unwrap() error { return f.Err }

// fail marks the instance as broken.
func (in *instance) fail(call string, cause Cause, err error) *Fault {
	// A guest that is refused memory fails in a way of its own, which this explains.
	if in.memory.refused && cause != BadAnswer {
		err = fmt.Errorf("%w; %w", err, in.module.limits.over("it had been refused more than", "memory"))
	}
	fault := &Fault{Plugin: in.module.name, Call: call, Cause: cause, Err: err}
	if over, ok := errors.AsType[*overLimit](err); ok {
		fault.Cause, fault.Limit = OverLimit, over.limit
	}
	in.fault = fault
	return fault
}

// A stop travels as a panic from an import, which is how wazero ends a call.
type stop struct {
	error
	cause Cause
}

// An interruption is a context's error.
type interruption struct{ error }

// stopped explains why a call did not return.
func (in *instance) stopped(ctx context.Context, call string, err error) error {
	defer in.flushOutput(ctx, slog.LevelDebug)
	s, ok := errors.AsType[*stop](err)
	switch {
	case !ok && strings.Contains(contract.Summary(err), "stack overflow"): // wazero's own limit, if ours is raised
		s = &stop{&overLimit{"stack", "it ran past the greatest stack that there can be"}, OverLimit}
	case !ok:
		s = &stop{errors.New(contract.Summary(err)), Trapped}
	}
	if interrupted, ok := errors.AsType[interruption](s.error); ok {
		in.fault = fmt.Errorf("%s was stopped: %w", call, interrupted.error)
		return in.fault
	}
	fault := in.fail(call, s.cause, s.error)
	if s.cause == Trapped {
		fault.Panic = in.message
		if in.message == "" {
			fault.Panic = in.output.panicText()
		}
		fault.Panic = in.secrets.Censor(fault.Panic)
	}
	return fault
}
