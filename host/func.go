package host

import "context"

// Func returns a stage that remembers nothing from one token to the next. Its clones share apply.
func Func(name string, apply func(ctx context.Context, c *Candidates) error) Stage {
	return &funcStage{name, apply}
}

type funcStage struct {
	name  string
	apply func(context.Context, *Candidates) error
}

func (s *funcStage) Name() string                                   { return s.name }
func (s *funcStage) Apply(ctx context.Context, c *Candidates) error { return s.apply(ctx, c) }
func (s *funcStage) Clone(context.Context) (Stage, error)           { return s, nil }
func (*funcStage) Accept(context.Context, Token) error              { return nil }
func (*funcStage) Reset(context.Context) error                      { return nil }
func (*funcStage) SaveState(context.Context, any) (any, error)      { return nil, nil }
func (*funcStage) RestoreState(context.Context, any) error          { return nil }
func (*funcStage) Close() error                                     { return nil }
