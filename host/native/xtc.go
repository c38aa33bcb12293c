package native

import (
	"context"

	"github.com/wasmsample/wasmsample/host"
)

type xtcConfig struct {
	Probability float32 `param:"probability" min:"0" max:"1" doc:"chance of acting on a token"`
	Threshold   float32 `param:"threshold" default:"0.1" min:"0" max:"1" doc:"least probability of a top choice; above 0.5 nothing is removed"`
	MinKeep     int     `param:"min_keep" default:"0" min:"0" doc:"do nothing if fewer would be left"`
}

func (c *xtcConfig) newStage(seed int64) host.Stage {
	s := &xtc{xtcConfig: c}
	s.state = host.NewRandom(seed)
	return s
}

// xtc (exclude top choices) now and then removes every likely candidate but the least likely.
type xtc struct {
	*xtcConfig
	plainState[host.Random]
}

func (*xtc) Name() string { return "xtc" }

func (s *xtc) Apply(_ context.Context, c *host.Candidates) error {
	if s.Probability == 0 || s.Threshold > 0.5 || c.Len() < 2 || s.state.Float32() > s.Probability {
		return c.Err()
	}
	c.Sort()
	c.Softmax()
	records, remove := c.Records(), 0
	// A threshold of 0 must not pass over the last candidate that can be drawn.
	for remove+1 < len(records) && records[remove+1].P >= s.Threshold && records[remove+1].P > 0 {
		remove++
	}
	if remove == 0 || c.Len()-remove < s.MinKeep {
		return c.Err()
	}
	_, err := c.Replace(records[remove:], c.Omitted(), true)
	return err
}

func (s *xtc) Reset(context.Context) error {
	s.state.Reset()
	return nil
}

func (s *xtc) Clone(context.Context) (host.Stage, error) { return new(*s), nil }
