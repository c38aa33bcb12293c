package extism

import (
	"bytes"
	"cmp"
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

	missedVocab bool // during this call, the guest asked about a model and there was none
	nanotime    int64
}

// instantiate starts a module, short of calling sampler_init, and leaves it on the time limit for starting.
func instantiate(ctx context.Context, s *stage) (*instance, error) {
	if err := s.module.hold(true); err != nil {
		return nil, err
	}
	in := &instance{stage: s, starting: true, exports: map[string]bool{}, nanotime: 1}
	// The clock moves only in sleep, since one that ticks on each reading starves a Go guest's collector.
	config := wazero.NewModuleConfig().WithStdout(in).WithStderr(in).
		WithNanotime(func() int64 { return in.nanotime }, 1).WithNanosleep(func(ns int64) { in.nanotime += max(0, ns) })
	limited, cancel := context.WithTimeout(experimental.WithMemoryAllocator(ctx, in), s.module.limits.StartTimeout)
	defer cancel()
	if err := in.startWithinLimit(func() (err error) {
		in.plugin, err = s.module.compiled.Instance(limited, sdk.PluginInstanceConfig{ModuleConfig: config})
		return err
	}); err != nil {
		if ctx.Err() != nil || limited.Err() != nil {
			err = in.stopped(ctx, limited, "start function", err)
		} else {
			err = fmt.Errorf("cannot start the module: %s", contract.Summary(err))
		}
		return nil, errors.Join(err, s.module.release())
	}
	in.plugin.Config = s.config
	in.plugin.SetLogger(func(level sdk.LogLevel, text string) {
		if level >= sdk.LogLevelInfo {
			in.log([]byte(text))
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
	if err := cmp.Or(in.fault, ctx.Err()); err != nil {
		return nil, err
	}
	_, limit := in.timeLimit()
	limited, cancel := context.WithTimeout(context.WithValue(ctx, instanceKey{}, in), limit)
	defer cancel()
	in.missedVocab = false
	status, output, err := in.plugin.CallWithContext(limited, export, input)
	switch {
	case err != nil && (limited.Err() != nil || strings.Contains(err.Error(), "wasm stack trace")):
		return nil, in.stopped(ctx, limited, export, err)
	case err != nil:
		err = errors.New(in.stage.secrets.Censor(contract.Summary(err)))
	case status != 0:
		err = fmt.Errorf("failed with status %d", int32(status))
	default:
		return output, nil
	}
	if in.missedVocab {
		err = fmt.Errorf("%w; it %w", err, host.ErrNoVocab)
	}
	return nil, in.fail(export, wasm.Failed, err)
}

// stopped explains why a call did not return.
func (in *instance) stopped(ctx, limited context.Context, export string, err error) error {
	switch name, limit := in.timeLimit(); {
	case ctx.Err() != nil:
		in.fault = fmt.Errorf("%s was stopped: %w", export, ctx.Err())
		return in.fault
	case limited.Err() != nil:
		return in.overLimit(export, name, fmt.Errorf("it ran past the %s limit of %v", name, limit))
	}
	return in.fail(export, wasm.Trapped, errors.New(in.stage.secrets.Censor(contract.Summary(err))))
}

// fail marks the instance as broken.
func (in *instance) fail(export string, cause wasm.Cause, err error) *wasm.Fault {
	fault := &wasm.Fault{Plugin: in.stage.module.name, Call: export, Cause: cause, Err: err}
	if slices.ContainsFunc(in.memories, func(m *memory) bool { return m.refused }) && cause != wasm.BadAnswer {
		fault.Cause, fault.Limit = wasm.OverLimit, "memory"
		fault.Err = fmt.Errorf("%w; it had been refused more than the memory limit of %d bytes", err, in.stage.module.limits.Memory)
	}
	in.fault = fault
	return fault
}

func (in *instance) overLimit(export, limit string, err error) *wasm.Fault {
	fault := &wasm.Fault{Plugin: in.stage.module.name, Call: export, Cause: wasm.OverLimit, Limit: limit, Err: err}
	in.fault = fault
	return fault
}

// Write takes the guest's standard output and error.
func (in *instance) Write(text []byte) (int, error) {
	for line := range bytes.Lines(text) {
		in.log(bytes.TrimRight(line, "\r\n"))
	}
	return len(text), nil
}

func (in *instance) log(line []byte) {
	const lineBytes = 64 // what a line counts for, besides its text
	s := in.stage
	if s.env.Logger == nil || s.logged > s.module.limits.Log {
		return
	}
	text := s.secrets.Censor(contract.Printable(line))
	s.logged += int64(lineBytes + len(text))
	if s.logged > s.module.limits.Log {
		s.env.Logger.Warn("the rest of this sequence's log is dropped, being over the log limit", "plugin", s.module.name)
	} else {
		s.env.Logger.Info("plugin log", "plugin", s.module.name, "text", text)
	}
}
