package native

import (
	"context"
	"fmt"
	"slices"

	"github.com/wasmsample/wasmsample/host"
)

func init() {
	register[penaltiesConfig](Description{
		Name:    "penalties",
		Summary: "Lowers the logits of tokens that appeared recently.",
		Traits:  host.Traits{Biases: true, NeedsText: true},
		Order:   60,
		Settings: []Setting{
			{Field: "ignore_eos", Param: "ignore_eos", Off: offIfFalse(), Bans: true},
			{Field: "repeat_penalty", Param: "repeat", Off: offAt(1)},
			{Field: "frequency_penalty", Param: "frequency", Off: offAt(0)},
			{Field: "presence_penalty", Param: "presence", Off: offAt(0)},
			{Field: "repeat_last_n", Param: "last_n"},
		},
	})
}

type penaltiesConfig struct {
	LastN           int     `param:"last_n" default:"64" min:"-1" doc:"how many recent tokens count; -1 is all, 0 is none"`
	Repeat          float32 `param:"repeat" enough:"" default:"1" above:"0" example:"1.1" doc:"divides a seen token's logit, or multiplies it if the logit is not positive"`
	Frequency       float32 `param:"frequency" enough:"" default:"0" doc:"subtracted from a token's logit for each time that it was seen"`
	Presence        float32 `param:"presence" enough:"" default:"0" doc:"subtracted once from a seen token's logit"`
	IncludePrompt   bool    `param:"include_prompt" default:"true" doc:"whether prompt tokens count"`
	PenalizeNewline bool    `param:"penalize_newline" default:"true" doc:"whether the newline token is penalised"`
	IgnoreEOS       bool    `param:"ignore_eos" enough:"" default:"false" doc:"ban the tokens that end generation, unless a grammar allows no other"`

	newlines, endings []host.Token
}

func (c *penaltiesConfig) prepare(env host.Env) error {
	switch {
	case c.PenalizeNewline && !c.IgnoreEOS:
		return nil
	case env.Vocab == nil && c.IgnoreEOS:
		return fmt.Errorf(`parameter "ignore_eos" %w`, host.ErrNoVocab)
	case env.Vocab == nil:
		return fmt.Errorf(`parameter "penalize_newline" %w`, host.ErrNoVocab)
	}
	for token := range host.Token(env.Vocab.Size()) {
		if c.IgnoreEOS && env.Vocab.Flags(token)&host.EndsGeneration != 0 {
			c.endings = append(c.endings, token)
		}
		if !c.PenalizeNewline && env.Vocab.Piece(token) == "\n" {
			c.newlines = append(c.newlines, token)
		}
	}
	return nil
}

func (c *penaltiesConfig) newStage(int64) host.Stage {
	return &penalties{penaltiesConfig: c, seen: newWindow(c.LastN)}
}

type penalties struct {
	*penaltiesConfig
	seen window
}

func (*penalties) Name() string { return "penalties" }

func (s *penalties) Apply(_ context.Context, c *host.Candidates) error {
	banEndings(c, s.endings)
	if s.Repeat == 1 && s.Frequency == 0 && s.Presence == 0 {
		return c.Err()
	}
	for i, token := range s.seen.distinct {
		if slices.Contains(s.newlines, token) {
			continue
		}
		logit := c.Logit(token)
		if logit <= 0 {
			logit *= s.Repeat
		} else {
			logit /= s.Repeat
		}
		frequency := float32(float32(s.seen.counts[i]) * s.Frequency)
		c.SetLogit(token, logit-(frequency+s.Presence))
	}
	return c.Err()
}

func (s *penalties) Accept(_ context.Context, token host.Token) error {
	s.seen.push(token)
	return nil
}

func (s *penalties) Prime(_ context.Context, prompt []host.Token) error {
	if s.IncludePrompt {
		for _, token := range prompt {
			s.seen.push(token)
		}
	}
	return nil
}

func (s *penalties) Reset(context.Context) error {
	s.seen.copyFrom(&window{limit: s.LastN})
	return nil
}

func (s *penalties) Clone(context.Context) (host.Stage, error) {
	clone := &penalties{penaltiesConfig: s.penaltiesConfig, seen: newWindow(s.LastN)}
	clone.seen.copyFrom(&s.seen)
	return clone, nil
}

func (s *penalties) SaveState(_ context.Context, reuse any) (any, error) {
	saved := reuseOrNew[window](reuse)
	saved.copyFrom(&s.seen)
	return saved, nil
}

func (s *penalties) RestoreState(_ context.Context, state any) error {
	saved, err := savedAs[window](state)
	if err != nil {
		return err
	}
	s.seen.copyFrom(saved)
	return nil
}

func (*penalties) Close() error { return nil }

func (s *penalties) bound() (lowered, kept int, ok bool) {
	onlyLowers := s.Repeat >= 1 && s.Frequency >= 0 && s.Presence >= 0
	return s.LastN + len(s.endings), 0, onlyLowers && s.LastN >= 0
}
