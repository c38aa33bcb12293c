package manifest

import (
	"cmp"
	"context"
	"errors"
	"log/slog"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/host/wasm"
)

// A skippable is a plugin with `on_fault: skip`. After a fault it does nothing until Reset.
type skippable struct {
	plugin plugin
	logger *slog.Logger
	fault  error
	before host.Candidates
}

type plugin interface {
	host.Stage
	host.Primer
	host.Snapshotter
	wasm.Meter
}

// skipping wraps a plugin's factory. A skip is always logged, if need be by the default logger.
func skipping(factory host.Factory, logger *slog.Logger) host.Factory {
	return func(ctx context.Context, seed int64) (host.Stage, error) {
		stage, err := factory(ctx, seed)
		if err != nil {
			return nil, err
		}
		return &skippable{plugin: stage.(plugin), logger: cmp.Or(logger, slog.Default())}, nil
	}
}

// try turns a fault into a skip. Any other error, such as the context's, still ends the sequence.
func (s *skippable) try(ctx context.Context, call func() error) error {
	if s.fault != nil {
		return nil
	}
	err := call()
	if _, isFault := errors.AsType[*wasm.Fault](err); !isFault {
		return err
	}
	s.fault = err
	s.logger.WarnContext(ctx, "a stage is skipped for the rest of the sequence", "stage", s.Name(), "fault", err.Error())
	return nil
}

func (s *skippable) Name() string      { return s.plugin.Name() }
func (s *skippable) Skipped() error    { return s.fault }
func (s *skippable) Close() error      { return s.plugin.Close() }
func (s *skippable) FuelUsed() int64   { return s.plugin.Usage().Fuel }
func (s *skippable) Usage() wasm.Usage { return s.plugin.Usage() }

func (s *skippable) Random() *host.Random {
	if drawer, ok := s.plugin.(host.Drawer); ok {
		return drawer.Random()
	}
	return nil
}

func (s *skippable) RewindDepth() int {
	if rewinder, ok := s.plugin.(host.Rewinder); ok {
		return rewinder.RewindDepth()
	}
	return 0
}

func (s *skippable) TakeBack() int {
	if rewinder, ok := s.plugin.(host.Rewinder); ok {
		return rewinder.TakeBack()
	}
	return 0
}

func (s *skippable) Apply(ctx context.Context, c *host.Candidates) error {
	return s.try(ctx, func() error {
		s.before.CopyFrom(c)
		err := s.plugin.Apply(ctx, c)
		if err != nil {
			c.CopyFrom(&s.before)
		}
		return err
	})
}

func (s *skippable) Accept(ctx context.Context, token host.Token) error {
	return s.try(ctx, func() error { return s.plugin.Accept(ctx, token) })
}

func (s *skippable) Prime(ctx context.Context, prompt []host.Token) error {
	return s.try(ctx, func() error { return s.plugin.Prime(ctx, prompt) })
}

func (s *skippable) Reset(ctx context.Context) error {
	s.fault = nil
	return s.try(ctx, func() error { return s.plugin.Reset(ctx) })
}

func (s *skippable) Clone(ctx context.Context) (host.Stage, error) {
	var stage host.Stage
	err := s.try(ctx, func() (err error) {
		stage, err = s.plugin.Clone(ctx)
		return err
	})
	switch {
	case err != nil:
		return nil, err
	case s.fault != nil:
		return &skippable{plugin: gone{host.Func(s.Name(), nil), s.fault}, logger: s.logger, fault: s.fault}, nil
	}
	return &skippable{plugin: stage.(plugin), logger: s.logger}, nil
}

// gone stands for the plugin in a clone of a skipped stage. It has no instance to come back with.
type gone struct {
	host.Stage
	fault error
}

func (gone) Usage() wasm.Usage                             { return wasm.Usage{} }
func (g gone) Reset(context.Context) error                 { return g.fault }
func (g gone) Prime(context.Context, []host.Token) error   { return g.fault }
func (g gone) SaveState(context.Context, any) (any, error) { return nil, g.fault }
func (g gone) RestoreState(context.Context, any) error     { return g.fault }

// skippedState is what a skipped stage saves.
type skippedState struct{ fault error }

func (s *skippable) SaveState(ctx context.Context, reuse any) (state any, err error) {
	err = s.try(ctx, func() (err error) {
		state, err = s.plugin.SaveState(ctx, reuse)
		return err
	})
	if s.fault != nil {
		return &skippedState{s.fault}, nil
	}
	return state, err
}

// RestoreState does not undo a skip, or a plugin that always faults would be tried for ever.
func (s *skippable) RestoreState(ctx context.Context, state any) error {
	return s.try(ctx, func() error {
		if skipped, ok := state.(*skippedState); ok {
			return skipped.fault
		}
		return s.plugin.RestoreState(ctx, state)
	})
}
