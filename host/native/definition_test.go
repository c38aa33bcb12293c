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

// These tests compare the stages that llama.cpp lacks with their definitions, written plainly and in float64.

func logSoftmax(logits []float32) (logs []float64) {
	top := float64(slices.Max(logits))
	var total float64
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

func countAtLeast(ps []float64, least float64) int {
	return len(slices.DeleteFunc(slices.Clone(ps), func(p float64) bool { return p < least }))
}

// A cutDefinition says how many of the sorted probabilities a stage keeps, when its parameter is x.
// The caller applies min_keep.
type cutDefinition func(ps []float64, x float64, minKeep int) int

func topAKeeps(ps []float64, a float64, _ int) int { return countAtLeast(ps, a*ps[0]*ps[0]) }

func epsilonCutoffKeeps(ps []float64, epsilon float64, _ int) int { return countAtLeast(ps, epsilon) }

func etaCutoffKeeps(ps []float64, eta float64, _ int) int {
	var entropy float64
	for _, p := range ps {
		if p > 0 {
			entropy -= p * math.Log(p)
		}
	}
	return countAtLeast(ps, min(eta, math.Sqrt(eta)*math.Exp(-entropy)))
}

func tailFreeKeeps(ps []float64, z float64, minKeep int) int {
	var differences []float64
	var total, sum float64
	for i := range len(ps) - 2 {
		differences = append(differences, math.Abs(ps[i]-2*ps[i+1]+ps[i+2]))
		total += differences[i]
	}
	for i, difference := range differences {
		if total > 1e-6 {
			sum += difference / total
		} else {
			sum += 1 / float64(len(differences))
		}
		if sum > z && i >= minKeep {
			return i
		}
	}
	return len(ps)
}

var cuts = []struct {
	name, param string
	low, high   float64 // the range of the parameter to test
	keeps       cutDefinition
}{
	{name: "top_a", param: "a", low: 0.001, high: 1, keeps: topAKeeps},
	{name: "epsilon_cutoff", param: "epsilon", low: 1e-5, high: 0.9, keeps: epsilonCutoffKeeps},
	{name: "eta_cutoff", param: "eta", low: 1e-5, high: 0.9, keeps: etaCutoffKeeps},
	{name: "tail_free", param: "z", low: 0.3, high: 0.999, keeps: tailFreeKeeps},
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// randomRow returns a row, and the k of a top_k to put before the stage under test. Often k is 0.
func randomRow(random *rand.Rand) (logits []float32, k int) {
	newRow := oneOf(random, synthetic.Zipf, synthetic.Zipf, synthetic.Flat, synthetic.Ascending, synthetic.Equal)
	logits = newRow(random, oneOf(random, 3, 10, 200, 1500, 9000))
	for range oneOf(random, 0, len(logits)/2) {
		logits[1+random.IntN(len(logits)-1)] = banned
	}
	return logits, oneOf(random, 0, 0, 40)
}

func chainAfterTopK(t *testing.T, k int, name string, params p) *host.Chain {
	t.Helper()
	return newChain(t, host.Env{}, 0, stages{with("top_k", p{"k": k}), with(name, params)})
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
			logits, k := randomRow(random)
			x := float64(float32(cut.low * math.Pow(cut.high/cut.low, random.Float64())))
			minKeep := random.IntN(2) * random.IntN(9)
			chain := chainAfterTopK(t, k, cut.name, p{cut.param: x, "min_keep": minKeep})
			got, _ := ranked(output(t, chain, logits, nil))

			left, count := afterTopK(logits, k)
			ids, ps := ranked(left)
			ps = append(ps, make([]float64, count-len(ps))...)
			var bounds []int
			for _, nudge := range []float64{1 - 1e-5, 1 + 1e-5} {
				bounds = append(bounds, min(max(cut.keeps(ps, x*nudge, minKeep), minKeep, 1), len(ids)))
			}
			require.GreaterOrEqual(t, len(got), slices.Min(bounds), "%s %v, trial %d", cut.name, x, trial)
			require.LessOrEqual(t, len(got), slices.Max(bounds), "%s %v, trial %d", cut.name, x, trial)
			require.Equal(t, ids[:len(got)], got)
		}
	}
}

// requireLogits checks that banned tokens stay banned, and that the others have the logits wanted.
func requireLogits(t *testing.T, want func(id int) float64, before, got []float32) {
	t.Helper()
	for id, logit := range got {
		isRight := logit == banned
		if before[id] != banned {
			isRight = math.Abs(want(id)-float64(logit)) <= 1e-5*(1+math.Abs(want(id)))
		}
		if !isRight {
			require.Failf(t, "a logit is wrong", "token %d went from %v to %v, not %v", id, before[id], logit, want(id))
		}
	}
}

func TestQuadraticFollowsItsDefinition(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 9))
	for range 100 {
		logits, k := randomRow(random)
		factor := float64(random.Float32() + 0.01)
		curve := oneOf(random, 1, 1.5, 2, 2.5, 3)
		left, _ := afterTopK(logits, k)
		top := float64(slices.Max(left))
		want := func(id int) float64 {
			diff := float64(left[id]) - top
			return top - (3-curve)/2*factor*diff*diff + (curve-1)/2*factor*diff*diff*diff
		}
		chain := chainAfterTopK(t, k, "quadratic", p{"factor": factor, "curve": curve})
		requireLogits(t, want, left, output(t, chain, logits, nil))
	}
}

func TestGuidanceFollowsItsDefinition(t *testing.T) {
	random := rand.New(rand.NewPCG(10, 10))
	for range 100 {
		logits, k := randomRow(random)
		negative := synthetic.Zipf(random, len(logits))
		scale := float64(4*random.Float32() - 1)
		left, _ := afterTopK(logits, k)
		logP, negativeLogP := logSoftmax(left), logSoftmax(negative)
		want := func(id int) float64 { return negativeLogP[id] + scale*(logP[id]-negativeLogP[id]) }
		chain := chainAfterTopK(t, k, "guidance", p{"scale": scale})
		requireLogits(t, want, left, output(t, chain, logits, negative))
	}
}

func TestNoRepeatNgramFollowsItsDefinition(t *testing.T) {
	random := rand.New(rand.NewPCG(11, 11))
	for range 2000 {
		n := 1 + random.IntN(5)
		lastN := oneOf(random, -1, 0, 4, 9)
		history := make(tokens, random.IntN(30))
		for i := range history {
			history[i] = random.Int32N(3)
		}
		chain := newChain(t, host.Env{}, 0, stages{with("no_repeat_ngram", p{"n": n, "last_n": lastN})})
		require.NoError(t, chain.Prime(t.Context(), history))

		seen := history
		if lastN >= 0 {
			seen = history[max(0, len(history)-lastN):]
		}
		want := slices.Clone(row)
		for start := 0; start+n <= len(seen); start++ {
			if slices.Equal(seen[start:start+n-1], seen[len(seen)-n+1:]) {
				want[seen[start+n-1]] = banned
			}
		}
		require.Equal(t, want, output(t, chain, row, nil), "n %d, last_n %d, after %v", n, lastN, history)
	}
}
