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

// bansThenTraps bans the best token and cuts the rest. After token 2 it also traps, once it has done that.
var bansThenTraps = guest{
	Describe: testenv.OnDemand,
	More:     "(global $seen (mut i32) (i32.const 0))",
	Bodies: bodies{
		"accept": "(global.set $seen (i32.eq (local.get $token) (i32.const 2)))",
		"apply": `(call $bias (i32.const 1) (f32.const -inf))
			(call $keep_top (i32.const 2))
			(if (global.get $seen) (then unreachable))`,
	},
}

func sample(t *testing.T, chain *host.Chain) host.Token {
	t.Helper()
	token, err := chain.Sample(t.Context(), []float32{1, 3, 2, 0})
	require.NoError(t, err)
	require.NoError(t, chain.Accept(t.Context(), token))
	return token
}

func TestASkipUndoesTheCallAndLastsForTheSequence(t *testing.T) {
	var log strings.Builder
	options := serving(bansThenTraps.Code(t))
	options.Logger = slog.New(slog.NewTextHandler(&log, nil))
	recipe := parse(t, "stages: [{wasm: v.wasm, on_fault: skip}, {native: greedy}]", options)
	chain, err := recipe.NewChain(t.Context(), 0)
	require.NoError(t, err)
	defer chain.Close()
	var early host.Snapshot
	require.NoError(t, chain.Snapshot(t.Context(), &early))

	assert.EqualValues(t, 2, sample(t, chain))
	require.NoError(t, chain.Skipped())
	assert.EqualValues(t, 1, sample(t, chain))
	assert.Len(t, chain.Survivors(), 4)
	require.ErrorContains(t, chain.Skipped(),
		"stage 1 (wasm test): plugin test, in sampler_apply: wasm error: unreachable")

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
		plugin:                         false,
		"{native: top_k}, " + plugin:   false,
		plugin + ", " + plugin:         false,
		plugin + ", {native: softmax}": false,
		plugin + ", " + draw:           true,
		draw + ", " + plugin:           true,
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
	options := serving(testenv.Applying(endlessLoop).Code(t))
	options.Ceilings = wasm.Limits{Fuel: 5000}
	_, _, err := runSequence(t.Context(), parse(t, "stages: [{wasm: p.wasm, limits: {fuel: 1e18}}, "+draw+"]", options))
	require.ErrorContains(t, err, "the fuel limit of 5000")
}

func TestAPinIsCheckedBeforeCompiling(t *testing.T) {
	options := serving(guest{}.Code(t))
	options.Precompile = func(context.Context, []byte, wasm.Options) error { return errors.New("it was compiled") }
	for pin, want := range map[string]string{
		"":                                     "it was compiled",
		", sha256: " + strings.Repeat("a", 64): "the manifest pins",
	} {
		_, err := manifest.Parse(t.Context(), "m", []byte("stages: [{wasm: p.wasm"+pin+"}]"), options)
		require.ErrorContains(t, err, want)
	}
}

func TestAnUpdateThatWouldBeSkippedFailsItsTrial(t *testing.T) {
	_, edit := editable(t, "{wasm: min_p, on_fault: skip}, {native: dist}", manifest.Options{VocabSize: 100})
	require.ErrorContains(t, edit("{wasm: min_p, on_fault: skip, limits: {fuel: 10}}, {native: dist}"), "fuel")
}

func TestASequenceDoesNotMoveIfItsHistoryMakesANewStageFault(t *testing.T) {
	const trapOnPromptToken1 = "(if (i32.and (local.get $source) (local.get $token)) (then unreachable))"
	options := serving(guest{Bodies: bodies{"accept": trapOnPromptToken1}}.Code(t))
	options.VocabSize = 2
	w, edit := editable(t, "{native: dist}", options)
	s := newSequence(t, w)
	require.NoError(t, edit("{wasm: p.wasm, on_fault: skip}, {native: dist}"))
	_, err := s.Update(t.Context(), []host.Token{1}, nil)
	require.ErrorContains(t, err, "unreachable")
	assert.Equal(t, 1, s.Len())
}
