package native

import (
	"math"

	"github.com/wasmsample/wasmsample/host"
)

var banned = float32(math.Inf(-1))

// isWholeVocabulary reports whether the candidates are all of a large vocabulary. If so, a stage
// works from Stats and the best few candidates. If not, it follows llama.cpp's float32 arithmetic.
func isWholeVocabulary(c *host.Candidates) bool {
	const small = 1024
	return c.VocabSize() > small && c.Len()-c.Omitted() == c.VocabSize()
}

// keepAbove keeps the logits that reach floor, or the minKeep best if fewer do.
func keepAbove(c *host.Candidates, floor float32, minKeep int) {
	if minKeep > 1 {
		top := c.Top(minKeep)
		if len(top) < minKeep || top[minKeep-1].Logit < floor {
			c.KeepTop(minKeep)
			return
		}
	}
	c.KeepAbove(floor)
}

// roundingSlack keeps a log-probability that is exactly at a bound from being lost to rounding.
const roundingSlack = 2e-7

// keepLikely keeps the candidates that reach a probability, or the minKeep best if fewer do.
func keepLikely(c *host.Candidates, probability float64, minKeep int) {
	keepAbove(c, float32(c.Stats().LogSumExp+math.Log(probability)-roundingSlack), minKeep)
}

func log32(x float32) float32 { return float32(math.Log(float64(x))) }

// entropy32 sorts the candidates, sets their probabilities, and sums their entropy as llama.cpp does.
func entropy32(c *host.Candidates) (entropy float32) {
	c.Sort()
	c.Softmax()
	for _, r := range c.Records() {
		if r.P > 0 {
			entropy -= float32(r.P * log32(r.P))
		}
	}
	return entropy
}
