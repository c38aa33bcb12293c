package engine

import (
	"context"

	"github.com/wasmsample/wasmsample/llama"
)

// NewSession returns an empty sequence that has a llama.cpp context to itself, as each of its forks does.
func NewSession(model *llama.Model, options llama.SessionOptions) (Sequence, error) {
	s, err := model.NewSession(options)
	if err != nil {
		return nil, err
	}
	return session{s}, nil
}

// A session gives [llama.Session.Fork] the result type that a Sequence needs.
type session struct{ *llama.Session }

func (s session) Fork(ctx context.Context) (Sequence, error) {
	fork, err := s.Session.Fork(ctx)
	if err != nil {
		return nil, err
	}
	return session{fork}, nil
}
