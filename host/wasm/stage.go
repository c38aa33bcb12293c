package wasm

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/wasmsample/wasmsample/abi"
	"github.com/wasmsample/wasmsample/host"
)

var errStageClosed = errors.New("the stage is closed")

// settings are what all stages from one factory share.
type settings struct {
	module *Module
	params map[string]any
	env    host.Env
}

// A stage is a plugin in one sequence. The host keeps its random stream, and the guest the rest.
type stage struct {
	instance *instance
	random   host.Random
	closed   bool
}

type savedState struct {
	random host.Random
	guest  []byte
}

func (s *settings) newStage(ctx context.Context, seed int64) (host.Stage, error) {
	return s.resume(ctx, host.NewRandom(seed), nil, false)
}

func (s *settings) resume(ctx context.Context, random host.Random, state []byte, isClone bool) (host.Stage, error) {
	if err := s.module.retain(isClone); err != nil {
		return nil, err
	}
	st := &stage{random: random}
	if err := st.restart(ctx, s, state); err != nil {
		return nil, errors.Join(err, s.module.release())
	}
	return st, nil
}

// restart moves the stage to a fresh instance with the given state.
func (s *stage) restart(ctx context.Context, settings *settings, state []byte) error {
	if s.closed {
		return errStageClosed
	}
	in, err := instantiate(ctx, settings, &s.random)
	if err != nil {
		return err
	}
	if err := in.initialize(ctx, state); err != nil {
		return errors.Join(err, in.close())
	}
	if s.instance != nil {
		err = s.instance.close()
	}
	s.instance = in
	return err
}

func (in *instance) initialize(ctx context.Context, state []byte) error {
	if !in.init.exists() {
		return nil
	}
	if err := in.reserve(ctx, &in.state, len(state), math.MaxInt32); err != nil {
		return err
	}
	in.memory.Write(in.state.pointer, state) // reserve checked the bounds, and memory never shrinks
	return in.callForStatus(ctx, in.init, in.state.pointer, uint32(len(state)))
}

func (s *stage) Name() string { return "wasm " + s.instance.module.name }

func (s *stage) Apply(ctx context.Context, c *host.Candidates) error {
	if err := errors.Join(s.instance.fault, c.Err()); err != nil {
		return err
	}
	return s.instance.applyTo(ctx, c)
}

func (s *stage) Accept(ctx context.Context, token host.Token) error {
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
	in.mayDraw = true
	defer func() { in.mayDraw = false }()
	return in.callForStatus(ctx, in.accept, uint32(token), source)
}

// Reset and RestoreState revive a stage that faulted, by replacing its instance.
func (s *stage) Reset(ctx context.Context) (err error) {
	s.random.Reset()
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
	s.random = saved.random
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
	saved.random, saved.guest = s.random, append(saved.guest[:0], state...)
	return saved, nil
}

func (s *stage) Clone(ctx context.Context) (host.Stage, error) {
	state, err := s.guestState(ctx)
	if err != nil {
		return nil, err
	}
	return s.instance.resume(ctx, s.random, state, true)
}

func (s *stage) guestState(ctx context.Context) ([]byte, error) {
	if !s.instance.clone.exists() {
		return nil, s.instance.fault
	}
	return s.instance.callForSpan(ctx, s.instance.clone)
}

func (s *stage) Close() error {
	if s.closed {
		return nil
	}
	s.closed, s.instance.fault = true, errStageClosed
	return errors.Join(s.instance.close(), s.instance.module.release())
}
