package bench

import (
	"context"
	"slices"
	"strings"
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

// passes holds each side's mean time in each turn.
type passes [][]time.Duration

func inTurns(b *testing.B, sides ...func() (time.Duration, error)) passes {
	b.Helper()
	times := make(passes, len(sides))
	for b.Loop() {
		for i, side := range sides {
			mean, err := side()
			require.NoError(b, err)
			times[i] = append(times[i], mean)
		}
	}
	b.ReportMetric(0, "ns/op")
	return times
}

func microseconds(times []time.Duration) float64 { return float64(median(slices.Clone(times))) / 1e3 }

// added compares two sides turn by turn, since the machine's speed drifts by more than they differ.
func (p passes) added(side, base int) float64 {
	differences := slices.Clone(p[side])
	for i := range differences {
		differences[i] -= p[base][i]
	}
	return microseconds(differences)
}

func started(b *testing.B, recipe *manifest.Recipe, err error) *host.Chain {
	b.Helper()
	require.NoError(b, err)
	defer recipe.Close()
	chain, err := recipe.NewChain(b.Context(), seed)
	require.NoError(b, err)
	b.Cleanup(func() { chain.Close() })
	return chain
}

// BenchmarkTwins times whole chains that differ only in whether one stage is a plugin.
func BenchmarkTwins(b *testing.B) {
	ctx, set := b.Context(), rowSet{rows: makeRows(synthetic.Zipf, syntheticRows, VocabSize)}
	prompt, err := history(ctx, set.rows, 1024)
	require.NoError(b, err)
	for _, twin := range []struct {
		reference.Stage
		// The targets, of which 0 is none: a ratio at the head of a chain, and microseconds added after top_k.
		ratio, added float64
	}{
		{stage("min_p", host.Params{"p": 0.05}), 1.5, 1},
		{stage("top_a", host.Params{"a": 0.2}), 1.5, 1},
		{stage("top_n_sigma", host.Params{"n": 1}), 0, 1},
		{stage("dry", host.Params{"multiplier": 0.8, "base": 1.75, "allowed_length": 2, "last_n": 1024, "breakers": []string{}}), 0, 1},
	} {
		for _, before := range [][]reference.Stage{nil, {stage("top_k", host.Params{"k": 40})}} {
			b.Run(twin.Name+[]string{"/head", "/after_top_k"}[len(before)], func(b *testing.B) {
				var sides []func() (time.Duration, error)
				var chain Chain
				for _, kind := range []string{"wasm ", ""} {
					chain.Stages = slices.Concat(before, []reference.Stage{stage(kind+twin.Name, twin.Params), stage("dist", nil)})
					recipe, err := chain.Recipe(ctx, manifest.Options{VocabSize: VocabSize})
					sampler := started(b, recipe, err)
					sides = append(sides, func() (time.Duration, error) { return set.ourPass(ctx, sampler, prompt) })
				}
				if llama.Available && twin.Name != "top_a" {
					sides = append(sides, func() (time.Duration, error) { return set.theirPass(ctx, chain, prompt) })
				}
				times := inTurns(b, sides...)
				for i, unit := range []string{"µs-wasm", "µs-native", "µs-llama.cpp"}[:len(times)] {
					b.ReportMetric(microseconds(times[i]), unit)
				}
				if before != nil {
					b.ReportMetric(times.added(0, 1), "µs-added")
					b.ReportMetric(twin.added, "µs-added-target")
				} else if b.ReportMetric(microseconds(times[0])/microseconds(times[1]), "×native"); twin.ratio > 0 {
					b.ReportMetric(twin.ratio, "×native-target")
				}
			})
		}
	}
}

// BenchmarkExtism times one sampler on each ABI, as what it adds to a chain.
func BenchmarkExtism(b *testing.B) {
	modules := map[string][]byte{"./core": testenv.BuildPlugin(b, "../../examples/presence"), "./extism": testenv.BuildPlugin(b, "../../examples/extism")}
	options := manifest.Options{Extism: extism.Compile, Resolve: func(_ context.Context, name string) ([]byte, error) { return modules[name], nil }}
	ctx := b.Context()
	for _, place := range []struct {
		name, stages string
		rows         int
	}{{"after_top_k", "{native: top_k}, HERE", 64}, {"head", "HERE {native: top_k},", 2}} {
		b.Run(place.name, func(b *testing.B) {
			set := rowSet{rows: makeRows(synthetic.Zipf, place.rows, VocabSize)}
			var sides []func() (time.Duration, error)
			for _, plugin := range []string{"", "{wasm: ./core},", "{wasm: ./extism, trusted: true, limits: {timeout: 1m}},"} {
				recipe, err := manifest.Parse(ctx, "m", []byte("stages: ["+strings.Replace(place.stages, "HERE", plugin, 1)+" {native: dist}]"), options)
				sampler := started(b, recipe, err)
				sides = append(sides, func() (time.Duration, error) { return set.ourPass(ctx, sampler, make([]host.Token, 64)) })
			}
			times := inTurns(b, sides...)
			b.ReportMetric(times.added(1, 0), "µs-core")
			b.ReportMetric(times.added(2, 0), "µs-extism")
		})
	}
}
