package native

import (
	"context"

	"github.com/wasmsample/wasmsample/host"
)

func init() {
	register[noRepeatNgramConfig](Description{
		Name:     "no_repeat_ngram",
		Summary:  "Bans each token that would complete a run of n tokens that has already appeared.",
		Traits:   host.Traits{Masks: true},
		Order:    50,
		Settings: []Setting{{Field: "no_repeat_ngram_size", Param: "n", Off: offAt(0)}},
	})
}

type noRepeatNgramConfig struct {
	N     int `param:"n" min:"0" example:"3" doc:"length of a run; 0 bans nothing"`
	LastN int `param:"last_n" default:"-1" min:"-1" doc:"how many recent tokens count; -1 is all, 0 is none"`
}

func (c *noRepeatNgramConfig) newStage(int64) host.Stage {
	return &noRepeatNgram{c, history{limit: c.LastN}}
}

type noRepeatNgram struct {
	*noRepeatNgramConfig
	history
}

func (*noRepeatNgram) Name() string { return "no_repeat_ngram" }

func (s *noRepeatNgram) Apply(_ context.Context, c *host.Candidates) error {
	if s.N == 0 {
		return c.Err()
	}
	c.Deselect()
	if s.N == 1 {
		for _, token := range s.recent() {
			c.SetLogit(token, banned)
		}
		return c.Err()
	}
	for token := range s.repeats(s.N - 1) {
		c.SetLogit(token, banned)
	}
	return c.Err()
}

func (s *noRepeatNgram) Clone(context.Context) (host.Stage, error) {
	return &noRepeatNgram{s.noRepeatNgramConfig, s.clone()}, nil
}
