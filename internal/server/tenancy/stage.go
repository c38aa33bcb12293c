package tenancy

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/host/wasm"
	"github.com/wasmsample/wasmsample/manifest"
)

// A meteredStage has each of its calls timed and charged, and its fault noted. It passes on each
// optional ability that the decode loop asks for.
type meteredStage struct {
	host.Stage
	sampler  *Sampler
	resolved manifest.Resolved
	observe  func(seconds float64)
	free     time.Duration
	faulted  bool
}

func (s *Sampler) meter(stage host.Stage, resolved manifest.Resolved) *meteredStage {
	observe := s.service.options.Observer.Stage(s.caller.Tenant.Name, s.caller.account.metricLabel(resolved))
	m := &meteredStage{Stage: stage, sampler: s, resolved: resolved, observe: observe}
	if resolved.Native != "" {
		m.free = freeNativeTime
	}
	return m
}

// Name gives an upload's as the manifest has it, and not as the module does.
func (m *meteredStage) Name() string {
	if reference := parseReference(m.resolved.Wasm); reference.isUpload() {
		return reference.label()
	}
	return m.Stage.Name()
}

func (m *meteredStage) call(ctx context.Context, call func() error) error {
	err := m.sampler.metered(ctx, m.free, call)
	cause := err
	if skipper, ok := m.Stage.(host.Skipper); ok && err == nil {
		cause = skipper.Skipped()
	}
	if fault, ok := errors.AsType[*wasm.Fault](cause); ok && !m.faulted {
		m.faulted = true
		m.sampler.noteFault(m.resolved, fault)
	}
	return err
}

func (m *meteredStage) Apply(ctx context.Context, c *host.Candidates) error {
	return m.call(ctx, func() error {
		start := time.Now()
		defer func() { m.observe(time.Since(start).Seconds()) }()
		return m.Stage.Apply(ctx, c)
	})
}

func (m *meteredStage) Accept(ctx context.Context, token host.Token) error {
	return m.call(ctx, func() error { return m.Stage.Accept(ctx, token) })
}

// Prime goes a token at a time, so that a long prompt is not one long call.
func (m *meteredStage) Prime(ctx context.Context, prompt []host.Token) (err error) {
	primer, isPrimer := m.Stage.(host.Primer)
	for i := 0; i < len(prompt) && err == nil; i++ {
		if isPrimer {
			err = m.call(ctx, func() error { return primer.Prime(ctx, prompt[i:i+1]) })
		} else {
			err = m.Accept(ctx, prompt[i])
		}
	}
	return err
}

// Every native stage and every plugin is a [host.Snapshotter].

func (m *meteredStage) SaveState(ctx context.Context, reuse any) (state any, err error) {
	err = m.call(ctx, func() (err error) {
		state, err = m.Stage.(host.Snapshotter).SaveState(ctx, reuse)
		return err
	})
	return state, err
}

func (m *meteredStage) RestoreState(ctx context.Context, state any) error {
	return m.call(ctx, func() error { return m.Stage.(host.Snapshotter).RestoreState(ctx, state) })
}

func (m *meteredStage) Clone(ctx context.Context) (host.Stage, error) {
	stage, err := m.Stage.Clone(ctx)
	if err != nil {
		return nil, err
	}
	return m.sampler.meter(stage, m.resolved), nil
}

func (m *meteredStage) RewindDepth() int { return callIfAble(m.Stage, host.Rewinder.RewindDepth) }
func (m *meteredStage) TakeBack() int    { return callIfAble(m.Stage, host.Rewinder.TakeBack) }
func (m *meteredStage) FuelUsed() int64  { return callIfAble(m.Stage, host.Fueled.FuelUsed) }
func (m *meteredStage) Skipped() error   { return callIfAble(m.Stage, host.Skipper.Skipped) }

func (m *meteredStage) Random() *host.Random { return callIfAble(m.Stage, host.Drawer.Random) }
func (m *meteredStage) MustEnd() bool        { return callIfAble(m.Stage, host.Ender.MustEnd) }

func callIfAble[Ability, Answer any](stage host.Stage, method func(Ability) Answer) (answer Answer) {
	if able, ok := stage.(Ability); ok {
		return method(able)
	}
	return answer
}

func (m *meteredStage) Close() error {
	if fuel := m.FuelUsed(); fuel > 0 {
		c := m.sampler.caller
		m.sampler.service.options.Observer.Fuel(c.Tenant.Name, c.account.metricLabel(m.resolved), fuel)
	}
	return m.Stage.Close()
}

func labelOf(stage manifest.Resolved) string {
	return cmp.Or(stage.Native, parseReference(stage.Wasm).label())
}

// metricLabel keeps a tenant that uploads under ever new names from growing the metrics without end.
func (a *account) metricLabel(stage manifest.Resolved) string {
	const maxLabels = 64
	label := labelOf(stage)
	if !parseReference(stage.Wasm).isUpload() {
		return label
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case slices.Contains(a.labels, label):
		return label
	case len(a.labels) < maxLabels:
		a.labels = append(a.labels, label)
		return label
	}
	return uploadScheme + "(other)"
}
