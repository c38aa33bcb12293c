package schedule

import (
	"math"
	"time"
)

const (
	// learningRate is how far one measurement moves the estimates, and maxSurprise bounds the factor by which
	// it can be found wrong. Both keep a stall of the machine from having much effect.
	learningRate = 0.25
	maxSurprise  = 4
	// baseSmoothing is about how many batches the base time is a mean of.
	baseSmoothing = 16
	// A token adds about a quarter of the base time on a CPU, and far less on a GPU.
	minPerToken, firstPerToken, maxPerToken = 0.001, 0.25, 1
	// Attention costs as much as the rest of a token at some position in this range. It is a few hundred for a
	// small model on a CPU, and far more for a large one on a GPU.
	minBreakEven, firstBreakEven, maxBreakEven = 64, 512, 65536
)

// A load is what a call of the model decodes.
type load struct {
	tokens int
	// attended is the sum of the tokens' positions, since each attends to those before it.
	attended int
}

// loadOf returns the load of one sequence's tokens from start to end.
func loadOf(start, end int) load {
	return load{tokens: end - start, attended: (end - start) * (start + end - 1) / 2}
}

func (l load) plus(other load) load {
	return load{tokens: l.tokens + other.tokens, attended: l.attended + other.attended}
}

// A costModel learns from measured times how long a load takes. A call takes the base time whatever it
// decodes, mostly to read the weights, and each token adds to that.
type costModel struct {
	// base is the usual time of a lone token, or 0 before the first batch.
	base time.Duration
	// These are multiples of base, for each of a load's counts.
	perToken, perAttended float64
}

func newCostModel() costModel {
	return costModel{perToken: firstPerToken, perAttended: firstPerToken / firstBreakEven}
}

// multiple predicts the time that a load adds to a call, as a multiple of base.
func (c *costModel) multiple(l load) float64 {
	return c.perToken*float64(l.tokens) + c.perAttended*float64(l.attended)
}

func (c *costModel) added(l load) time.Duration {
	return time.Duration(c.multiple(l) * float64(c.base))
}

// measureBase must be given each batch that succeeds. The base time follows those of lone tokens. Any other batch
// can only lower it, since it takes at least as long.
func (c *costModel) measureBase(l load, took time.Duration) {
	took = max(took, 1)
	switch {
	case c.base == 0 || took < c.base/2: // as after the first batch, which pages the weights in
		c.base = took
	case l.tokens == 1 || took < c.base:
		c.base += (min(took, 2*c.base) - c.base) / baseSmoothing
	}
}

// learn corrects each estimate in proportion to its part in the prediction. A lone token teaches nothing,
// since the base includes one.
func (c *costModel) learn(l load, took time.Duration) {
	if l.tokens < 2 {
		return
	}
	predicted := c.multiple(l)
	measured := float64(took-c.base) / float64(c.base)
	surprise := min(max(measured/predicted, 1.0/maxSurprise), maxSurprise)
	tokensPart := c.perToken * float64(l.tokens) / predicted
	c.perToken *= math.Pow(surprise, learningRate*tokensPart)
	c.perAttended *= math.Pow(surprise, learningRate*(1-tokensPart))
	c.perToken = min(max(c.perToken, minPerToken), maxPerToken)
	c.perAttended = min(max(c.perAttended, c.perToken/maxBreakEven), c.perToken/minBreakEven)
}
