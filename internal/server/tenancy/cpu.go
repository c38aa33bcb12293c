package tenancy

import (
	"context"
	"runtime"
	"sync"
	"time"

	"github.com/wasmsample/wasmsample/internal/server/problem"
)

// A tenant may use this much CPU time beyond its share before it has to wait.
const (
	samplingBurst  = 100 * time.Millisecond
	preparingBurst = 2 * time.Second  // the largest body of ordinary text takes nearly that
	compilingBurst = 15 * time.Second // of plugins, which take over a second each in Go
)

// refundPerToken is taken off a tenant's preparing time for each token that it is billed for. That is more than
// parsing and tokenizing ordinary text costs, so only what never reaches the model uses up the share.
const refundPerToken = 5 * time.Microsecond

// longestWaitToBegin is how long a request waits to begin preparing or uploading, before it is refused.
const longestWaitToBegin = 30 * time.Second

// refusedSamplingDebt is the debt for sampling above which a new request is refused, and not just delayed.
const refusedSamplingDebt = 2 * time.Second

// A cpuShare limits a tenant to a fraction of one core. The length of a call is known only afterwards, so
// the call is charged then, and the tenant waits before its next one.
type cpuShare struct {
	burst time.Duration

	mu       sync.Mutex
	fraction float64   // 0 is no limit
	paidAt   time.Time // when the share will have covered all the time used so far
}

func (s *cpuShare) setFraction(fraction float64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if fraction != s.fraction {
		s.fraction = fraction
		s.paidAt = time.Time{}
	}
}

func (s *cpuShare) charge(used time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fraction > 0 {
		now := time.Now()
		// The share went on accruing during the call, so paidAt counts from as early as the call's start.
		owed := max(s.paidAt.Sub(now), -used)
		s.paidAt = now.Add(owed + time.Duration(float64(used)/s.fraction))
	}
}

// refund takes back time that was charged. It never adds to the burst.
func (s *cpuShare) refund(used time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if owed := time.Until(s.paidAt); s.fraction > 0 && owed > 0 {
		s.paidAt = s.paidAt.Add(-time.Duration(min(float64(owed), float64(used)/s.fraction)))
	}
}

// debt is how long the tenant must wait to be within its burst again.
func (s *cpuShare) debt() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fraction == 0 {
		return 0
	}
	return max(0, max(0, time.Until(s.paidAt))-time.Duration(float64(s.burst)/s.fraction))
}

func (s *cpuShare) wait(ctx context.Context) error {
	for debt := s.debt(); debt > 0 && ctx.Err() == nil; debt = s.debt() {
		select {
		case <-time.After(min(debt, callerTTL)): // the quota may be raised meanwhile
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (s *cpuShare) refuseIfUsedUp(activity string) error {
	if debt := s.debt(); debt > refusedSamplingDebt {
		return usedUp(activity, debt)
	}
	return nil
}

// waitOrRefuse calls wait, and refuses the request if that takes longer than longestWaitToBegin.
func waitOrRefuse(ctx context.Context, activity string, wait func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, longestWaitToBegin)
	defer cancel()
	err := wait(limited)
	if err != nil && ctx.Err() == nil {
		return usedUp(activity, longestWaitToBegin)
	}
	return err
}

func usedUp(activity string, retryAfter time.Duration) error {
	return problem.Busy("cpu_quota", retryAfter, "%s has used up this tenant's share of the CPU", activity)
}

// timed runs work, and charges its wall time. It is for work that is mostly done in a child process.
func (s *cpuShare) timed(work func() error) error {
	start := time.Now()
	err := work()
	s.charge(time.Since(start))
	return err
}

// run waits for the share, does work that stays on its goroutine, and charges its CPU time beyond free. Wall time
// would include the time that other tenants had the core.
func (s *cpuShare) run(ctx context.Context, free time.Duration, work func() error) error {
	if err := s.wait(ctx); err != nil {
		return err
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	start := threadCPUTime()
	err := work()
	if used := threadCPUTime() - start - free; used > 0 {
		s.charge(used)
	}
	return err
}
