package tenancy

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/host/wasm"
	"github.com/wasmsample/wasmsample/internal/server/problem"
	"github.com/wasmsample/wasmsample/internal/server/store"
	"github.com/wasmsample/wasmsample/manifest"
)

// An upload is quarantined at this many faults within this time.
const faultLimit, faultWindow = 5, 10 * time.Minute

// A Sampler makes the chains of one request.
type Sampler struct {
	service *Service
	caller  *Caller
	parts   []*loaded
	// mayQuarantine is set for a stored chain, until a fault of this request has been counted.
	mayQuarantine atomic.Bool
}

// Manifests are those of one request. Only Chain is required, and it must select the token.
type Manifests struct {
	Grammar, Fields, Chain []byte
	// IsStored is set for a revision. The faults of any other chain quarantine nothing, since anyone who may
	// generate can put a sound plugin where it fails.
	IsStored bool
}

// Sampler joins them.
func (s *Service) Sampler(ctx context.Context, c *Caller, m Manifests) (*Sampler, error) {
	sampler := &Sampler{service: s, caller: c}
	sampler.mayQuarantine.Store(m.IsStored && !c.IsLocal())
	for i, text := range [][]byte{m.Grammar, m.Fields, m.Chain} {
		if text == nil && i < 2 {
			continue
		}
		l, err := s.load(ctx, c, text, m.IsStored && i == 2)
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
		if err := s.quarantine(stage); err != nil && stage.OnFault != "skip" {
			return err
		}
	}
	return nil
}

func (s *Sampler) quarantine(stage manifest.Resolved) error {
	name, isUpload := strings.CutPrefix(labelOf(stage), uploadScheme)
	if !isUpload || !s.caller.quarantined[stage.SHA256] {
		return nil
	}
	return problem.New(http.StatusConflict, "plugin_quarantined",
		"upload:%s kept faulting, and is in quarantine; upload a new version and store a revision with it, or POST /v1/plugins/%[1]s/release", name)
}

// A quarantinedStage does nothing, in place of one that may be skipped.
type quarantinedStage struct {
	host.Stage
	reason error
}

func (s quarantinedStage) Skipped() error { return s.reason }

// Clone keeps the reason, since a rewind replaces the stage by its clone.
func (s quarantinedStage) Clone(context.Context) (host.Stage, error) { return s, nil }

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

// goesFirst lists the stages of a request that go before its chain. The others cut or scale, and wait until just
// before the chain selects, or they would leave its grammar or its watermark nothing to work on.
var goesFirst = []string{"grammar", "logit_bias", "penalties", "dry"}

// NewChain returns one whose stages draw on the tenant's share of the CPU.
func (s *Sampler) NewChain(ctx context.Context, seed int64) (*host.Chain, error) {
	given := s.service.options.Manifests
	chain := host.NewChain(host.Env{Vocab: given.Vocab, CanRewind: given.CanRewind}, seed)
	var stages, late []host.Stage
	var err error
	for _, l := range s.parts {
		var part *host.Chain
		err = s.metered(ctx, nativeAllowance, func() (err error) {
			part, err = l.NewChain(ctx, chain.Seed())
			return err
		})
		if err != nil {
			break
		}
		for _, about := range l.stages {
			stage, _ := part.Remove(0) // it has as many
			if reason := s.quarantine(about); reason != nil {
				_ = stage.Close() // it never ran
				stages = append(stages, quarantinedStage{host.Func(labelOf(about), func(context.Context, *host.Candidates) error { return nil }), reason})
			} else if l != s.last() && !slices.Contains(goesFirst, about.Native) {
				late = append(late, s.watch(stage, about))
			} else {
				stages = append(stages, s.watch(stage, about))
			}
		}
	}
	for _, stage := range slices.Insert(stages, max(0, len(stages)-1), late...) {
		_ = chain.Add(stage) // it refuses only nil, and itself
	}
	if err != nil {
		return nil, errors.Join(err, chain.Close())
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
	service.options.Observer.Fault(c.Tenant.Name, c.account.label(about), cmp.Or(fault.Limit, string(fault.Cause)))
	// A busy neighbour can make a sound plugin run out of time.
	if strings.HasSuffix(fault.Limit, "timeout") || !strings.HasPrefix(about.Wasm, uploadScheme) || !s.mayQuarantine.Swap(false) || !c.account.isTooMany(about.SHA256) {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	err := service.Quarantine(ctx, store.Change{Actor: "server", Tenant: c.Tenant}, about.SHA256)
	service.Changed()
	service.options.Logger.Warn("a plugin kept faulting", "tenant", c.Tenant.Name, "plugin", labelOf(about), "quarantined", err == nil)
}

// label keeps a tenant that uploads under ever new names from growing the metrics without end.
func (a *account) label(stage manifest.Resolved) string {
	const mostLabels = 64
	a.mu.Lock()
	defer a.mu.Unlock()
	switch label := labelOf(stage); {
	case !strings.HasPrefix(label, uploadScheme) || slices.Contains(a.labels, label):
		return label
	case len(a.labels) < mostLabels:
		a.labels = append(a.labels, label)
		return label
	}
	return uploadScheme + "(other)"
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
