package native

import (
	"context"

	"github.com/wasmsample/wasmsample/host"
)

func init() {
	register[distConfig](Description{
		Name:    "dist",
		Summary: "Selects a candidate at random, in proportion to its probability.",
		Traits:  host.Traits{Selects: true},
		Order:   320,
	})
}

type distConfig struct{}

func (*distConfig) newStage(seed int64) host.Stage {
	s := new(dist)
	s.state = host.Stream{Seed: seed, Name: s.Name()}.Start()
	return s
}

type dist struct {
	plainState[host.Random]
}

func (*dist) Name() string           { return "dist" }
func (s *dist) Random() *host.Random { return &s.state }

func (s *dist) Apply(_ context.Context, c *host.Candidates) error {
	c.Draw(s.state.Float64()) // uses a random number even for one candidate, as llama.cpp's dist does
	return c.Err()
}

// draw selects a candidate at random. It uses no random number when there is only one, like
// llama.cpp's mirostat and adaptive_p.
func draw(c *host.Candidates, random *host.Random) {
	if c.Len() == 1 {
		c.SelectBest()
	} else {
		c.Draw(random.Float64())
	}
}

func (s *dist) Reset(context.Context) error {
	s.state.Reset()
	return nil
}

func (s *dist) Clone(context.Context) (host.Stage, error) { return new(*s), nil }
