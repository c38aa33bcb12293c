package wasm

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/wasmsample/wasmsample/abi"
	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/params"
)

var errStageClosed = errors.New("the stage is closed")

// settings are what all stages from one factory share.
type settings struct {
	module  *Module
	params  map[string]any
	secrets params.Secrets
	env     host.Env
	stock   *stock // nil if no instance is started ahead
}

// A stage is a plugin in one sequence.
type stage struct {
	instance *instance
	sequence
	closed bool
}

// A sequence is what the host keeps of a stage's state. The guest keeps the rest.
type sequence struct {
	random       host.Random
	fuel, logged int64 // used so far
	stateSize    int64 // when it was last saved
	rewinding
}

type savedState struct {
	random    host.Random
	generated int64
	guest     []byte
}

func (s *settings) newStage(ctx context.Context, seed int64) (host.Stage, error) {
	if err := s.module.hold(); err != nil {
		return nil, err
	}
	st := &stage{sequence: sequence{random: host.Stream{Seed: seed, Name: s.module.name}.Start()}}
	if err := errors.Join(st.restart(ctx, s, nil), s.module.release()); err != nil {
		return nil, err
	}
	return st, nil
}

// restart moves the stage to a fresh instance, with the given state.
func (s *stage) restart(ctx context.Context, settings *settings, state []byte) (err error) {
	if s.closed {
		return errStageClosed
	}
	in := warm.take(settings.stock)
	if in == nil {
		in, err = settings.start(ctx)
		if err != nil {
			return err
		}
		warm.missed(settings.stock, in.startTime)
	}
	in.sequence = &s.sequence
	in.logHeldLines(ctx)
	if len(state) > 0 {
		in.beginStart()
		if err := in.initialize(ctx, state); err != nil {
			return errors.Join(err, in.close())
		}
	}
	in.endStart()
	if s.instance != nil {
		err = s.instance.close()
	}
	s.instance = in
	return err
}

func (s *stage) Name() string { return "wasm " + s.instance.module.name }

func (s *stage) Random() *host.Random { return &s.random }

func (s *stage) Apply(ctx context.Context, c *host.Candidates) error {
	if err := cmp.Or(s.instance.fault, c.Err()); err != nil {
		return err
	}
	if s.asked > 0 {
		return errNotRewound
	}
	return s.instance.applyTo(ctx, c)
}

func (s *stage) FuelUsed() int64 { return s.fuel }

func (s *stage) Usage() Usage {
	return Usage{Fuel: s.fuel, Memory: int64(len(s.instance.memory.bytes)), State: s.stateSize}
}

func (s *stage) Accept(ctx context.Context, token host.Token) error {
	if s.asked > 0 {
		return errNotRewound
	}
	s.generated++
	s.longest = max(s.longest, s.generated)
	return s.accept(ctx, token, abi.SourceGenerated)
}

func (s *stage) Prime(ctx context.Context, prompt []host.Token) error {
	for _, token := range prompt {
		if err := s.accept(ctx, token, abi.SourcePrompt); err != nil {
			return err
		}
	}
	return s.instance.fault
}

func (s *stage) accept(ctx context.Context, token host.Token, source uint32) error {
	in := s.instance
	if !in.accept.exists() {
		return in.fault
	}
	in.mayDraw, in.mayRewind = true, source == abi.SourceGenerated
	err := in.callForStatus(ctx, in.accept, uint32(token), source)
	in.mayDraw, in.mayRewind = false, false
	if err != nil {
		s.asked = 0
	}
	return err
}

// Reset and RestoreState revive a stage that faulted, by replacing its instance.
func (s *stage) Reset(ctx context.Context) (err error) {
	s.random.Reset()
	s.fuel, s.logged, s.rewinding = 0, 0, rewinding{}
	switch in := s.instance; {
	case in.fault != nil:
		err = s.restart(ctx, in.settings, nil)
	case in.reset.exists():
		_, err = in.call(ctx, in.reset)
	}
	return err
}

func (s *stage) RestoreState(ctx context.Context, state any) error {
	saved, ok := state.(*savedState)
	if !ok {
		return fmt.Errorf("a %T is not this stage's state", state)
	}
	s.random, s.generated, s.asked = saved.random, saved.generated, 0
	switch in := s.instance; {
	case in.fault != nil:
		return s.restart(ctx, in.settings, saved.guest)
	case in.clone.exists():
		return in.initialize(ctx, saved.guest)
	}
	return nil
}

func (s *stage) SaveState(ctx context.Context, reuse any) (any, error) {
	state, err := s.guestState(ctx)
	if err != nil {
		return nil, err
	}
	saved, ok := reuse.(*savedState)
	if !ok {
		saved = new(savedState)
	}
	saved.random, saved.generated, saved.guest = s.random, s.generated, append(saved.guest[:0], state...)
	return saved, nil
}

func (s *stage) Clone(ctx context.Context) (host.Stage, error) {
	state, err := s.guestState(ctx)
	if err != nil {
		return nil, err
	}
	clone := &stage{sequence: s.sequence}
	if err := clone.restart(ctx, s.instance.settings, state); err != nil {
		return nil, err
	}
	return clone, nil
}

// guestState returns bytes that are good until the next call.
func (s *stage) guestState(ctx context.Context) ([]byte, error) {
	in := s.instance
	if !in.clone.exists() {
		return nil, in.fault
	}
	state, err := in.callForSpan(ctx, in.clone)
	s.stateSize = int64(len(state))
	if limits := &in.module.limits; s.stateSize > limits.State {
		return nil, in.fail(in.clone.name, OverLimit, limits.over(fmt.Sprintf("its state of %d bytes is over", len(state)), "state"))
	}
	return state, err
}

func (s *stage) Close() error {
	if s.closed {
		return nil
	}
	s.closed, s.instance.fault = true, errStageClosed
	return s.instance.close()
}
