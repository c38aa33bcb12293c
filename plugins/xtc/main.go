// XTC (exclude top choices) now and then removes every likely candidate but the least likely.
package main

import (
	"math"
	"slices"
	"sort"

	"github.com/wasmsample/wasmsample/plugins/sdk"
)

type xtc struct {
	Probability float32    `param:"probability" min:"0" max:"1" doc:"chance of acting on a token"`
	Threshold   float32    `param:"threshold" default:"0.1" min:"0" max:"1" doc:"least probability of a top choice; above 0.5 nothing is removed"`
	MinKeep     int        `param:"min_keep" default:"0" min:"0" doc:"do nothing if fewer would be left"`
	Protect     sdk.Tokens `param:"protect" default:"[]" doc:"do nothing if one of these tokens would be removed"`
}

func (*xtc) Describe() sdk.Info {
	return sdk.Info{Version: "1", Description: "Now and then removes every likely candidate but the least likely."}
}

func (s *xtc) Apply(c *sdk.Candidates) error {
	if s.Probability == 0 || s.Threshold > 0.5 || c.Len() < 2 || sdk.RandomFloat32() > s.Probability {
		return nil
	}
	// Before any cut, copying the candidates in would cost more than all the rest.
	likely, whole := s.likely(c, sdk.VocabSize() > 1024 && c.Len()-c.Omitted() == sdk.VocabSize())
	remove := likely[:max(0, len(likely)-1)]
	switch {
	case c.Len()-len(remove) < s.MinKeep || slices.ContainsFunc(remove, func(r sdk.Record) bool { return s.Protect.Has(r.ID) }):
	case whole:
		for _, r := range remove {
			c.Bias(r.ID, float32(math.Inf(-1)))
		}
	default:
		c.DropFirst(len(remove))
	}
	if whole {
		c.Sort()
	}
	return nil
}

// likely returns the candidates whose probability reaches the threshold, sorted. One whose
// probability is 0 never does, so that what is left can be drawn.
func (s *xtc) likely(c *sdk.Candidates, whole bool) (likely []sdk.Record, stillWhole bool) {
	const few = 1024
	threshold := max(s.Threshold, math.SmallestNonzeroFloat32)
	if whole {
		floor := c.Stats().LogSumExp + math.Log(float64(threshold))
		top := c.Top(int(min(1/threshold+1, few)))
		if n := sort.Search(len(top), func(i int) bool { return float64(top[i].Logit) < floor }); n < few {
			return top[:n], true
		}
	}
	c.Sort()
	c.Softmax()
	records := c.Records()
	return records[:sort.Search(len(records), func(i int) bool { return records[i].P < threshold })], false
}

// A reactor never runs main, so the plugin registers in init.
func init() { sdk.Register("xtc", new(xtc)) }
func main() {}
