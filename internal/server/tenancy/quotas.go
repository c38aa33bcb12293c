package tenancy

import (
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/wasmsample/wasmsample/internal/server/problem"
	"github.com/wasmsample/wasmsample/internal/server/queue"
	"github.com/wasmsample/wasmsample/internal/server/store"
)

// An account is what one replica has counted for a tenant.
type account struct {
	name atomic.Pointer[string]
	// loading is for compiling a chain's plugins. It is apart from uploading, so that uploads cannot stop inference.
	sampling, preparing, uploading, loading cpuShare
	// Each kind of slow work runs one at a time, and does not wait for another kind.
	uploadQueue, loadQueue, grammarQueue queue.Queue
	// turns has the one request that is preparing, and builds has the chains that are being built.
	turns  queue.Queue
	builds queue.Keyed[cacheKey]
	// These count the tokens since the process started, and how many of them are in the store.
	usedTokens, savedTokens atomic.Int64
	requestsUnderWay        int // guarded by the service's lock

	mu       sync.Mutex
	requests *rate.Limiter
	faults   map[string][]time.Time // by digest
	labels   []string               // of the uploads that have metrics of their own
}

func newAccount() *account {
	return &account{
		sampling:     cpuShare{burst: samplingBurst},
		preparing:    cpuShare{burst: preparingBurst},
		uploading:    cpuShare{burst: compilingBurst},
		loading:      cpuShare{burst: compilingBurst},
		uploadQueue:  make(queue.Queue, 1),
		loadQueue:    make(queue.Queue, 1),
		grammarQueue: make(queue.Queue, 1),
		turns:        make(queue.Queue, 1),
		requests:     rate.NewLimiter(rate.Inf, 0),
		faults:       map[string][]time.Time{},
	}
}

func (a *account) update(t store.Tenant) {
	a.name.Store(&t.Name)
	a.sampling.setFraction(t.Quotas.CPUShare)
	a.preparing.setFraction(t.Quotas.CPUShare)
	a.uploading.setFraction(t.Quotas.CPUShare)
	a.loading.setFraction(t.Quotas.CPUShare)
}

// Admit counts a request of any kind, and refuses it if the tenant is over its requests per minute.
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
	reservation := a.requests.Reserve()
	if reservation.Delay() > 0 {
		defer reservation.Cancel()
		return problem.Busy("rate_limit_exceeded", reservation.Delay(),
			"this tenant is over its quota of %d requests a minute", perMinute)
	}
	return nil
}

// AdmitInference refuses a tenant that has used up its tokens or its CPU.
func (c *Caller) AdmitInference() error {
	if err := c.CheckTokens(); err != nil {
		return err
	}
	return c.account.sampling.refuseIfUsedUp("sampling")
}

// CheckTokens refuses a tenant that has used up its tokens. Call it again for work that was admitted a while ago.
func (c *Caller) CheckTokens() error {
	quota := c.Tenant.Quotas.TokensPerDay
	if quota > 0 && c.tokensToday+c.account.usedTokens.Load() >= quota {
		const day = 24 * time.Hour
		untilMidnight := time.Until(time.Now().Truncate(day).Add(day))
		return problem.Busy("insufficient_quota", untilMidnight, "this tenant has used its %d tokens for today", quota)
	}
	return nil
}

// CountTokens adds to the tokens that the tenant has used today.
func (c *Caller) CountTokens(count int) {
	c.account.usedTokens.Add(int64(count))
	c.account.preparing.refund(time.Duration(count) * refundPerToken)
}
