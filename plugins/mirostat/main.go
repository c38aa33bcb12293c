// Mirostat cuts the candidates and draws one, steering the cut so that surprise averages tau.
// See Basu et al., arXiv:2007.14966.
//
// It usually sees the whole vocabulary, so it leaves the candidates on the host and reads only
// as many of the best as its draw reaches.
package main

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/wasmsample/wasmsample/plugins/sdk"
)

type mirostat struct {
	Version int     `param:"version" default:"2" min:"1" max:"2" doc:"which algorithm"`
	Tau     float32 `param:"tau" default:"5" min:"0" max:"1000" doc:"target surprise, in bits"`
	Eta     float32 `param:"eta" default:"0.1" min:"0" max:"1000" doc:"learning rate"`
	M       int     `param:"m" default:"100" min:"2" doc:"version 1 fits its curve to this many of the best"`

	mu float32 // the greatest surprise allowed, in bits
}

func (*mirostat) Describe() sdk.Info {
	return sdk.Info{
		Version:     "1",
		Description: "Draws a token, steering a cut so that surprise averages tau.",
		Selects:     true,
	}
}

func (s *mirostat) Apply(c *sdk.Candidates) error {
	if s.Version == 1 {
		c.KeepTop(s.zipfCut(c))
	} else {
		// The slack keeps a surprise of exactly mu from being lost to rounding.
		const slack = 2e-7
		c.KeepAbove(float32(c.Stats().LogSumExp - float64(s.mu)*math.Ln2 - slack))
		c.Sort()
	}
	logSumExp := c.Stats().LogSumExp
	pick := draw(c, logSumExp)
	c.Select(pick.ID)
	surprise := float32((logSumExp - float64(pick.Logit)) / math.Ln2)
	s.mu -= s.Eta * (surprise - s.Tau)
	sdk.Gauge("mu", float64(s.mu))
	return nil
}

// zipfCut fits a Zipf exponent to the best M candidates, and returns how many to keep for a
// surprise of mu. Where the fit is undefined, as with a banned token among them, it returns 1.
func (s *mirostat) zipfCut(c *sdk.Candidates) int {
	top := c.Top(s.M)
	if len(top) < min(s.M, c.Len()) {
		return 1
	}
	var product, square float64
	for i := range len(top) - 1 {
		t := math.Log(float64(i+2) / float64(i+1))
		product += t * (float64(top[i].Logit) - float64(top[i+1].Logit))
		square += t * t
	}
	exponent := product / square
	epsilon := exponent - 1
	k := math.Pow(epsilon*math.Exp2(float64(s.mu))/(1-math.Pow(float64(sdk.VocabSize()), -epsilon)), 1/exponent)
	if !(k >= 1) {
		return 1
	}
	return int(min(k, math.MaxInt32))
}

// draw walks down from the best candidate until the probabilities add up to a random number.
func draw(c *sdk.Candidates, logSumExp float64) (pick sdk.Record) {
	if c.Len() == 1 { // llama.cpp draws no random number for one candidate
		return c.Top(1)[0]
	}
	best := c.Max()
	target := sdk.RandomFloat64() * math.Exp(logSumExp-float64(best))
	var sum float64
	seen := 0
	for k := 48; ; k *= 8 {
		top := c.Top(k)
		for _, r := range top[seen:] {
			weight := float32(math.Exp(float64(r.Logit - best)))
			if weight == 0 {
				return pick
			}
			pick = r
			sum += float64(weight)
			if sum >= target {
				return pick
			}
		}
		if len(top) < k { // rounding left the sum short
			return pick
		}
		seen = k
	}
}

func (s *mirostat) Reset() { s.mu = 2 * s.Tau }

func (s *mirostat) AppendState(b []byte) []byte {
	return binary.LittleEndian.AppendUint32(b, math.Float32bits(s.mu))
}

func (s *mirostat) RestoreState(b []byte) error {
	if len(b) != 4 {
		return errors.New("the state is not 4 bytes long")
	}
	s.mu = math.Float32frombits(binary.LittleEndian.Uint32(b))
	return nil
}

// A reactor never runs main, so the plugin registers in init.
func init() { sdk.Register("mirostat", new(mirostat)) }
func main() {}
