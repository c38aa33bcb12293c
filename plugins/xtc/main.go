//go:build wasip1

// XTC (exclude top choices) now and then removes every likely candidate but the least likely.
package main

import "github.com/wasmsample/wasmsample/plugins/sdk"

type xtc struct {
	Probability float32 `param:"probability" min:"0" max:"1" doc:"chance of acting on a token"`
	Threshold   float32 `param:"threshold" default:"0.1" min:"0" max:"1" doc:"least probability of a top choice; above 0.5 nothing is removed"`
	MinKeep     int     `param:"min_keep" default:"0" min:"0" doc:"do nothing if fewer would be left"`
}

func (*xtc) Describe() sdk.Info {
	return sdk.Info{Version: "1", Description: "Now and then removes every likely candidate but the least likely."}
}

func (s *xtc) Apply(c *sdk.Candidates) error {
	if s.Probability == 0 || s.Threshold > 0.5 || c.Len() < 2 || sdk.RandomFloat32() > s.Probability {
		return nil
	}
	c.Sort()
	c.Softmax()
	records, remove := c.Records(), 0
	// A threshold of 0 must not pass over the last candidate that can be drawn.
	for remove+1 < len(records) && records[remove+1].P >= s.Threshold && records[remove+1].P > 0 {
		remove++
	}
	if c.Len()-remove >= s.MinKeep {
		c.DropFirst(remove)
	}
	return nil
}

// A reactor never runs main, so the plugin registers in init.
func init() { sdk.Register("xtc", new(xtc)) }
func main() {}
