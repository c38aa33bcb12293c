package bench

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/synthetic"
	"github.com/wasmsample/wasmsample/internal/testenv"
	"github.com/wasmsample/wasmsample/manifest"
)

func ourSide(tb testing.TB, chain Chain, cacheDir string) *host.Chain {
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
		ours, random := ourSide(t, chain, cacheDir), rand.New(rand.NewPCG(1, 1))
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
	rows, cacheDir := New(nil, 0, "").synthetic, b.TempDir()
	for _, chain := range Chains() {
		b.Run(chain.Name, func(b *testing.B) {
			ours, ctx := ourSide(b, chain, cacheDir), b.Context()
			var means []float64
			for b.Loop() {
				require.NoError(b, ours.Reset(ctx))
				mean, err := pass(rows, true, sampleAndAccept(ctx, ours))
				require.NoError(b, err)
				means = append(means, float64(mean))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(slices.Min(means), "ns/token")
		})
	}
}
