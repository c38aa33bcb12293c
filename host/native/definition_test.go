package native_test

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/vocab/synthetic"
)

// The stages that llama.cpp lacks are held to their definitions, written plainly and in float64.

func logSoftmax(logits []float32) (logs []float64) {
	top, total := float64(slices.Max(logits)), 0.0
	for _, logit := range logits {
		total += math.Exp(float64(logit) - top)
	}
	for _, logit := range logits {
		logs = append(logs, float64(logit)-top-math.Log(total))
	}
	return logs
}

// ranked returns the ids and probabilities of the unbanned tokens, from the best.
func ranked(logits []float32) (ids tokens, ps []float64) {
	for id, logit := range logits {
		if logit != banned {
			ids = append(ids, host.Token(id))
		}
	}
	slices.SortStableFunc(ids, func(a, b host.Token) int { return cmp.Compare(logits[b], logits[a]) })
	logs := logSoftmax(logits)
	for _, id := range ids {
		ps = append(ps, math.Exp(logs[id]))
	}
	return ids, ps
}

func countFrom(ps []float64, least float64) int {
	return len(slices.DeleteFunc(slices.Clone(ps), func(p float64) bool { return p < least }))
}

// cuts say how many of the sorted probabilities a stage keeps, before min_keep.
var cuts = []struct {
	name, param string
	low, high   float64
	keep        func(ps []float64, x float64, minKeep int) int
}{
	{"top_a", "a", 0.001, 1, func(ps []float64, a float64, _ int) int { return countFrom(ps, a*ps[0]*ps[0]) }},
	{"epsilon_cutoff", "epsilon", 1e-5, 0.9, func(ps []float64, epsilon float64, _ int) int { return countFrom(ps, epsilon) }},
	{"eta_cutoff", "eta", 1e-5, 0.9, func(ps []float64, eta float64, _ int) int {
		var entropy float64
		for _, p := range ps {
			if p > 0 {
				entropy -= p * math.Log(p)
			}
		}
		return countFrom(ps, min(eta, math.Sqrt(eta)*math.Exp(-entropy)))
	}},
	{"tail_free", "z", 0.3, 0.999, func(ps []float64, z float64, minKeep int) int {
		var bends []float64
		var total, sum float64
		for i := range len(ps) - 2 {
			bends = append(bends, math.Abs(ps[i]-2*ps[i+1]+ps[i+2]))
			total += bends[i]
		}
		for i, bend := range bends {
			if total > 1e-6 {
				sum += bend / total
			} else {
				sum += 1 / float64(len(bends))
			}
			if sum > z && i >= minKeep {
				return i
			}
		}
		return len(ps)
	}},
}

// anyRow returns a row, and a top_k to go before the stage under test, which is often off.
func anyRow(random *rand.Rand) (logits []float32, k int) {
	kinds := []func(*rand.Rand, int) []float32{synthetic.Zipf, synthetic.Zipf, synthetic.Flat, synthetic.Ascending, synthetic.Equal}
	logits = kinds[random.IntN(len(kinds))](random, []int{3, 10, 200, 1500, 9000}[random.IntN(5)])
	for range random.IntN(2) * len(logits) / 2 {
		logits[1+random.IntN(len(logits)-1)] = banned
	}
	return logits, []int{0, 0, 40}[random.IntN(3)]
}

// afterTopK bans what top_k would cut, and returns how many candidates it leaves, banned or not.
func afterTopK(logits []float32, k int) (left []float32, count int) {
	left = slices.Clone(logits)
	if k == 0 || k >= len(logits) {
		return left, len(logits)
	}
	ids, _ := ranked(logits)
	for _, id := range ids[min(k, len(ids)):] {
		left[id] = banned
	}
	return left, k
}

// output returns the logit that each token has after a chain.
func output(t *testing.T, chain *host.Chain, logits, negative []float32) []float32 {
	t.Helper()
	var c host.Candidates
	c.SetNegative(negative)
	require.NoError(t, c.Reset(logits))
	require.NoError(t, chain.Apply(t.Context(), &c))
	after := make([]float32, len(logits))
	c.CopyLogits(after)
	return after
}

func TestCutsFollowTheirDefinitions(t *testing.T) {
	for _, cut := range cuts {
		random := rand.New(rand.NewPCG(8, 8))
		for trial := range 300 {
			logits, k := anyRow(random)
			x, minKeep := float64(float32(cut.low*math.Pow(cut.high/cut.low, random.Float64()))), random.IntN(2)*random.IntN(9)
			chain := newChain(t, host.Env{}, 0, stages{with("top_k", p{"k": k}), with(cut.name, p{cut.param: x, "min_keep": minKeep})})
			got, _ := ranked(output(t, chain, logits, nil))

			left, count := afterTopK(logits, k)
			ids, ps := ranked(left)
			ps = append(ps, make([]float64, count-len(ps))...)
			var bounds []int
			for _, nudge := range []float64{1 - 1e-5, 1 + 1e-5} {
				bounds = append(bounds, min(max(cut.keep(ps, x*nudge, minKeep), minKeep, 1), len(ids)))
			}
			require.GreaterOrEqual(t, len(got), slices.Min(bounds), "%s %v, trial %d", cut.name, x, trial)
			require.LessOrEqual(t, len(got), slices.Max(bounds), "%s %v, trial %d", cut.name, x, trial)
			require.Equal(t, ids[:len(got)], got)
		}
	}
}

func requireLogits(t *testing.T, want func(id int) float64, before, got []float32) {
	t.Helper()
	for id, logit := range got {
		if before[id] == banned && logit != banned || before[id] != banned && !(math.Abs(want(id)-float64(logit)) <= 1e-5*(1+math.Abs(want(id)))) {
			require.Failf(t, "a logit is wrong", "token %d went from %v to %v, not %v", id, before[id], logit, want(id))
		}
	}
}

func TestQuadraticFollowsItsDefinition(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 9))
	for range 100 {
		logits, k := anyRow(random)
		factor, curve := float64(random.Float32()+0.01), 1+float64(random.IntN(5))/2
		left, _ := afterTopK(logits, k)
		top := float64(slices.Max(left))
		requireLogits(t, func(id int) float64 {
			diff := float64(left[id]) - top
			return top - (3-curve)/2*factor*diff*diff + (curve-1)/2*factor*diff*diff*diff
		}, left, output(t, newChain(t, host.Env{}, 0, stages{with("top_k", p{"k": k}), with("quadratic", p{"factor": factor, "curve": curve})}), logits, nil))
	}
}

func TestGuidanceFollowsItsDefinition(t *testing.T) {
	random := rand.New(rand.NewPCG(10, 10))
	for range 100 {
		logits, k := anyRow(random)
		negative, scale := synthetic.Zipf(random, len(logits)), float64(4*random.Float32()-1)
		left, _ := afterTopK(logits, k)
		ours, theirs := logSoftmax(left), logSoftmax(negative)
		requireLogits(t, func(id int) float64 { return theirs[id] + scale*(ours[id]-theirs[id]) },
			left, output(t, newChain(t, host.Env{}, 0, stages{with("top_k", p{"k": k}), with("guidance", p{"scale": scale})}), logits, negative))
	}
}

func TestNoRepeatNgramFollowsItsDefinition(t *testing.T) {
	random := rand.New(rand.NewPCG(11, 11))
	for range 2000 {
		n, lastN, history := 1+random.IntN(5), []int{-1, 0, 4, 9}[random.IntN(4)], make(tokens, random.IntN(30))
		for i := range history {
			history[i] = random.Int32N(3)
		}
		chain := newChain(t, host.Env{}, 0, stages{with("no_repeat_ngram", p{"n": n, "last_n": lastN})})
		require.NoError(t, chain.Prime(t.Context(), history))

		want, seen := slices.Clone(row), history
		if lastN >= 0 {
			seen = history[max(0, len(history)-lastN):]
		}
		for start := 0; start+n <= len(seen); start++ {
			if slices.Equal(seen[start:start+n-1], seen[len(seen)-n+1:]) {
				want[seen[start+n-1]] = banned
			}
		}
		require.Equal(t, want, output(t, chain, row, nil), "n %d, last_n %d, after %v", n, lastN, history)
	}
}
