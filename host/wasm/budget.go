package wasm

import (
	"time"

	"github.com/tetratelabs/wazero/api"
)

// fuelSlice is how much fuel a guest gets at a time: some tens of microseconds' worth. To ask for
// more the guest calls into Go, which lets the garbage collector and other goroutines run.
const fuelSlice = 200_000

// firstStackGrant is how much stack a guest starts with. It asks for more as it does for fuel, which is how the
// host learns what its stacks hold.
const firstStackGrant = 16 << 10

// A budget meters one call, or all the calls that start an instance.
type budget struct {
	fuel, stack  api.MutableGlobal // the guest's counters
	stackGranted int64

	starting bool
	allowed  int64
	used     int64 // up to the last grant
	granted  int64 // what the guest's counter was last set to
	pending  int64 // charged for the host's work, and not yet taken from the guest's counter
	// The clock starts when the first slice is used up. So a short call never reads it, and cannot
	// time out because the host was paused.
	since time.Time
}

func (b *budget) reset(allowed int64) {
	b.allowed = allowed
	b.used = 0
	b.since = time.Time{}
}

// beginStart puts the calls up to endStart on the budget for starting.
func (in *instance) beginStart() {
	in.budget.starting = true
	in.budget.reset(in.module.limits.StartFuel)
}

func (in *instance) endStart() { in.budget.starting = false }

func (in *instance) beginCall() {
	b, limits := &in.budget, &in.module.limits
	if !b.starting {
		b.reset(min(limits.Fuel, limits.SequenceFuel-in.sequence.fuel))
	}
	b.grant()
}

func (b *budget) grant() {
	b.granted = min(fuelSlice, b.allowed-b.used)
	b.fuel.Set(uint64(b.granted))
}

// grantStack raises the stack that the guest may use to a size.
func (b *budget) grantStack(size int64) {
	b.stack.Set(b.stack.Get() + uint64(size-b.stackGranted))
	b.stackGranted = size
}

// settle adds the fuel used since the last grant to the totals, and checks them against the limits.
func (in *instance) settle() error {
	b, limits := &in.budget, &in.module.limits
	used := b.granted - int64(b.fuel.Get()) + b.pending
	b.pending = 0
	b.used += used
	if !b.starting {
		in.sequence.fuel += used
	}
	switch {
	case b.used <= b.allowed:
		return nil
	case b.starting:
		return limits.exceeded("it used up", "start_fuel")
	case b.allowed < limits.Fuel:
		return limits.exceeded("it used up", "sequence_fuel")
	}
	return limits.exceeded("it used up", "fuel")
}

// refuel is what a guest calls when one of its counters is negative.
func (in *instance) refuel() error {
	b, limits := &in.budget, &in.module.limits
	if err := in.settle(); err != nil {
		return err
	}
	if left := int64(b.stack.Get()); left < 0 {
		needed := b.stackGranted - left
		if needed > limits.Stack {
			return limits.exceeded("its calls are nested past", "stack")
		}
		b.grantStack(min(needed+needed/4, limits.Stack))
	}
	if err := in.context.Err(); err != nil {
		return interruption{err}
	}
	switch {
	case b.since.IsZero():
		b.since = time.Now()
	case b.starting && time.Since(b.since) > limits.StartTimeout:
		return limits.exceeded("it ran past", "start_timeout")
	case !b.starting && time.Since(b.since) > limits.Timeout:
		return limits.exceeded("it ran past", "timeout")
	}
	b.grant()
	return nil
}

// charge takes the fuel for work that the host is about to do for the guest. Updating the guest's
// counter costs as much as a small import does, so small charges are batched, unless the limit is near.
func (in *instance) charge(fuel int64) error {
	b := &in.budget
	b.pending += fuel
	if b.pending < fuelSlice/8 && b.allowed-b.used > 2*fuelSlice {
		return nil
	}
	left := int64(b.fuel.Get()) - b.pending
	b.fuel.Set(uint64(left))
	b.pending = 0
	if left < 0 {
		return in.refuel()
	}
	return nil
}
