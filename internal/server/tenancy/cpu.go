package tenancy

import (
	"context"
	"sync"
	"time"

	"github.com/wasmsample/wasmsample/internal/server/problem"
)

// A tenant may use this much CPU time beyond its share before it has to wait.
const (
	samplingBurst  = 100 * time.Millisecond
	compilingBurst = 15 * time.Second
)

// longestWait is the debt above which a new request is refused, and not just delayed.
const longestWait = 2 * time.Second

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
	if debt := s.debt(); debt > longestWait {
		return problem.Busy("cpu_quota", debt, "%s has used up this tenant's share of the CPU", activity)
	}
	return nil
}

// runCompile runs work and charges its time, unless the share is used up.
func (s *cpuShare) runCompile(work func() error) error {
	if err := s.refuseIfUsedUp("compiling"); err != nil {
		return err
	}
	start := time.Now()
	err := work()
	s.charge(time.Since(start))
	return err
}

// run waits for the share, does some work, and charges whatever time that takes beyond free.
func (s *cpuShare) run(ctx context.Context, free time.Duration, work func() error) error {
	if err := s.wait(ctx); err != nil {
		return err
	}
	start := time.Now()
	err := work()
	if used := time.Since(start) - free; used > 0 {
		s.charge(used)
	}
	return err
}

// A workQueue runs as many functions at once as it has capacity.
type workQueue chan struct{}

func (q workQueue) run(ctx context.Context, work func() error) error {
	select {
	case q <- struct{}{}:
		defer func() { <-q }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
	}
}
