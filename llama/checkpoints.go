//go:build llama

package llama

import (
	"cmp"
	"slices"
)

const (
	// checkpointSpacing trades the tokens that a rewind decodes again against the time to copy a state.
	checkpointSpacing = 64
	// A sequence keeps as many checkpoints of each kind as fit in checkpointBytes, within these counts.
	minCheckpoints, maxCheckpoints = 2, 4
	checkpointBytes                = 128 << 20
)

// A checkpoint is a recurrent model's state after some of a sequence's tokens.
type checkpoint struct {
	length int
	state  []byte
	// lastUse orders the requested checkpoints. It is 0 for a periodic one.
	lastUse int
}

func (c checkpoint) isRequested() bool { return c.lastUse != 0 }

// checkpoints decides when one sequence's state is saved, and which states are kept. Periodic ones
// bound the cost of a rewind. Requested ones stand where a sequence is likely to be cut.
type checkpoints struct {
	saved     []checkpoint // shortest first
	requested []int        // lengths that the sequence has yet to reach
	clock     int          // counts uses
}

// clone shares the states, which are never written again.
func (c *checkpoints) clone() checkpoints {
	return checkpoints{saved: slices.Clone(c.saved), requested: slices.Clone(c.requested), clock: c.clock}
}

// request asks for a checkpoint when the sequence reaches a length.
func (c *checkpoints) request(length int) { c.requested = append(c.requested, length) }

func (c *checkpoints) latest() checkpoint {
	if len(c.saved) == 0 {
		return checkpoint{}
	}
	return c.saved[len(c.saved)-1]
}

func (c *checkpoints) isDue(length int) bool {
	since := length - c.latest().length
	return since >= checkpointSpacing || since > 0 && slices.Contains(c.requested, length)
}

// tokensBeforeNext cuts a number of tokens, which follow length, at the next requested checkpoint.
func (c *checkpoints) tokensBeforeNext(length, tokens int) int {
	c.requested = slices.DeleteFunc(c.requested, func(requested int) bool { return requested <= length })
	if len(c.requested) == 0 {
		return tokens
	}
	return min(tokens, slices.Min(c.requested)-length)
}

// add keeps a state, and drops another of its kind if there are too many.
func (c *checkpoints) add(length int, state []byte) {
	added := checkpoint{length: length, state: state}
	if slices.Contains(c.requested, length) {
		c.clock++
		added.lastUse = c.clock
	}
	c.saved = append(c.saved, added)

	var sameKind []int
	for i, saved := range c.saved {
		if saved.isRequested() == added.isRequested() {
			sameKind = append(sameKind, i)
		}
	}
	limit := max(minCheckpoints, min(checkpointBytes/len(state), maxCheckpoints))
	if len(sameKind) > limit {
		victim := slices.MinFunc(sameKind, func(i, j int) int { return cmp.Compare(c.priority(i), c.priority(j)) })
		c.saved = slices.Delete(c.saved, victim, victim+1)
	}
}

// priority ranks checkpoints of one kind, and the lowest is dropped first. A periodic one ranks by the
// tokens that it saves decoding, and lower the further back it is, so that they thin out towards the start.
func (c *checkpoints) priority(i int) float64 {
	saved := c.saved[i]
	if saved.isRequested() {
		return float64(saved.lastUse)
	}
	tokensSaved := saved.length
	if i > 0 {
		tokensSaved -= c.saved[i-1].length
	}
	return float64(tokensSaved) / float64(c.latest().length-saved.length+1)
}

// rewind returns the latest checkpoint within length, or the zero value. It requests one at length
// itself, since a sequence that is cut once is often cut there again.
func (c *checkpoints) rewind(length int) checkpoint {
	c.dropAfter(length)
	c.requested = append(c.requested[:0], length)
	if c.latest().isRequested() {
		c.clock++
		c.saved[len(c.saved)-1].lastUse = c.clock
	}
	return c.latest()
}

func (c *checkpoints) dropAfter(length int) {
	c.saved = slices.DeleteFunc(c.saved, func(saved checkpoint) bool { return saved.length > length })
}
