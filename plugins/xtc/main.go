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
	if s.Probability == 0 || s.Threshold > 0.5 || c.Len() < 2 {
		return nil
	}
	coin := sdk.RandomFloat32()
	if coin > s.Probability {
		return nil
	}
	// Before any cut, copying the candidates in would cost more than all the rest.
	const smallVocab = 1024
	uncut := sdk.VocabSize() > smallVocab && c.Len()-c.Omitted() == sdk.VocabSize()
	likely, onHost := s.likely(c, uncut)
	remove := likely[:max(0, len(likely)-1)]
	if s.mayRemove(c, remove) {
		if onHost {
			for _, r := range remove {
				c.Bias(r.ID, float32(math.Inf(-1)))
			}
		} else {
			c.DropFirst(len(remove))
		}
	}
	if onHost {
		c.Sort()
	}
	return nil
}

// mayRemove reports whether enough candidates would be left, and none of those to remove is protected.
func (s *xtc) mayRemove(c *sdk.Candidates, remove []sdk.Record) bool {
	if c.Len()-len(remove) < s.MinKeep {
		return false
	}
	return !slices.ContainsFunc(remove, func(r sdk.Record) bool { return s.Protect.Has(r.ID) })
}

// likely returns the candidates whose probability reaches the threshold, sorted. A probability of 0
// never does, so that what is left can be drawn. For an uncut row it tries to find them without
// copying the candidates in, and onHost says whether it did.
func (s *xtc) likely(c *sdk.Candidates, uncut bool) (likely []sdk.Record, onHost bool) {
	const few = 1024
	threshold := max(s.Threshold, math.SmallestNonzeroFloat32)
	if uncut {
		floor := c.Stats().LogSumExp + math.Log(float64(threshold))
		top := c.Top(int(min(1/threshold+1, few)))
		n := sort.Search(len(top), func(i int) bool { return float64(top[i].Logit) < floor })
		if n < few {
			return top[:n], true
		}
	}
	c.Sort()
	c.Softmax()
	records := c.Records()
	n := sort.Search(len(records), func(i int) bool { return records[i].P < threshold })
	return records[:n], false
}

// A reactor never runs main, so the plugin registers in init.
func init() { sdk.Register("xtc", new(xtc)) }
func main() {}
