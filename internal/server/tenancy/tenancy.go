// Package tenancy is what a server keeps of each tenant between requests: who holds a key, what is
// left of its quotas, and its compiled chains. Each replica reads the store again every
// second, which is how a change on one replica reaches the others.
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

// callerTTL is how long a replica caches what it has read of a key and its tenant.
const callerTTL = time.Second

// Options are the operator's.
type Options struct {
	// Manifests give every chain its model, cache and ceilings. No file, registry or Extism plugin is
	// reached through them.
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
	// ForgetTenant is called once a deleted tenant has no more requests. ForgetName follows, unless a
	// later tenant has the same name.
	ForgetTenant(id string)
	ForgetName(name string)
}

// A Service is safe for concurrent use.
type Service struct {
	*store.Store
	options     Options
	recipes     recipeCache
	uploadQueue workQueue // for all tenants
	stop        func()

	mu       sync.Mutex
	callers  map[string]cachedCaller // by the hash of a key
	accounts map[string]*account     // by a tenant's id
}

type cachedCaller struct {
	Caller
	readAt time.Time
}

// New starts a service. Close does not close the store.
func New(s *store.Store, options Options) *Service {
	service := &Service{
		Store:       s,
		options:     options,
		recipes:     recipeCache{maxBytes: options.CacheBytes, entries: map[recipeKey]*cachedRecipe{}},
		uploadQueue: make(workQueue, 2),
		callers:     map[string]cachedCaller{},
		accounts:    map[string]*account{},
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { service.runUpkeep(ctx) })
	service.stop = func() {
		cancel()
		running.Wait()
	}
	return service
}

// Close saves the counts of tokens, and frees the compiled chains.
func (s *Service) Close() {
	s.stop()
	s.recipes.evictIf(func(recipeKey) bool { return true })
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
		if c, err := s.cachedLookUp(ctx, "", afresh, s.findLocal); err != nil || c.IsLocal() {
			return c, err
		}
	}
	c, err := s.cachedLookUp(ctx, store.Hash(secret), afresh, s.findByKey)
	if _, unknown := errors.AsType[*problem.Problem](err); unknown {
		err = problem.New(http.StatusUnauthorized, "invalid_api_key",
			"the API key is missing or unknown; send one as Authorization: Bearer KEY")
	}
	return c, err
}

func (s *Service) findLocal(ctx context.Context, _ string) (c Caller, err error) {
	if unclaimed, err := s.IsUnclaimed(ctx); !unclaimed {
		return c, err
	}
	c.Actor = "local"
	c.Tenant = store.Tenant{ID: store.LocalID, Name: "(local)"}
	c.Scopes = []string{store.ScopeInference, store.ScopeManage, store.ScopeMetrics}
	return c, nil
}

func (s *Service) findByKey(ctx context.Context, hash string) (Caller, error) {
	key, tenant, err := s.Holder(ctx, hash)
	return Caller{Change: store.Change{Actor: key.ID, Tenant: tenant}, Scopes: key.Scopes}, err
}

func (s *Service) cachedLookUp(
	ctx context.Context, hash string, afresh bool, find func(context.Context, string) (Caller, error),
) (Caller, error) {
	s.mu.Lock()
	callers, start := s.callers, time.Now()
	known := callers[hash]
	s.mu.Unlock()
	if !afresh && time.Since(known.readAt) < callerTTL {
		return known.Caller, nil
	}
	c, err := find(ctx, hash)
	if err == nil && c.Tenant.ID != "" {
		err = s.readTenant(ctx, &c)
	}
	if err == nil {
		s.mu.Lock()
		callers[hash] = cachedCaller{c, start} // in a map that is no longer read, if something has changed since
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
	c.account.update(c.Tenant)
	s.mu.Unlock()
	saved := c.account.savedTokens.Load()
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
	s.callers = map[string]cachedCaller{}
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
