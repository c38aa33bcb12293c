package extism

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	sdk "github.com/extism/go-sdk"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/host/wasm"
	"github.com/wasmsample/wasmsample/internal/sandbox/contract"
)

// An instance is one running copy of a module. Once it has faulted it is never called again.
type instance struct {
	stage    *stage
	plugin   *sdk.Plugin
	exports  map[string]bool
	memories []*memory // the kernel's and the guest's
	starting bool
	fault    error

	lackedVocab bool // during this call, the guest asked about a model and there was none
	nanotime    int64
}

// instantiate starts a module but does not call sampler_init, and leaves it on the time limit for starting.
func instantiate(ctx context.Context, s *stage) (*instance, error) {
	if err := s.module.retain(true); err != nil {
		return nil, err
	}
	in := &instance{stage: s, starting: true, exports: map[string]bool{}, nanotime: 1}
	// The clock moves only in sleep, since one that ticks on each reading starves a Go guest's collector.
	config := wazero.NewModuleConfig().WithStdout(in).WithStderr(in).
		WithNanotime(func() int64 { return in.nanotime }, 1).
		WithNanosleep(func(ns int64) { in.nanotime += max(0, ns) })
	limited, cancel := context.WithTimeout(experimental.WithMemoryAllocator(ctx, in), s.module.limits.StartTimeout)
	defer cancel()
	err := in.startWithinLimit(func() (err error) {
		in.plugin, err = s.module.compiled.Instance(limited, sdk.PluginInstanceConfig{ModuleConfig: config})
		return err
	})
	if err != nil {
		if ctx.Err() != nil || limited.Err() != nil {
			err = in.failStopped(ctx, limited, "start function", err)
		} else {
			err = fmt.Errorf("cannot start the module: %s", contract.Summary(err))
		}
		return nil, errors.Join(err, s.module.release())
	}
	in.plugin.Config = s.config
	in.plugin.SetLogger(func(level sdk.LogLevel, text string) {
		if level >= sdk.LogLevelInfo {
			in.log(text)
		}
	})
	for name := range in.plugin.Module().ExportedFunctions() {
		in.exports[name] = true
	}
	return in, nil
}

func (in *instance) close() error {
	return errors.Join(in.plugin.Close(context.Background()), in.stage.module.release())
}

type instanceKey struct{}

func (in *instance) timeLimit() (name string, limit time.Duration) {
	if in.starting {
		return "start_timeout", in.stage.module.limits.StartTimeout
	}
	return "timeout", in.stage.module.limits.Timeout
}

// call is the only way into a guest.
func (in *instance) call(ctx context.Context, export string, input []byte) (output []byte, err error) {
	if in.fault != nil {
		return nil, in.fault
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	_, limit := in.timeLimit()
	limited, cancel := context.WithTimeout(context.WithValue(ctx, instanceKey{}, in), limit)
	defer cancel()
	in.lackedVocab = false
	status, output, err := in.plugin.CallWithContext(limited, export, input)
	switch {
	case err != nil && (limited.Err() != nil || strings.Contains(err.Error(), "wasm stack trace")):
		return nil, in.failStopped(ctx, limited, export, err)
	case err != nil:
		err = errors.New(in.sanitize(contract.FirstLine(err)))
	case status != 0:
		err = fmt.Errorf("failed with status %d", int32(status))
	default:
		return output, nil
	}
	if in.lackedVocab {
		err = fmt.Errorf("%w; it %w", err, host.ErrNoVocab)
	}
	return nil, in.fail(export, wasm.Failed, err)
}

// sanitize is the only way out for text from a guest that has parameters, into an error or a log.
func (in *instance) sanitize(text string) string { return contract.Sanitize(text, in.stage.secrets) }

// failStopped marks the instance as broken after a call that did not return, and says why it did not.
func (in *instance) failStopped(ctx, limited context.Context, export string, err error) error {
	name, limit := in.timeLimit()
	switch {
	case ctx.Err() != nil:
		in.fault = fmt.Errorf("%s was stopped: %w", export, ctx.Err())
		return in.fault
	case limited.Err() != nil:
		return in.failOverLimit(export, name, fmt.Errorf("it ran past the %s limit of %v", name, limit))
	}
	return in.fail(export, wasm.Trapped, errors.New(in.sanitize(contract.FirstLine(err))))
}

// fail marks the instance as broken.
func (in *instance) fail(export string, cause wasm.Cause, err error) *wasm.Fault {
	fault := &wasm.Fault{Plugin: in.stage.module.name, Call: export, Cause: cause, Err: err}
	if slices.ContainsFunc(in.memories, func(m *memory) bool { return m.refused }) && cause != wasm.BadAnswer {
		fault.Cause = wasm.OverLimit
		fault.Limit = "memory"
		fault.Err = fmt.Errorf("%w; it had been refused more than the memory limit of %d bytes",
			err, in.stage.module.limits.Memory)
	}
	in.fault = fault
	return fault
}

func (in *instance) failOverLimit(export, limit string, err error) *wasm.Fault {
	fault := &wasm.Fault{Plugin: in.stage.module.name, Call: export, Cause: wasm.OverLimit, Limit: limit, Err: err}
	in.fault = fault
	return fault
}

// Write takes the guest's standard output and error.
func (in *instance) Write(text []byte) (int, error) {
	for line := range bytes.Lines(text) {
		in.log(string(bytes.TrimRight(line, "\r\n")))
	}
	return len(text), nil
}

func (in *instance) log(line string) {
	const lineBytes = 64 // how much each line counts towards the log limit, besides its text
	s := in.stage
	if s.env.Logger == nil || s.logged > s.module.limits.Log {
		return
	}
	text := in.sanitize(line)
	s.logged += int64(lineBytes + len(text))
	if s.logged > s.module.limits.Log {
		s.env.Logger.Warn("the rest of this sequence's log is dropped, being over the log limit",
			"plugin", s.module.name)
	} else {
		s.env.Logger.Info("plugin log", "plugin", s.module.name, "text", text)
	}
}
