package native

import (
	"math"
	"slices"

	"github.com/wasmsample/wasmsample/host"
)

// A rewriter is the scratch space for giving every unbanned candidate a new logit.
type rewriter struct{ logits []float32 }

// rewrite sets each unbanned candidate's logit to the function's result, clamped to the finite range
// of float32. The candidates keep their order.
func (w *rewriter) rewrite(c *host.Candidates, logit func(id host.Token, old float32) float64) error {
	c.Deselect()
	if isWholeVocabulary(c) {
		w.logits = slices.Grow(w.logits[:0], c.VocabSize())[:c.VocabSize()]
		c.CopyLogits(w.logits)
		for id, old := range w.logits {
			if old != banned {
				w.logits[id] = finite(logit(host.Token(id), old))
			}
		}
		_, err := c.ReplaceLogits(w.logits)
		return err
	}
	records := c.Edit()
	for i, r := range records {
		if r.Logit != banned {
			records[i].Logit = finite(logit(r.ID, r.Logit))
		}
	}
	return c.Err()
}

// finite converts x to the nearest finite float32.
func finite(x float64) float32 {
	if math.Abs(x) > math.MaxFloat32 {
		return float32(math.Copysign(math.MaxFloat32, x))
	}
	return float32(x)
}
