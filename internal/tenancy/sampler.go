package tenancy

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/host/wasm"
	"github.com/wasmsample/wasmsample/internal/problem"
	"github.com/wasmsample/wasmsample/internal/store"
	"github.com/wasmsample/wasmsample/manifest"
)

// An upload is quarantined at this many faults within this time.
const faultLimit, faultWindow = 5, 10 * time.Minute

// A Sampler makes the chains of one request.
type Sampler struct {
	service *Service
	caller  *Caller
	parts   []*loaded
}

// Sampler joins manifests, of which any but the last may be nil. That one must select the token.
func (s *Service) Sampler(ctx context.Context, c *Caller, texts ...[]byte) (*Sampler, error) {
	sampler := &Sampler{service: s, caller: c}
	for _, text := range texts {
		if text == nil {
			continue
		}
		l, err := s.load(ctx, c, text)
		if err != nil {
			sampler.Close()
			return nil, err
		}
		sampler.parts = append(sampler.parts, l)
	}
	if err := sampler.check(); err != nil {
		sampler.Close()
		return nil, err
	}
	return sampler, nil
}

func (s *Sampler) last() *loaded { return s.parts[len(s.parts)-1] }

func (s *Sampler) check() error {
	if err := s.last().CheckSelects(); err != nil {
		return &problem.Problem{Status: http.StatusBadRequest, Code: "invalid_manifest", Param: "manifest", Message: err.Error()}
	}
	for _, stage := range s.last().stages {
		if strings.HasPrefix(stage.Wasm, uploadScheme) && s.caller.quarantined[stage.SHA256] {
			return problem.New(http.StatusConflict, "plugin_quarantined", "%s kept faulting, and is in quarantine; upload a new version, or POST /v1/plugins/%s/release",
				labelOf(stage), strings.TrimPrefix(labelOf(stage), uploadScheme))
		}
	}
	return nil
}

func labelOf(stage manifest.Resolved) string {
	name, _, _ := strings.Cut(stage.Native+stage.Wasm, "@")
	if stage.Wasm != "" && !strings.Contains(name, ":") {
		return bundledScheme + name
	}
	return name
}

// Seed returns the manifest's, or [host.RandomSeed].
func (s *Sampler) Seed() int64 { return s.last().Seed() }

// Close leaves the chains open.
func (s *Sampler) Close() {
	for _, l := range s.parts {
		s.service.recipes.release(l)
	}
}

// NewChain returns one whose stages draw on the tenant's share of the CPU.
func (s *Sampler) NewChain(ctx context.Context, seed int64) (*host.Chain, error) {
	given := s.service.options.Manifests
	chain := host.NewChain(host.Env{Vocab: given.Vocab, CanRewind: given.CanRewind}, seed)
	for _, l := range s.parts {
		var part *host.Chain
		if err := s.metered(ctx, nativeAllowance, func() (err error) {
			part, err = l.NewChain(ctx, chain.Seed())
			return err
		}); err != nil {
			return nil, errors.Join(err, chain.Close())
		}
		for _, about := range l.stages {
			stage, _ := part.Remove(0) // it has as many
			_ = chain.Add(s.watch(stage, about))
		}
	}
	return chain, nil
}

// nativeAllowance is the time for which a call of the server's own code is free.
const nativeAllowance = time.Millisecond

// Charge counts work of the server's own towards the tenant's share of the CPU, as a native stage's is.
func (s *Sampler) Charge(ctx context.Context, work func()) error {
	return s.metered(ctx, nativeAllowance, func() error {
		work()
		return nil
	})
}

func (s *Sampler) metered(ctx context.Context, free time.Duration, call func() error) error {
	allowance := &s.caller.account.sampling
	if err := allowance.wait(ctx); err != nil {
		return err
	}
	start := time.Now()
	err := call()
	if used := time.Since(start) - free; used > 0 {
		allowance.charge(used)
	}
	return err
}

func (s *Sampler) noteFault(about manifest.Resolved, fault *wasm.Fault) {
	c, service := s.caller, s.service
	service.options.Observer.Fault(c.Tenant.Name, labelOf(about), cmp.Or(fault.Limit, string(fault.Cause)))
	// A busy neighbour can make a sound plugin run out of time.
	if strings.HasSuffix(fault.Limit, "timeout") || !strings.HasPrefix(about.Wasm, uploadScheme) || c.IsLocal() || !c.account.isTooMany(about.SHA256) {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	err := service.Quarantine(ctx, store.Change{Actor: "server", Tenant: c.Tenant}, about.SHA256)
	service.Changed()
	service.options.Logger.Warn("a plugin kept faulting", "tenant", c.Tenant.Name, "plugin", labelOf(about), "quarantined", err == nil)
}

// isTooMany counts a fault.
func (a *account) isTooMany(digest string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.faults[digest] = append(slices.DeleteFunc(a.faults[digest], func(t time.Time) bool { return time.Since(t) > faultWindow }), time.Now())
	if len(a.faults[digest]) < faultLimit {
		return false
	}
	delete(a.faults, digest)
	return true
}
