package tenancy

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/host/wasm"
	"github.com/wasmsample/wasmsample/manifest"
)

// A watched stage has each of its calls timed and charged, and its fault noted. It passes on each
// optional ability that the decode loop asks for.
type watched struct {
	host.Stage
	sampler *Sampler
	about   manifest.Resolved
	observe func(seconds float64)
	free    time.Duration
	faulted bool
}

func (s *Sampler) watch(stage host.Stage, about manifest.Resolved) *watched {
	w := &watched{Stage: stage, sampler: s, about: about, observe: s.service.options.Observer.Stage(s.caller.Tenant.Name, s.caller.account.label(about))}
	if about.Native != "" {
		w.free = nativeAllowance
	}
	return w
}

// Name gives an upload's as the manifest has it, and not as the module does.
func (w *watched) Name() string {
	if strings.HasPrefix(w.about.Wasm, uploadScheme) {
		return labelOf(w.about)
	}
	return w.Stage.Name()
}

func (w *watched) call(ctx context.Context, call func() error) error {
	err := w.sampler.metered(ctx, w.free, call)
	cause := err
	if skipper, ok := w.Stage.(host.Skipper); ok && err == nil {
		cause = skipper.Skipped()
	}
	if fault, ok := errors.AsType[*wasm.Fault](cause); ok && !w.faulted {
		w.faulted = true
		w.sampler.noteFault(w.about, fault)
	}
	return err
}

func (w *watched) Apply(ctx context.Context, c *host.Candidates) error {
	return w.call(ctx, func() error {
		start := time.Now()
		defer func() { w.observe(time.Since(start).Seconds()) }()
		return w.Stage.Apply(ctx, c)
	})
}

func (w *watched) Accept(ctx context.Context, token host.Token) error {
	return w.call(ctx, func() error { return w.Stage.Accept(ctx, token) })
}

// Prime goes a token at a time, so that a long prompt is not one long call.
func (w *watched) Prime(ctx context.Context, prompt []host.Token) (err error) {
	primer, isPrimer := w.Stage.(host.Primer)
	for i := 0; i < len(prompt) && err == nil; i++ {
		if isPrimer {
			err = w.call(ctx, func() error { return primer.Prime(ctx, prompt[i:i+1]) })
		} else {
			err = w.Accept(ctx, prompt[i])
		}
	}
	return err
}

// Every native stage and every plugin is a [host.Snapshotter].

func (w *watched) SaveState(ctx context.Context, reuse any) (state any, err error) {
	err = w.call(ctx, func() (err error) {
		state, err = w.Stage.(host.Snapshotter).SaveState(ctx, reuse)
		return err
	})
	return state, err
}

func (w *watched) RestoreState(ctx context.Context, state any) error {
	return w.call(ctx, func() error { return w.Stage.(host.Snapshotter).RestoreState(ctx, state) })
}

func (w *watched) Clone(ctx context.Context) (host.Stage, error) {
	stage, err := w.Stage.Clone(ctx)
	if err != nil {
		return nil, err
	}
	return w.sampler.watch(stage, w.about), nil
}

func (w *watched) RewindDepth() int { return ask(w.Stage, host.Rewinder.RewindDepth) }
func (w *watched) TakeBack() int    { return ask(w.Stage, host.Rewinder.TakeBack) }
func (w *watched) FuelUsed() int64  { return ask(w.Stage, host.Fueled.FuelUsed) }
func (w *watched) Skipped() error   { return ask(w.Stage, host.Skipper.Skipped) }

func (w *watched) Random() *host.Random { return ask(w.Stage, host.Drawer.Random) }
func (w *watched) MustEnd() bool        { return ask(w.Stage, host.Ender.MustEnd) }

func ask[Ability, Answer any](stage host.Stage, method func(Ability) Answer) (answer Answer) {
	if able, ok := stage.(Ability); ok {
		return method(able)
	}
	return answer
}

func (w *watched) Close() error {
	if fuel := w.FuelUsed(); fuel > 0 {
		w.sampler.service.options.Observer.Fuel(w.sampler.caller.Tenant.Name, w.sampler.caller.account.label(w.about), fuel)
	}
	return w.Stage.Close()
}
