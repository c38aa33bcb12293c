// Package watermark detects a green-list watermark. It asks the stage that marks which tokens are
// green, so the two cannot disagree.
package watermark

import (
	"context"
	"errors"
	"hash/maphash"
	"math"

	"github.com/wasmsample/wasmsample/host"
)

// Threshold is the chance of a false alarm, for a text that was written without the key.
const Threshold = 1e-5

// A Score is the evidence in one text.
type Score struct {
	// Scored counts the tokens, less those that repeat after the same context and so add no evidence.
	Scored int `json:"scored"`
	Green  int `json:"green"`
	// Expected is how many would be green by chance, and P the chance of at least Green.
	Expected float64 `json:"expected"`
	P        float64 `json:"p"`
	Marked   bool    `json:"marked"`
}

// Find returns a chain's watermark stage.
func Find(chain *host.Chain) (host.Stage, error) {
	for i := range chain.Len() {
		if stage, _ := chain.Get(i); stage.Name() == "wasm watermark" { // it is within the length
			return stage, nil
		}
	}
	return nil, errors.New("it has no `wasm: watermark` stage, whose key detecting needs")
}

// Detect scores a text with a stage that has seen no token. Given a row of zeros, the stage must
// raise the green logits and no others.
func Detect(ctx context.Context, stage host.Stage, vocabSize int, text []host.Token) (score Score, err error) {
	zeros, logits := make([]float32, vocabSize), make([]float32, vocabSize)
	var c host.Candidates
	seen, seed := map[uint64]bool{}, maphash.MakeSeed()
	for _, token := range text {
		if err := c.Reset(zeros); err != nil {
			return score, err
		}
		if err := errors.Join(stage.Apply(ctx, &c), stage.Accept(ctx, token)); err != nil {
			return score, err
		}
		c.CopyLogits(logits)
		// The start of a list tells it from any other.
		var draw struct {
			list  [4096]float32
			token host.Token
		}
		copy(draw.list[:], logits)
		draw.token = token
		if key := maphash.Comparable(seed, draw); !seen[key] {
			seen[key] = true
			score.Scored++
			if logits[token] > 0 {
				score.Green++
			}
			c.KeepAbove(math.SmallestNonzeroFloat32)
			score.Expected += float64(c.Len()) / float64(vocabSize)
		}
	}
	score.P = atLeast(score.Green, score.Scored, score.Expected/float64(score.Scored))
	score.Marked = score.P < Threshold
	return score, nil
}

// atLeast is the binomial tail. The usual z-score overstates the evidence of a short text.
func atLeast(k, n int, p float64) (sum float64) {
	if k == 0 || p >= 1 {
		return 1
	}
	logFactorial := func(n int) float64 {
		value, _ := math.Lgamma(float64(n + 1))
		return value
	}
	for i := k; i <= n; i++ {
		sum += math.Exp(logFactorial(n) - logFactorial(i) - logFactorial(n-i) + float64(i)*math.Log(p) + float64(n-i)*math.Log1p(-p))
	}
	return min(sum, 1)
}
