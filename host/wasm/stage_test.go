package wasm_test

import (
	"log/slog"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/host/wasm"
	"github.com/wasmsample/wasmsample/internal/testenv"
	"github.com/wasmsample/wasmsample/internal/vocab/synthetic"
)

func TestAGoPluginThroughItsLife(t *testing.T) {
	ctx := t.Context()
	log := new(transcript)
	options := wasm.Options{Limits: wasm.Limits{Memory: 32 << 20, Timeout: time.Hour}}
	module, err := wasm.Compile(ctx, testenv.BuildPlugin(t, "./testdata/echo"), options)
	require.NoError(t, err)
	defer module.Close()
	applyAndReadLog := func(stage host.Stage) string {
		c := row(t)
		require.NoError(t, stage.Apply(ctx, c))
		assert.Equal(t, "1:4 2:2.5 3:0 4:-Inf", show(c))
		return log.entries[len(log.entries)-1]
	}

	env := host.Env{Logger: slog.New(log)}
	stage := start(t, module, host.Params{"word": "é", "panic": true}, env)
	assert.Equal(t, "wasm echo", stage.Name())
	require.NoError(t, stage.(host.Primer).Prime(ctx, []host.Token{1, 2}))
	require.NoError(t, stage.Accept(ctx, 3))
	assert.Equal(t, "é;p1p2g3;false", applyAndReadLog(stage))
	assert.Equal(t, `say "hi";;false`, applyAndReadLog(start(t, module, nil, env)), "each stage is a fresh instance")

	clone, err := stage.Clone(ctx)
	require.NoError(t, err)
	defer clone.Close()
	saved, err := stage.(host.Snapshotter).SaveState(ctx, nil)
	require.NoError(t, err)
	require.NoError(t, clone.Accept(ctx, 4))
	assert.Equal(t, "é;p1p2g3g4;false", applyAndReadLog(clone))
	assert.Equal(t, "é;p1p2g3;false", applyAndReadLog(stage))

	for _, faulted := range []bool{false, true} {
		disturb := func() {
			require.NoError(t, stage.Accept(ctx, 5))
			if faulted {
				require.ErrorContains(t, stage.Accept(ctx, 13), "after writing: panic: unlucky")
			}
		}
		disturb()
		require.NoError(t, stage.(host.Snapshotter).RestoreState(ctx, saved))
		assert.Equal(t, "é;p1p2g3;false", applyAndReadLog(stage))
		disturb()
		require.NoError(t, stage.Reset(ctx))
		assert.Equal(t, "é;;false", applyAndReadLog(stage))
	}

	var c host.Candidates
	require.NoError(t, c.Reset(synthetic.Zipf(rand.New(rand.NewPCG(1, 1)), 1<<18)))
	sorter := start(t, module, host.Params{"word": "sort"}, env)
	require.NoError(t, sorter.Apply(ctx, &c), "the default fuel lets it sort the largest vocabulary")

	for range 2000 { // four times the memory limit in garbage, which its collector must keep up with
		applyAndReadLog(stage)
	}
}
