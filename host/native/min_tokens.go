package native

import (
	"context"

	"github.com/wasmsample/wasmsample/host"
)

type minTokensConfig struct {
	_      struct{} `doc:"Bans the end of the text until n tokens have been generated. Put it before any cut."`
	N      int      `param:"n" min:"0" doc:"how many tokens, not counting the prompt"`
	Tokens []any    `param:"tokens" default:"[\"<eos>\"]" doc:"what to ban until then"`

	held []host.Token
}

func (c *minTokensConfig) prepare(env host.Env) (err error) {
	c.held, err = listedTokens("tokens", c.Tokens, env)
	return err
}

func (c *minTokensConfig) newStage(int64) host.Stage { return &minTokens{minTokensConfig: c} }

type minTokens struct {
	*minTokensConfig
	plainState[int] // tokens generated
}

func (*minTokens) Name() string { return "min_tokens" }

func (s *minTokens) Apply(_ context.Context, c *host.Candidates) error {
	if s.state < s.N {
		for _, token := range s.held {
			c.SetLogit(token, banned)
		}
	}
	return c.Err()
}

func (s *minTokens) Accept(context.Context, host.Token) error {
	s.state++
	return nil
}

func (*minTokens) Prime(context.Context, []host.Token) error { return nil }

func (s *minTokens) Reset(context.Context) error {
	s.state = 0
	return nil
}

func (s *minTokens) Clone(context.Context) (host.Stage, error) { return new(*s), nil }
