package manifest_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/host/wasm"
	"github.com/wasmsample/wasmsample/internal/testenv"
	"github.com/wasmsample/wasmsample/manifest"
)

// vandal bans the best token, and once it has seen token 2 traps after doing so.
var vandal = guest{Describe: testenv.OnDemand, More: "(global $seen (mut i32) (i32.const 0))", Bodies: bodies{
	"accept": "(global.set $seen (i32.eq (local.get $token) (i32.const 2)))",
	"apply":  "(call $bias (i32.const 1) (f32.const -inf)) (call $keep_top (i32.const 2)) (if (global.get $seen) (then unreachable))",
}}

func sample(t *testing.T, chain *host.Chain) host.Token {
	t.Helper()
	token, err := chain.Sample(t.Context(), []float32{1, 3, 2, 0})
	require.NoError(t, err)
	require.NoError(t, chain.Accept(t.Context(), token))
	return token
}

func TestASkipUndoesTheCallAndLastsForTheSequence(t *testing.T) {
	var log strings.Builder
	options := serving(vandal.Code(t))
	options.Logger = slog.New(slog.NewTextHandler(&log, nil))
	chain, err := parse(t, "stages: [{wasm: v.wasm, on_fault: skip}, {native: greedy}]", options).NewChain(t.Context(), 0)
	require.NoError(t, err)
	defer chain.Close()
	var early host.Snapshot
	require.NoError(t, chain.Snapshot(t.Context(), &early))

	assert.EqualValues(t, 2, sample(t, chain))
	require.NoError(t, chain.Skipped())
	assert.EqualValues(t, 1, sample(t, chain))
	assert.Len(t, chain.Survivors(), 4)
	require.ErrorContains(t, chain.Skipped(), "stage 1 (wasm test): plugin test, in sampler_apply: wasm error: unreachable")

	require.NoError(t, chain.Restore(t.Context(), &early))
	assert.EqualValues(t, 1, sample(t, chain))
	assert.Equal(t, 1, strings.Count(log.String(), "skipped for the rest of the sequence"))

	fork, err := chain.Fork(t.Context())
	require.NoError(t, err)
	defer fork.Close()
	assert.EqualValues(t, 1, sample(t, fork))
	require.Error(t, fork.Skipped())

	require.NoError(t, chain.Reset(t.Context()))
	require.NoError(t, chain.Skipped())
	assert.EqualValues(t, 2, sample(t, chain))
}

func TestSkipIsRefusedWhereTheSelectionNeedsTheStage(t *testing.T) {
	const plugin = "{wasm: p.wasm, on_fault: skip}"
	options := serving(guest{}.Code(t))
	for stages, allowed := range map[string]bool{
		plugin: false, "{native: top_k}, " + plugin: false, plugin + ", " + plugin: false, plugin + ", {native: softmax}": false,
		plugin + ", " + draw: true, draw + ", " + plugin: true,
	} {
		recipe, err := manifest.Parse(t.Context(), "m", []byte("stages: ["+stages+"]"), options)
		if allowed {
			require.NoError(t, err, stages)
			require.NoError(t, recipe.Close())
		} else {
			require.ErrorContains(t, err, "cannot be skip on the stage that selects", stages)
		}
	}
}

func TestACeilingBoundsAManifest(t *testing.T) {
	options := serving(testenv.Applying(spin).Code(t))
	options.Ceilings = wasm.Limits{Fuel: 5000}
	_, _, err := live(t.Context(), parse(t, "stages: [{wasm: p.wasm, limits: {fuel: 1e18}}, "+draw+"]", options))
	require.ErrorContains(t, err, "the fuel limit of 5000")
}

func TestAPinIsCheckedBeforeCompiling(t *testing.T) {
	options := serving(guest{}.Code(t))
	options.Precompile = func(context.Context, []byte, wasm.Options) error { return errors.New("it was compiled") }
	for pin, want := range map[string]string{"": "it was compiled", ", sha256: " + strings.Repeat("a", 64): "the manifest pins"} {
		_, err := manifest.Parse(t.Context(), "m", []byte("stages: [{wasm: p.wasm"+pin+"}]"), options)
		require.ErrorContains(t, err, want)
	}
}

func TestAnUpdateThatWouldBeSkippedFailsItsTrial(t *testing.T) {
	text := "stages: [{wasm: min_p, on_fault: skip}, {native: dist}]"
	w := watchText(t, &text, manifest.Options{VocabSize: 100})
	text = "stages: [{wasm: min_p, on_fault: skip, limits: {fuel: 10}}, {native: dist}]"
	require.ErrorContains(t, w.Reload(t.Context()), "fuel")
}

func TestAStageThatWouldBeSkippedOnTheHistoryIsNotMovedTo(t *testing.T) {
	options := serving(testenv.Guest{Bodies: map[string]string{"accept": "(if (i32.and (local.get $source) (local.get $token)) (then unreachable))"}}.Code(t))
	options.VocabSize = 2
	text := "stages: [{native: dist}]"
	w := watchText(t, &text, options)
	s := newSequence(t, w)
	text = "stages: [{wasm: p.wasm, on_fault: skip}, {native: dist}]"
	require.NoError(t, w.Reload(t.Context()))
	_, err := s.Update(t.Context(), []host.Token{1}, nil)
	require.ErrorContains(t, err, "unreachable")
	assert.Equal(t, 1, s.Len())
}
