package manifest_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/testenv"
	"github.com/wasmsample/wasmsample/internal/vocab/synthetic"
	"github.com/wasmsample/wasmsample/manifest"
)

func load(b *testing.B, stages string, options manifest.Options) *manifest.Recipe {
	b.Helper()
	recipe, err := manifest.Parse(b.Context(), "m", []byte("stages: ["+stages+"]"), options)
	require.NoError(b, err)
	b.Cleanup(func() { recipe.Close() })
	return recipe
}

// reportMicroseconds reports the median and the 99th percentile of times, each of which covers `each` calls.
func reportMicroseconds(b *testing.B, times []time.Duration, each, target float64) {
	b.Helper()
	slices.Sort(times)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(times[len(times)/2])/1e3/each, "µs")
	b.ReportMetric(float64(times[len(times)*99/100])/1e3/each, "µs-p99")
	b.ReportMetric(target, "µs-target")
}

// BenchmarkWarmChain makes chains with a Go plugin, slowly enough for the pool to keep up.
func BenchmarkWarmChain(b *testing.B) {
	recipe := load(b, "{native: min_p}, {wasm: xtc, params: {probability: 0.5}}, "+draw, manifest.Options{})
	var times []time.Duration
	for b.Loop() {
		start := time.Now()
		chain, err := recipe.NewChain(b.Context(), 1)
		times = append(times, time.Since(start))
		require.NoError(b, err)
		require.NoError(b, chain.Close())
		time.Sleep(20 * time.Millisecond)
	}
	reportMicroseconds(b, times, 1, 100)
}

// BenchmarkFortyRecords times all that a plugin adds to a token: the call, the meter and the checks.
func BenchmarkFortyRecords(b *testing.B) {
	reader := testenv.Applying(`(local $at i32) (local $end i32) (local $sum f32)
		(local.set $end (i32.add (local.tee $at @data) (i32.mul (i32.load @size) (i32.const 12))))
		(loop (local.set $sum (f32.add (local.get $sum) (f32.load offset=4 (local.get $at))))
		  (br_if 0 (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 12))) (local.get $end))))
		(f32.store @scratch (local.get $sum))`)
	for _, onFault := range []string{"fail", "skip"} {
		b.Run(onFault, func(b *testing.B) {
			recipe := load(b, "{wasm: r.wasm, on_fault: "+onFault+"}, "+draw, serving(reader.Code(b)))
			chain, err := recipe.NewChain(b.Context(), 1)
			require.NoError(b, err)
			defer chain.Close()
			stage, err := chain.Get(0)
			require.NoError(b, err)
			var c host.Candidates
			require.NoError(b, c.Reset(synthetic.Zipf(rand.New(rand.NewPCG(1, 1)), 128_256)))
			c.KeepTop(40)
			const batch = 1000
			var times []time.Duration
			ctx := b.Context()
			for b.Loop() {
				start := time.Now()
				for range batch {
					err = stage.Apply(ctx, &c)
				}
				times = append(times, time.Since(start))
				require.NoError(b, err)
			}
			reportMicroseconds(b, times, batch, 1)
		})
	}
}
