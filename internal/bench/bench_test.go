package bench

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/testenv"
	"github.com/wasmsample/wasmsample/internal/vocab/synthetic"
	"github.com/wasmsample/wasmsample/manifest"
)

func newOurChain(tb testing.TB, chain Chain, cacheDir string) *host.Chain {
	tb.Helper()
	recipe, err := chain.Recipe(tb.Context(), manifest.Options{CacheDir: cacheDir})
	require.NoError(tb, err)
	defer recipe.Close()
	ours, err := recipe.NewChain(tb.Context(), seed)
	require.NoError(tb, err)
	tb.Cleanup(func() { ours.Close() })
	return ours
}

// A ratio means something only if both sides do the same job.
func TestBothSidesPickTheSameTokens(t *testing.T) {
	testenv.NeedLlama(t)
	const size = 1000
	cacheDir := t.TempDir()
	for _, chain := range Chains() {
		ours := newOurChain(t, chain, cacheDir)
		random := rand.New(rand.NewPCG(1, 1))
		theirs, err := chain.Reference(size, seed)
		require.NoError(t, err)
		for i := range 30 {
			row := synthetic.Zipf(random, size)
			got, err := ours.Sample(t.Context(), row)
			require.NoError(t, err)
			require.Equal(t, theirs.Sample(row), got, "%s, token %d", chain.Name, i)
			require.NoError(t, ours.Accept(t.Context(), got))
			theirs.Accept(got)
		}
		theirs.Close()
	}
}

// BenchmarkChains is for profiling our side. Its figure includes no copying of rows.
func BenchmarkChains(b *testing.B) {
	set := rowSet{rows: makeRows(synthetic.Zipf, syntheticRows, VocabSize)}
	cacheDir := b.TempDir()
	for _, chain := range Chains() {
		b.Run(chain.Name, func(b *testing.B) {
			ctx := b.Context()
			ours := newOurChain(b, chain, cacheDir)
			prompt, err := makeHistory(ctx, set.rows, chain.History)
			require.NoError(b, err)
			var means []float64
			for b.Loop() {
				mean, err := set.ourPass(ctx, ours, prompt)
				require.NoError(b, err)
				means = append(means, float64(mean))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(slices.Min(means), "ns/token")
		})
	}
}

func TestVerdictsNameEachMiss(t *testing.T) {
	b := &Bench{sets: []rowSet{{name: "warm"}, {name: "large"}, {name: "flat", worstCase: true}}}
	result := func(ours, large, flat int64) Result {
		return Result{
			Figure:  Figure{NS: ours, LlamaNS: 20_000, FloorNS: 1000},
			Targets: Targets{Speedup: 10, Floors: 2},
			Rows: map[string]Figure{
				"large": {NS: large, FloorNS: 10_000},
				"flat":  {NS: flat, LlamaNS: 50, FloorNS: 1},
			},
		}
	}
	require.Equal(t, []string{
		"at least 10× met",
		"2.0× the floor of 1.0 µs, at most 2× met",
		"never slower met",
		"grows 10.0×, linear met",
	}, b.verdicts(result(2000, 20_000, 50)))
	for _, verdict := range b.verdicts(result(2001, 30_000, 51)) {
		require.Contains(t, verdict, "MISSED")
	}
}
