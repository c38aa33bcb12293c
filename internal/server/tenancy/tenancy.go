// Package tenancy is what a server keeps of each tenant between requests: who holds a key, what is
// left of its quotas, and its compiled chains. The store has the truth, and this reads it again
// every second, which is how a change on one replica reaches the others.
package tenancy

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/wasmsample/wasmsample/internal/server/problem"
	"github.com/wasmsample/wasmsample/internal/server/store"
	"github.com/wasmsample/wasmsample/manifest"
)

// freshFor is how long something that was read from the store is believed.
const freshFor = time.Second

// Options are the operator's.
type Options struct {
	// Manifests are the surroundings of every chain. No file, registry or Extism plugin is reached through them.
	Manifests manifest.Options
	// CacheBytes bounds the estimated size of the chains that stay compiled.
	CacheBytes int64
	// Keyless lets a request with no key in, until the first key is made.
	Keyless bool
	// AuditRetention is how long an event stays in the audit trail. 0 is for ever.
	AuditRetention time.Duration
	Observer       Observer
	Logger         *slog.Logger
}

// An Observer is told of stages' work, by the names of a tenant and a stage.
type Observer interface {
	// Stage returns what to call with the seconds of each Apply.
	Stage(tenant, stage string) func(seconds float64)
	Fuel(tenant, stage string, fuel int64)
	Fault(tenant, stage, cause string)
	// ForgetTenant is called once a deleted tenant has no more requests, and ForgetName then unless a later one has its name.
	ForgetTenant(id string)
	ForgetName(name string)
}

// A Service is safe for concurrent use.
type Service struct {
	*store.Store
	options   Options
	recipes   recipes
	compiling chan struct{} // has room for as many compiles as may run at once
	stop      func()

	mu       sync.Mutex
	callers  map[string]remembered // by the hash of a key
	accounts map[string]*account   // by a tenant's id
}

type remembered struct {
	Caller
	at time.Time
}

// New starts a service. Close does not close the store.
func New(s *store.Store, options Options) *Service {
	service := &Service{
		Store: s, options: options, recipes: recipes{limit: options.CacheBytes, entries: map[recipeKey]*loaded{}},
		compiling: make(chan struct{}, 2), callers: map[string]remembered{}, accounts: map[string]*account{},
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { service.keepUp(ctx) })
	service.stop = func() {
		cancel()
		running.Wait()
	}
	return service
}

// Close saves the counts of tokens, and frees the compiled chains.
func (s *Service) Close() {
	s.stop()
	s.recipes.shrink(0)
}

// A Caller is the holder of a key. An operator has no tenant.
type Caller struct {
	store.Change
	Scopes []string

	account     *account
	tokensToday int64             // as the store had it, less what this replica had saved by then
	uploads     map[string]string // the latest digest of each name
	quarantined map[string]bool
}

// IsLocal reports whether the caller came without a key.
func (c *Caller) IsLocal() bool { return c.Tenant.ID == store.LocalID }

// Authenticate takes a key's secret, which may be empty. A request that changes something should ask
// afresh, so that it builds on one that another replica has just acknowledged. Call [Service.Dismiss]
// when the request has ended.
func (s *Service) Authenticate(ctx context.Context, secret string, afresh bool) (Caller, error) {
	c, err := s.identify(ctx, secret, afresh)
	if err != nil {
		return Caller{}, err
	}
	if c.account != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		c.account = cmp.Or(s.accounts[c.Tenant.ID], c.account) // it may just have been forgotten
		s.accounts[c.Tenant.ID] = c.account
		c.account.requestsUnderWay++
	}
	return c, nil
}

// Dismiss ends a request, whether or not it was authenticated.
func (s *Service) Dismiss(c *Caller) {
	if c.account != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		c.account.requestsUnderWay--
	}
}

func (s *Service) identify(ctx context.Context, secret string, afresh bool) (Caller, error) {
	// A client library insists on some key, so without tenants any will do.
	if s.options.Keyless {
		if c, err := s.remember(ctx, "", afresh, s.local); err != nil || c.IsLocal() {
			return c, err
		}
	}
	c, err := s.remember(ctx, store.Hash(secret), afresh, s.holder)
	if _, unknown := errors.AsType[*problem.Problem](err); unknown {
		err = problem.New(http.StatusUnauthorized, "invalid_api_key", "the API key is missing or unknown; send one as Authorization: Bearer KEY")
	}
	return c, err
}

func (s *Service) local(ctx context.Context, _ string) (c Caller, err error) {
	if unclaimed, err := s.IsUnclaimed(ctx); !unclaimed {
		return c, err
	}
	c.Actor, c.Tenant = "local", store.Tenant{ID: store.LocalID, Name: "(local)"}
	c.Scopes = []string{store.ScopeInference, store.ScopeManage, store.ScopeMetrics}
	return c, nil
}

func (s *Service) holder(ctx context.Context, hash string) (c Caller, err error) {
	key, tenant, err := s.Holder(ctx, hash)
	c.Actor, c.Tenant, c.Scopes = key.ID, tenant, key.Scopes
	return c, err
}

func (s *Service) remember(ctx context.Context, hash string, afresh bool, find func(context.Context, string) (Caller, error)) (Caller, error) {
	s.mu.Lock()
	callers, start := s.callers, time.Now()
	known := callers[hash]
	s.mu.Unlock()
	if !afresh && time.Since(known.at) < freshFor {
		return known.Caller, nil
	}
	c, err := find(ctx, hash)
	if err == nil && c.Tenant.ID != "" {
		err = s.readTenant(ctx, &c)
	}
	if err == nil {
		s.mu.Lock()
		callers[hash] = remembered{c, start} // in a map that is no longer read, if something has changed since
		s.mu.Unlock()
	}
	return c, err
}

func (s *Service) readTenant(ctx context.Context, c *Caller) (err error) {
	s.mu.Lock()
	if s.accounts[c.Tenant.ID] == nil {
		s.accounts[c.Tenant.ID] = newAccount()
	}
	c.account = s.accounts[c.Tenant.ID]
	c.account.follow(c.Tenant)
	s.mu.Unlock()
	saved := c.account.saved.Load()
	c.tokensToday, err = s.TokensToday(ctx, c.Tenant.ID)
	if err == nil {
		c.tokensToday -= saved
		c.uploads, c.quarantined, err = s.Latest(ctx, c.Tenant.ID)
	}
	return err
}

// Changed makes a change to the store take effect here at once.
func (s *Service) Changed() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.callers = map[string]remembered{}
}

// NameOf returns that of a tenant which has made a request, or "" once it is forgotten.
func (s *Service) NameOf(id string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if a := s.accounts[id]; a != nil {
		return *a.name.Load()
	}
	return ""
}
