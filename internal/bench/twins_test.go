package bench

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/host/extism"
	"github.com/wasmsample/wasmsample/internal/bench/reference"
	"github.com/wasmsample/wasmsample/internal/testenv"
	"github.com/wasmsample/wasmsample/internal/vocab/synthetic"
	"github.com/wasmsample/wasmsample/llama"
	"github.com/wasmsample/wasmsample/manifest"
)

// A contender is one of the implementations that a benchmark compares.
type contender struct {
	pass  func() (time.Duration, error)
	times []time.Duration // the mean of each pass
}

// runInTurns runs a pass of each contender in every iteration of a benchmark.
func runInTurns(b *testing.B, contenders ...*contender) {
	b.Helper()
	for b.Loop() {
		for _, c := range contenders {
			mean, err := c.pass()
			require.NoError(b, err)
			c.times = append(c.times, mean)
		}
	}
	b.ReportMetric(0, "ns/op")
}

func (c *contender) microseconds() float64 { return float64(medianNS(c.times)) / 1e3 }

// microsecondsOver compares two contenders pass by pass, because the machine's speed drifts by more than
// they differ.
func (c *contender) microsecondsOver(base *contender) float64 {
	differences := make([]time.Duration, len(c.times))
	for i := range differences {
		differences[i] = c.times[i] - base.times[i]
	}
	return float64(medianNS(differences)) / 1e3
}

// ourContender starts a chain from a recipe, and closes the recipe.
func ourContender(b *testing.B, recipe *manifest.Recipe, set rowSet, prompt []host.Token) *contender {
	b.Helper()
	defer recipe.Close()
	ctx := b.Context()
	chain, err := recipe.NewChain(ctx, seed)
	require.NoError(b, err)
	b.Cleanup(func() { chain.Close() })
	return &contender{pass: func() (time.Duration, error) { return set.ourPass(ctx, chain, prompt) }}
}

// BenchmarkTwins times whole chains that differ only in whether one stage is a plugin.
func BenchmarkTwins(b *testing.B) {
	const addedTarget = 1 // the microseconds that a plugin may add after top_k
	set := rowSet{rows: makeRows(synthetic.Zipf, syntheticRows, VocabSize)}
	prompt, err := makeHistory(b.Context(), set.rows, 1024)
	require.NoError(b, err)
	for _, twin := range []struct {
		stage reference.Stage
		// ratioTarget is the maximum ratio to the native stage at the head of a chain, or 0 if there is none.
		ratioTarget float64
	}{
		{stage: stage("min_p", host.Params{"p": 0.05}), ratioTarget: 1.5},
		{stage: stage("top_a", host.Params{"a": 0.2}), ratioTarget: 1.5},
		{stage: stage("top_n_sigma", host.Params{"n": 1})},
		{stage: dry(1024)},
	} {
		b.Run(twin.stage.Name+"/head", func(b *testing.B) {
			plugin, native := timeTwins(b, set, prompt, nil, twin.stage)
			b.ReportMetric(plugin.microseconds()/native.microseconds(), "×native")
			if twin.ratioTarget > 0 {
				b.ReportMetric(twin.ratioTarget, "×native-target")
			}
		})
		b.Run(twin.stage.Name+"/after_top_k", func(b *testing.B) {
			topK := stage("top_k", host.Params{"k": 40})
			plugin, native := timeTwins(b, set, prompt, []reference.Stage{topK}, twin.stage)
			b.ReportMetric(plugin.microsecondsOver(native), "µs-added")
			b.ReportMetric(addedTarget, "µs-added-target")
		})
	}
}

// timeTwins reports the times of a stage as a plugin, as a native stage and, where it has the stage, in llama.cpp.
func timeTwins(
	b *testing.B, set rowSet, prompt []host.Token, before []reference.Stage, twin reference.Stage,
) (plugin, native *contender) {
	b.Helper()
	chainWith := func(s reference.Stage) Chain {
		return Chain{Stages: slices.Concat(before, []reference.Stage{s, stage("dist", nil)})}
	}
	start := func(s reference.Stage) *contender {
		recipe, err := chainWith(s).Recipe(b.Context(), manifest.Options{VocabSize: VocabSize})
		require.NoError(b, err)
		return ourContender(b, recipe, set, prompt)
	}
	plugin = start(asPlugin(twin))
	native = start(twin)
	if llama.Available && twin.Name != "top_a" {
		theirs := &contender{
			pass: func() (time.Duration, error) { return set.theirPass(b.Context(), chainWith(twin), prompt) },
		}
		runInTurns(b, plugin, native, theirs)
		b.ReportMetric(theirs.microseconds(), "µs-llama.cpp")
	} else {
		runInTurns(b, plugin, native)
	}
	b.ReportMetric(plugin.microseconds(), "µs-wasm")
	b.ReportMetric(native.microseconds(), "µs-native")
	return plugin, native
}

// BenchmarkExtism measures the time that one sampler adds to a chain, on each ABI.
func BenchmarkExtism(b *testing.B) {
	modules := map[string][]byte{
		"./core":   testenv.BuildPlugin(b, "../../examples/presence"),
		"./extism": testenv.BuildPlugin(b, "../../examples/extism"),
	}
	options := manifest.Options{
		Extism:  extism.Compile,
		Resolve: func(_ context.Context, name string) ([]byte, error) { return modules[name], nil },
	}
	for _, place := range []struct {
		name     string
		manifest string // with %s where the plugin goes
		rows     int
	}{
		{name: "after_top_k", manifest: "stages: [{native: top_k}, %s {native: dist}]", rows: 64},
		{name: "head", manifest: "stages: [%s {native: top_k}, {native: dist}]", rows: 2},
	} {
		b.Run(place.name, func(b *testing.B) {
			set := rowSet{rows: makeRows(synthetic.Zipf, place.rows, VocabSize)}
			start := func(plugin string) *contender {
				recipe, err := manifest.Parse(b.Context(), "m", fmt.Appendf(nil, place.manifest, plugin), options)
				require.NoError(b, err)
				return ourContender(b, recipe, set, make([]host.Token, 64))
			}
			without := start("")
			onCore := start("{wasm: ./core},")
			onExtism := start("{wasm: ./extism, trusted: true, limits: {timeout: 1m}},")
			runInTurns(b, without, onCore, onExtism)
			b.ReportMetric(onCore.microsecondsOver(without), "µs-core")
			b.ReportMetric(onExtism.microsecondsOver(without), "µs-extism")
		})
	}
}
