package wasm

import (
	"time"

	"github.com/tetratelabs/wazero/api"
)

// slice is how much fuel a guest gets at a time: some tens of microseconds' worth. In asking for
// more it comes back to Go, where the collector and other goroutines get their turn.
const slice = 200_000

// A budget meters one call, or all the calls that start an instance.
type budget struct {
	fuel, stack api.MutableGlobal // the guest's counters

	starting bool
	allowed  int64
	spent    int64 // not counting what has gone of granted
	granted  int64
	owed     int64 // to the host, and not yet taken from the guest's counter
	// The clock starts when the first slice is gone. So a short call never reads it, and cannot
	// be blamed for a pause of the host.
	since time.Time
}

// beginStart puts the calls up to endStart on the budget for starting.
func (in *instance) beginStart() {
	b := &in.budget
	b.starting, b.allowed, b.spent, b.since = true, in.module.limits.StartFuel, 0, time.Time{}
}

func (in *instance) endStart() { in.budget.starting = false }

func (in *instance) beginCall() {
	b, limits := &in.budget, &in.module.limits
	if !b.starting {
		b.allowed, b.spent, b.since = min(limits.Fuel, limits.SequenceFuel-in.sequence.fuel), 0, time.Time{}
	}
	b.grant()
}

func (b *budget) grant() {
	b.granted = min(slice, b.allowed-b.spent)
	b.fuel.Set(uint64(b.granted))
}

// settle books what has gone of the fuel that was granted.
func (in *instance) settle() error {
	b, limits := &in.budget, &in.module.limits
	gone := b.granted - int64(b.fuel.Get()) + b.owed
	b.owed = 0
	b.spent += gone
	if !b.starting {
		in.sequence.fuel += gone
	}
	switch {
	case b.spent <= b.allowed:
		return nil
	case b.starting:
		return limits.over("it used up", "start_fuel")
	case b.allowed < limits.Fuel:
		return limits.over("it used up", "sequence_fuel")
	}
	return limits.over("it used up", "fuel")
}

// refuel is what a guest calls when one of its counters is negative.
func (in *instance) refuel() error {
	b, limits := &in.budget, &in.module.limits
	if err := in.settle(); err != nil {
		return err
	}
	if int64(b.stack.Get()) < 0 {
		return limits.over("its calls are nested past", "stack")
	}
	if err := in.context.Err(); err != nil {
		return interruption{err}
	}
	switch {
	case b.since.IsZero():
		b.since = time.Now()
	case b.starting && time.Since(b.since) > limits.StartTimeout:
		return limits.over("it ran past", "start_timeout")
	case !b.starting && time.Since(b.since) > limits.Timeout:
		return limits.over("it ran past", "timeout")
	}
	b.grant()
	return nil
}

// charge takes the fuel for work that the host is about to do for the guest. Reaching the guest's
// counter costs as much as a small import does, so small amounts wait, unless the limit is near.
func (in *instance) charge(fuel int64) error {
	b := &in.budget
	b.owed += fuel
	if b.owed < slice/8 && b.allowed-b.spent > 2*slice {
		return nil
	}
	left := int64(b.fuel.Get()) - b.owed
	b.fuel.Set(uint64(left))
	b.owed = 0
	if left < 0 {
		return in.refuel()
	}
	return nil
}
