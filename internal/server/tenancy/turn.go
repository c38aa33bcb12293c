package tenancy

import (
	"context"
	"runtime"
	"time"

	"github.com/wasmsample/wasmsample/internal/preempt"
	"github.com/wasmsample/wasmsample/internal/server/memory"
)

const (
	// freePreparingTime is how long each call of Prepare runs before it is charged for. The quota of requests
	// bounds the total.
	freePreparingTime = time.Millisecond
	// turnLength is how long a request prepares before the tenant's next one may.
	turnLength = 5 * time.Millisecond
)

// Prepare runs work that comes between reading a request's body and queueing it for the model, and charges the CPU
// time to the tenant. A tenant's requests take turns, and none has a turn while the tenant is over its share. A turn
// ends when work calls [preempt.Check], so work must stay on its goroutine. It must not call Prepare.
func (c *Caller) Prepare(ctx context.Context, work func(ctx context.Context) error) error {
	ctx = preempt.WithMemory(ctx, func(bytes int64) error { return c.Memory.Use(memory.Parsing, bytes) })
	if c.Tenant.Quotas.CPUShare == 0 {
		return work(ctx)
	}
	t := &turn{caller: c, free: freePreparingTime}
	if err := waitOrRefuse(ctx, "preparing requests", t.take); err != nil {
		return err
	}
	defer t.release()
	return work(preempt.With(context.WithValue(ctx, turnKey{}, t), func() error { return t.passIfOver(ctx) }))
}

// A turn is one request's claim to prepare. Work that no share limits has a nil turn.
type turn struct {
	caller *Caller
	free   time.Duration // what is left of freePreparingTime

	isHeld bool
	// These are the wall clock and the thread's CPU clock when the turn was taken. The CPU clock is charged, since
	// it leaves out the time that other tenants had the core. The wall clock is quicker to read.
	takenAt    time.Time
	cpuAtStart time.Duration
}

type turnKey struct{}

func turnOf(ctx context.Context) *turn {
	t, _ := ctx.Value(turnKey{}).(*turn)
	return t
}

// take waits for the tenant's earlier requests, and then for its share.
func (t *turn) take(ctx context.Context) error {
	if t == nil {
		return nil
	}
	if err := t.caller.account.turns.Enter(ctx); err != nil {
		return err
	}
	if err := t.caller.account.preparing.wait(ctx); err != nil {
		t.caller.account.turns.Leave()
		return err
	}
	runtime.LockOSThread()
	t.isHeld = true
	t.takenAt = time.Now()
	t.cpuAtStart = threadCPUTime()
	return nil
}

// release charges the turn and ends it, if it is held.
func (t *turn) release() {
	if t == nil || !t.isHeld {
		return
	}
	used := threadCPUTime() - t.cpuAtStart
	runtime.UnlockOSThread()
	t.isHeld = false
	t.caller.PreparingTime += used
	t.caller.account.preparing.charge(max(0, used-t.free))
	t.free = max(0, t.free-used)
	t.caller.account.turns.Leave()
}

func (t *turn) passIfOver(ctx context.Context) error {
	if !t.isHeld || time.Since(t.takenAt) < turnLength {
		return nil
	}
	t.release()
	return t.take(ctx)
}

// releaseToWait gives up the request's turn, so that it holds up no other while it waits in a queue. It returns a
// function for the queue to run, which takes a turn again and calls work.
func releaseToWait(ctx context.Context, work func() error) func() error {
	t := turnOf(ctx)
	t.release()
	return func() error {
		if err := t.take(ctx); err != nil {
			return err
		}
		return work()
	}
}
