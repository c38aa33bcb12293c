package tenancy

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/wasmsample/wasmsample/internal/server/problem"
	"github.com/wasmsample/wasmsample/internal/server/store"
)

// A tenant may run this far ahead of its share of the CPU: in sampling, and in compiling.
const samplingBurst, compilingBurst = 100 * time.Millisecond, 15 * time.Second

// longestWait is the debt above which a new request is refused, and not just delayed.
const longestWait = 2 * time.Second

// An account is what one replica has counted for a tenant.
type account struct {
	name     atomic.Pointer[string]
	requests *rate.Limiter
	sampling allowance
	// Loading has its own, so that uploads cannot stop a tenant's inference.
	uploading, loading allowance
	compileTurn        chan struct{}
	used, saved        atomic.Int64 // tokens, since the process started
	requestsUnderWay   int          // under the service's lock

	mu     sync.Mutex
	faults map[string][]time.Time // by digest
	labels []string
}

func newAccount() *account {
	return &account{
		requests: rate.NewLimiter(rate.Inf, 0), sampling: allowance{burst: samplingBurst},
		uploading: allowance{burst: compilingBurst}, loading: allowance{burst: compilingBurst},
		compileTurn: make(chan struct{}, 1), faults: map[string][]time.Time{},
	}
}

func (a *account) follow(t store.Tenant) {
	a.name.Store(&t.Name)
	a.sampling.setShare(t.Quotas.CPUShare)
	a.uploading.setShare(t.Quotas.CPUShare)
	a.loading.setShare(t.Quotas.CPUShare)
}

// An allowance is a share of one core. The length of a call is known only afterwards, so it is paid
// for then, by a wait before the next.
type allowance struct {
	burst time.Duration

	mu    sync.Mutex
	share float64
	paid  time.Time // when all that was used will have been earned
}

func (a *allowance) setShare(share float64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if share != a.share {
		a.share, a.paid = share, time.Time{}
	}
}

func (a *allowance) charge(used time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if now := time.Now(); a.share > 0 {
		a.paid = now.Add(max(a.paid.Sub(now), -used) + time.Duration(float64(used)/a.share))
	}
}

func (a *allowance) debt() time.Duration {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.share == 0 {
		return 0
	}
	return max(0, max(0, time.Until(a.paid))-time.Duration(float64(a.burst)/a.share))
}

func (a *allowance) wait(ctx context.Context) error {
	for debt := a.debt(); debt > 0 && ctx.Err() == nil; debt = a.debt() {
		select {
		case <-time.After(min(debt, freshFor)):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (a *allowance) refuseIfSpent(what string) error {
	if debt := a.debt(); debt > longestWait {
		return problem.Busy("cpu_quota", debt, "%s has used up this tenant's share of the CPU", what)
	}
	return nil
}

// Admit counts a request of any kind towards the rate.
func (c *Caller) Admit() error {
	perMinute := c.Tenant.Quotas.RequestsPerMinute
	if c.account == nil || perMinute == 0 {
		return nil
	}
	a := c.account
	a.mu.Lock()
	defer a.mu.Unlock()
	if limit := rate.Limit(float64(perMinute) / 60); a.requests.Limit() != limit {
		a.requests = rate.NewLimiter(limit, int(min(perMinute, 1<<30)))
	}
	if reservation := a.requests.Reserve(); reservation.Delay() > 0 {
		defer reservation.Cancel()
		return problem.Busy("rate_limit_exceeded", reservation.Delay(), "this tenant is over its quota of %d requests a minute", perMinute)
	}
	return nil
}

// AdmitInference refuses a tenant that has used up its tokens or its CPU.
func (c *Caller) AdmitInference() error {
	return cmp.Or(c.CheckTokens(), c.account.sampling.refuseIfSpent("sampling"))
}

// CheckTokens is for work that was admitted a while ago.
func (c *Caller) CheckTokens() error {
	if quota := c.Tenant.Quotas.TokensPerDay; quota > 0 && c.tokensToday+c.account.used.Load() >= quota {
		const day = 24 * time.Hour
		return problem.Busy("insufficient_quota", time.Until(time.Now().Truncate(day).Add(day)), "this tenant has used its %d tokens for today", quota)
	}
	return nil
}

// CountTokens adds to today's.
func (c *Caller) CountTokens(count int) { c.account.used.Add(int64(count)) }

func (s *Service) saveTokens() {
	counts, accounts := map[string]int64{}, map[string]*account{}
	s.mu.Lock()
	for id, a := range s.accounts {
		if count := a.used.Load() - a.saved.Load(); count > 0 {
			counts[id], accounts[id] = count, a
		}
	}
	s.mu.Unlock()
	if len(counts) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	if err := s.AddTokens(ctx, counts); err != nil {
		s.options.Logger.Warn("the counts of tokens are not saved yet", "error", err.Error())
		return
	}
	for id, count := range counts {
		accounts[id].saved.Add(count)
	}
}
