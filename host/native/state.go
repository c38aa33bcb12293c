package native

import (
	"context"
	"fmt"

	"github.com/wasmsample/wasmsample/host"
)

// A formula is a stage that keeps nothing from one token to the next.
type formula interface {
	apply(c *host.Candidates) error
}

// stateless adapts a formula to host.Stage. All sequences share the one formula.
type stateless struct {
	name string
	formula
	memoryless
}

func (s stateless) Name() string { return s.name }

func (s stateless) Apply(_ context.Context, c *host.Candidates) error {
	if err := s.apply(c); err != nil {
		return err
	}
	return c.Err()
}

func (s stateless) Clone(context.Context) (host.Stage, error) { return s, nil }

// memoryless is embedded by stages that keep nothing from one token to the next but scratch space.
type memoryless struct{ passive }

func (memoryless) Reset(context.Context) error                 { return nil }
func (memoryless) SaveState(context.Context, any) (any, error) { return nil, nil }
func (memoryless) RestoreState(context.Context, any) error     { return nil }

// passive is embedded by stages that ignore accepted tokens and hold nothing to release.
type passive struct{}

func (passive) Accept(context.Context, host.Token) error { return nil }
func (passive) Close() error                             { return nil }

// plainState is embedded by stages whose whole state can be copied by assignment.
type plainState[T any] struct {
	passive
	state T
}

func (s *plainState[T]) SaveState(_ context.Context, reuse any) (any, error) {
	saved := reuseOrNew[T](reuse)
	*saved = s.state
	return saved, nil
}

func (s *plainState[T]) RestoreState(_ context.Context, state any) error {
	saved, err := savedAs[T](state)
	if err != nil {
		return err
	}
	s.state = *saved
	return nil
}

func reuseOrNew[T any](reuse any) *T {
	if saved, ok := reuse.(*T); ok {
		return saved
	}
	return new(T)
}

func savedAs[T any](state any) (*T, error) {
	if saved, ok := state.(*T); ok {
		return saved, nil
	}
	return nil, fmt.Errorf("a %T is not this stage's state", state)
}
