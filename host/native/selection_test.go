package native_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/host/native"
)

// chiSquare compares counts with probabilities, grouping tokens until each cell expects 20 draws. It
// returns how many standard deviations the statistic lies above its mean, by the approximation of
// Wilson and Hilferty.
func chiSquare(counts map[host.Token]float64, ids tokens, ps []float64, draws float64) float64 {
	var statistic, cells, observed, expected float64
	for i, id := range ids {
		observed += counts[id]
		expected += ps[i] * draws
		if expected >= 20 || i == len(ids)-1 {
			statistic += (observed - expected) * (observed - expected) / expected
			cells++
			observed, expected = 0, 0
		}
	}
	variance := 2 / (9 * (cells - 1))
	return (math.Cbrt(statistic/(cells-1)) - 1 + variance) / math.Sqrt(variance)
}

func TestSelectorsPassAChiSquareTest(t *testing.T) {
	const (
		size        = 2000
		draws       = 20_000
		significant = 3.3 // reached by chance once in 2,000 times
	)
	logits := make([]float32, size)
	for rank, id := range rand.New(rand.NewPCG(12, 12)).Perm(size) {
		logits[id] = float32(-1.3 * math.Log(float64(rank+1)))
	}
	_, sorted := ranked(logits)
	best := func(k int) []float32 {
		left, _ := afterTopK(logits, k)
		return left
	}
	adapted := make([]float32, size)
	for id, logP := range logSoftmax(logits) {
		d := math.Abs(math.Exp(logP)-0.3) / 0.3
		adapted[id] = float32(5 - 10*d*d/(1+d))
	}
	// With eta 0, mirostat's bound stays at twice tau. No token is accepted, so adaptive_p's aim stays too.
	mirostat1Keeps := int(math.Pow(0.3*256/(1-math.Pow(size, -0.3)), 1/1.3))
	for name, test := range map[string]struct {
		stages stages
		want   []float32
	}{
		"dist":              {stages{dist}, logits},
		"dist after a sort": {stages{with("top_k", p{"k": size}), dist}, logits},
		"dist after a cut":  {stages{topK, dist}, best(40)},
		"mirostat 1":        {stages{with("mirostat", p{"version": 1, "tau": 4, "eta": 0})}, best(mirostat1Keeps)},
		"mirostat 2":        {stages{with("mirostat", p{"tau": 4, "eta": 0})}, best(countAtLeast(sorted, 1.0/256))},
		"adaptive_p":        {stages{with("adaptive_p", p{"target": 0.3})}, adapted},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			chain := newChain(t, host.Env{}, 3, test.stages)
			counts := map[host.Token]float64{}
			for range draws {
				token, err := chain.Sample(t.Context(), logits)
				if err != nil || test.want[token] == banned {
					require.Failf(t, "a bad draw", "token %d, error %v", token, err)
				}
				counts[token]++
			}
			ids, ps := ranked(test.want)
			assert.Less(t, chiSquare(counts, ids, ps, draws), significant)

			hotter := slices.Clone(test.want)
			for id := range hotter {
				hotter[id] /= 1.1
			}
			ids, ps = ranked(hotter)
			assert.Greater(t, chiSquare(counts, ids, ps, draws), significant, "the test misses a temperature of 1.1")
		})
	}
}

func TestOnlyTheShortlistDecides(t *testing.T) {
	m := newFakeModel(3000)
	ids, _ := ranked(m.rows[1])
	lower := with("logit_bias", p{"bias": map[host.Token]any{ids[0]: false, ids[1]: -9}})
	hot := with("temperature", p{"t": 9})
	top3 := with("top_k", p{"k": 3})
	for _, test := range []struct {
		stages stages
		want   int
	}{
		{stages{greedy}, 1},
		{stages{lower, greedy}, 3},
		{stages{hot, top3, xtc, dist}, 3},
		{stages{with("min_tokens", p{"n": 9}), penalties, lower, with("top_k", p{"k": 0}), top3, hot, dist}, 22},
		{stages{dist}, 0},
		{stages{greedy, top3, dist}, 0},
		{stages{with("top_p", nil), top3, dist}, 0},
		{stages{with("logit_bias", p{"bias": p{"1": 1}}), top3, dist}, 0},
		{stages{with("penalties", p{"presence": -1}), top3, dist}, 0},
		{stages{with("penalties", p{"presence": 1, "last_n": -1}), top3, dist}, 0},
		{stages{with("temperature", p{"range": 1}), top3, dist}, 0},
	} {
		chain := newChain(t, m.env, 1, test.stages)
		require.Equal(t, test.want, native.Shortlist(chain), test.stages)
		shortlisted := fakeModel{env: m.env}
		for _, logits := range m.rows {
			left, _ := afterTopK(logits, test.want)
			shortlisted.rows = append(shortlisted.rows, left)
		}
		want := m.generate(t, chain, 0, 200)
		got := shortlisted.generate(t, newChain(t, m.env, 1, test.stages), 0, 200)
		require.Equal(t, want, got, test.stages)
	}
}
