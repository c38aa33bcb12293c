package wasm

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"unsafe"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/sys"

	"github.com/wasmsample/wasmsample/abi"
	"github.com/wasmsample/wasmsample/host"
)

// An instance is one running copy of a module. Once it has faulted it is never called again.
type instance struct {
	*settings
	guest  api.Module
	memory api.Memory

	alloc, init, apply, accept, reset, clone function

	random  *host.Random
	mayDraw bool
	buffer  buffer
	state   allocation

	fault       error
	message     string // from the import error, during this call
	missedVocab bool   // during this call, the guest asked about a model and there was none
	output      output
	nanotime    int64

	context callContext
	stack   [2]uint64
}

type function struct {
	name string
	api.Function
}

func (f function) exists() bool { return f.Function != nil }

// callContext lets an import find its instance, without the allocation of context.WithValue.
type callContext struct {
	context.Context
	instance *instance
}

type instanceKey struct{}

func (c *callContext) Value(key any) any {
	if _, ok := key.(instanceKey); ok {
		return c.instance
	}
	return c.Context.Value(key)
}

// instantiate starts a module, short of calling sampler_init.
func instantiate(ctx context.Context, s *settings, random *host.Random) (*instance, error) {
	in := &instance{settings: s, random: random, nanotime: 1} // Go's runtime refuses a clock at 0
	in.context = callContext{ctx, in}
	// wazero's defaults give no files, environment or real entropy. But its clock ticks on each
	// reading, which starves a Go guest's collector, so this one moves only in sleep.
	config := wazero.NewModuleConfig().WithName("").WithStartFunctions().
		WithStdout(&in.output).WithStderr(&in.output).
		WithNanotime(func() int64 { return in.nanotime }, 1).
		WithWalltime(func() (int64, int32) { return in.nanotime / 1e9, int32(in.nanotime % 1e9) }, 1).
		WithNanosleep(func(ns int64) { in.nanotime += max(0, min(ns, math.MaxInt64-in.nanotime)) })
	guest, err := s.module.runtime.InstantiateModule(&in.context, s.module.compiled, config)
	if err != nil {
		return nil, in.trapped(ctx, "starting", err)
	}
	in.guest, in.memory = guest, guest.ExportedMemory(abi.ExportMemory)
	in.alloc, in.init, in.apply = in.lookUp(abi.ExportAlloc), in.lookUp(abi.ExportInit), in.lookUp(abi.ExportApply)
	in.accept, in.reset, in.clone = in.lookUp(abi.ExportAccept), in.lookUp(abi.ExportReset), in.lookUp(abi.ExportClone)
	if initialize := in.lookUp(exportInitialize); initialize.exists() {
		if _, err := in.call(ctx, initialize); err != nil {
			return nil, errors.Join(err, in.close())
		}
	}
	return in, nil
}

func (in *instance) lookUp(name string) function {
	return function{name, in.guest.ExportedFunction(name)}
}

func (in *instance) close() error { return in.guest.Close(context.Background()) }

// fail marks the instance as broken.
func (in *instance) fail(call string, err error) error {
	in.fault = fmt.Errorf("%s: %w", call, err)
	return in.fault
}

// trapped explains why a call did not return.
func (in *instance) trapped(ctx context.Context, call string, err error) error {
	defer in.flushOutput(ctx, slog.LevelDebug)
	if refusal, ok := errors.AsType[*refusal](err); ok {
		return in.fail(call, refusal.error)
	}
	cause := summary(err)
	if exit, ok := errors.AsType[*sys.ExitError](err); ok {
		cause = fmt.Sprintf("the plugin exited with code %d", exit.ExitCode())
	}
	if line := in.output.firstLine(); len(line) > 0 {
		cause += ", after writing: " + printable(line)
	}
	return in.fail(call, errors.New(cause))
}

func (in *instance) call(ctx context.Context, f function, args ...uint32) (uint64, error) {
	if in.fault != nil {
		return 0, in.fault
	}
	for i, arg := range args {
		in.stack[i] = uint64(arg)
	}
	in.context.Context, in.message, in.missedVocab = ctx, "", false
	if err := f.CallWithStack(&in.context, in.stack[:]); err != nil {
		return 0, in.trapped(ctx, f.name, err)
	}
	if len(in.output.text) > 0 {
		in.flushOutput(ctx, slog.LevelInfo)
	}
	return in.stack[0], nil
}

func (in *instance) callForStatus(ctx context.Context, f function, args ...uint32) error {
	result, err := in.call(ctx, f, args...)
	status := int32(result)
	if err != nil || status == 0 {
		return err
	}
	if err = fmt.Errorf("failed with status %d", status); in.message != "" {
		err = fmt.Errorf("%s (status %d)", in.message, status)
	}
	if in.missedVocab {
		err = fmt.Errorf("%w; it %w", err, host.ErrNoVocab)
	}
	return in.fail(f.name, err)
}

// callForSpan returns bytes that are good until the next call.
func (in *instance) callForSpan(ctx context.Context, f function) ([]byte, error) {
	result, err := in.call(ctx, f)
	if err != nil {
		return nil, err
	}
	bytes, err := view[byte](in, abi.Span(result).Pointer(), abi.Span(result).Len())
	if err != nil {
		return nil, in.fail(f.name, err)
	}
	return bytes, nil
}

// An allocation is space in the guest that the host may write.
type allocation struct{ pointer, size uint32 }

func (a allocation) end() uint64 { return uint64(a.pointer) + uint64(a.size) }

// reserve makes a at least size bytes long. The ABI cannot free, so a regrown one is doubled,
// which wastes less in all than it ends up using. It is never made longer than most.
func (in *instance) reserve(ctx context.Context, a *allocation, size, most int) error {
	if size <= int(a.size) {
		return nil
	}
	wanted := uint32(min(max(size, min(2*int(a.size), most)), math.MaxInt32))
	result, err := in.call(ctx, in.alloc, wanted)
	if err != nil {
		return err
	}
	pointer := uint32(result)
	switch {
	case pointer == 0:
		err = fmt.Errorf("no room for %d bytes", wanted)
	case pointer%abi.Alignment != 0:
		err = fmt.Errorf("address %d is not a multiple of %d", pointer, abi.Alignment)
	case slices.ContainsFunc([]*allocation{&in.buffer.header, &in.buffer.records, &in.state}, func(other *allocation) bool {
		return other != a && other.size > 0 && uint64(pointer) < other.end() && uint64(other.pointer) < allocation{pointer, wanted}.end()
	}):
		err = fmt.Errorf("address %d overlaps space that it gave before", pointer)
	default:
		_, err = view[byte](in, pointer, wanted)
	}
	if err != nil {
		return in.fail(in.alloc.name, err)
	}
	*a = allocation{pointer, wanted}
	return nil
}

// view returns count values in the guest's memory, in place. It goes stale when the guest runs,
// since memory may then grow and move. T holds no pointers, and has the same layout in a guest.
func view[T any](in *instance, pointer, count uint32) ([]T, error) {
	size := uint64(count) * uint64(unsafe.Sizeof(*new(T)))
	bytes, ok := in.memory.Read(pointer, uint32(size))
	if !ok || size > math.MaxUint32 {
		return nil, fmt.Errorf("%d bytes at address %d are outside the plugin's memory", size, pointer)
	}
	if count == 0 {
		return nil, nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&bytes[0])), count), nil
}
