// Package tour is a sampler that makes the moves that its parameter lists, sound or not.
package tour

import (
	"slices"

	"github.com/wasmsample/wasmsample/plugins/sdk"
)

// Sampler makes its moves on each row.
type Sampler struct {
	Moves []string `param:"moves"`
	Depth int      `param:"depth" default:"4" min:"1"`
}

// Moves cover each method of the candidates.
var Moves = []struct {
	Name string
	make func(c *sdk.Candidates, depth int)
}{
	{"sort", func(c *sdk.Candidates, _ int) { c.Sort() }},
	{"keep top", func(c *sdk.Candidates, depth int) { c.KeepTop(depth) }},
	{"keep above", func(c *sdk.Candidates, _ int) { c.KeepAbove(c.Max() - 2.5) }},
	{"mask below", func(c *sdk.Candidates, _ int) { c.MaskBelow(c.Max() - 1.5) }},
	{"ban below", func(c *sdk.Candidates, _ int) { c.BanBelow(c.Max() - 1.5) }},
	{"mask", func(c *sdk.Candidates, _ int) { c.Mask([]byte{0b10110111, 0b10}) }},
	{"bias by stats", func(c *sdk.Candidates, _ int) { c.Bias(0, float32(c.Stats().Entropy+c.Stats().LogSumExp)+0.123) }},
	{"bias by length", func(c *sdk.Candidates, _ int) { c.Bias(c.Top(1)[0].ID, float32(c.Len()+c.Omitted())) }},
	{"bias by text", func(c *sdk.Candidates, _ int) {
		piece, _ := sdk.AppendPiece(nil, 2)
		tokens, _ := sdk.Tokenize(string(piece)+"c", false)
		c.Bias(tokens[1], float32(sdk.TokenFlags(9)&1+sdk.VocabSize()))
	}},
	{"keep by p", func(c *sdk.Candidates, _ int) {
		c.Softmax()
		c.Keep(func(r sdk.Record) bool { return r.P > 0.0777 })
	}},
	{"drop first", func(c *sdk.Candidates, _ int) { c.DropFirst(1) }},
	{"reverse", func(c *sdk.Candidates, _ int) { slices.Reverse(c.Edit()) }},
	{"halve", func(c *sdk.Candidates, _ int) {
		for id, logits := 0, c.Logits(); id < len(logits); id++ {
			logits[id] /= 2
		}
	}},
	{"select", func(c *sdk.Candidates, _ int) { c.Select(3) }},
	{"revive", func(c *sdk.Candidates, _ int) { c.Logits()[5] = 0.25 }},
	{"rename", func(c *sdk.Candidates, _ int) {
		if records := c.Edit(); len(records) > 0 {
			records[0].ID = 4
		}
	}},
}

// Apply implements [sdk.Sampler].
func (s *Sampler) Apply(c *sdk.Candidates) error {
	for _, name := range s.Moves {
		for _, move := range Moves {
			if move.Name == name {
				move.make(c, s.Depth)
			}
		}
	}
	return nil
}
