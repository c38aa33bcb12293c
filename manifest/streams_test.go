package manifest_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/host/native"
	"github.com/wasmsample/wasmsample/host/wasm"
	"github.com/wasmsample/wasmsample/internal/testenv"
	"github.com/wasmsample/wasmsample/manifest"
)

// coin returns a plugin that boosts token 0 if its draw is under a half. With 64 bits, the second
// word of the draw decides.
func coin(t *testing.T, bits int) []byte {
	t.Helper()
	body := "(if (i32.ge_s (call $random_u32) (i32.const 0)) (then (call $bias (i32.const 0) (f32.const 30))))"
	if bits == 64 {
		body = "(drop (call $random_u32))" + body
	}
	return testenv.Applying(body).Code(t)
}

// shareOfFirst measures how often token 0 is picked from two equal logits: within one long sequence, and
// as the first token of many sequences.
func shareOfFirst(t *testing.T, newChain func(seed int64) *host.Chain) (inOne, asFirst float64) {
	t.Helper()
	const draws = 2000
	isFirst := func(chain *host.Chain) float64 {
		token, err := chain.Sample(t.Context(), []float32{0.0001, 0})
		require.NoError(t, err)
		return float64(1 - token)
	}
	long := newChain(1)
	defer long.Close()
	for seed := range int64(draws) {
		short := newChain(seed)
		inOne += isFirst(long)
		asFirst += isFirst(short)
		require.NoError(t, short.Close())
	}
	return inOne / draws, asFirst / draws
}

func assertShare(t *testing.T, want float64, newChain func(seed int64) *host.Chain) {
	t.Helper()
	inOne, asFirst := shareOfFirst(t, newChain)
	assert.InDelta(t, want, inOne, 0.04)
	assert.InDelta(t, want, asFirst, 0.04)
}

func chainsOf(t *testing.T, recipe *manifest.Recipe) func(int64) *host.Chain {
	t.Helper()
	return func(seed int64) *host.Chain {
		chain, err := recipe.NewChain(t.Context(), seed)
		require.NoError(t, err)
		return chain
	}
}

func TestEachStageHasItsOwnRandomStream(t *testing.T) {
	for _, bits := range []int{32, 64} {
		for stages, want := range map[string]float64{
			"{wasm: p.wasm}":                 0.75,
			"{wasm: p.wasm}, {wasm: p.wasm}": 0.875,
			"{wasm: p.wasm, on_fault: skip}, {wasm: p.wasm, on_fault: skip}": 0.875,
		} {
			assertShare(t, want, chainsOf(t, parse(t, "stages: ["+stages+", {native: dist}]", serving(coin(t, bits)))))
		}
	}
	// Each xtc removes token 0 half the time, and greedy picks it otherwise.
	const xtc = "{native: xtc, params: {probability: 0.5}}, "
	assertShare(t, 0.25, chainsOf(t, parse(t, "stages: ["+xtc+xtc+"{native: greedy}]", manifest.Options{})))
}

func TestEachStageAddedInGoHasItsOwnRandomStream(t *testing.T) {
	module, err := wasm.Compile(t.Context(), coin(t, 64), wasm.Options{})
	require.NoError(t, err)
	defer module.Close()
	assertShare(t, 0.875, func(seed int64) *host.Chain {
		outer, inner := host.NewChain(host.Env{}, seed), host.NewChain(host.Env{}, seed)
		require.NoError(t, outer.Add(inner))
		for _, chain := range []*host.Chain{outer, inner} {
			plugin, err := module.NewStage(t.Context(), nil, host.Env{}, seed)
			require.NoError(t, err)
			require.NoError(t, chain.Add(plugin))
		}
		dist, err := native.New("dist", nil, host.Env{}, seed)
		require.NoError(t, err)
		require.NoError(t, outer.Add(dist))
		return outer
	})
}

func TestEachCustomStageHasItsOwnRandomStream(t *testing.T) {
	factory := func(_ context.Context, seed int64) (host.Stage, error) {
		random := host.NewRandom(seed)
		return host.Func("coin", func(_ context.Context, c *host.Candidates) error {
			if random.Float64() < 0.5 {
				c.SetLogit(0, 30)
			}
			return nil
		}), nil
	}
	prepare := func(context.Context, host.Params, host.Env) (host.Factory, error) { return factory, nil }
	options := manifest.Options{Stages: map[string]manifest.Stage{"coin": {Prepare: prepare}}}
	assertShare(t, 0.875, chainsOf(t, parse(t, "stages: [{native: coin}, {native: coin}, {native: dist}]", options)))
}

func TestAStreamDependsOnNeitherPositionNorCode(t *testing.T) {
	want := picks(t, parse(t, "stages: [{wasm: p.wasm}, {native: dist}]", serving(coin(t, 32))), 3)
	rebuilt := append(coin(t, 32), "\x00\x02\x01x"...) // a custom section
	const moved = "stages: [{native: temperature, params: {t: 1}}, {wasm: p.wasm}, {native: dist}]"
	assert.Equal(t, want, picks(t, parse(t, moved, serving(rebuilt)), 3))
}

func TestAStageInsertedBeforeOneOfItsKindHasItsOwnRandomStream(t *testing.T) {
	options := serving(coin(t, 32))
	options.VocabSize = 2
	w, edit := editable(t, "{wasm: p.wasm}, {native: dist}", options)
	s := newSequence(t, w)
	require.NoError(t, edit("{wasm: p.wasm, params: {new: true}}, {wasm: p.wasm}, {native: dist}"))
	moved, err := s.Update(t.Context(), nil, nil)
	require.NoError(t, err)
	require.True(t, moved)
	inOne, _ := shareOfFirst(t, func(int64) *host.Chain {
		fork, err := s.Fork(t.Context())
		require.NoError(t, err)
		return fork
	})
	assert.InDelta(t, 0.875, inOne, 0.04)
}
