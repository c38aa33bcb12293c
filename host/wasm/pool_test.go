package wasm

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/testenv"
)

// settled waits for the pool to stop filling, and returns the bytes that it holds.
func settled(t *testing.T) (held int64) {
	t.Helper()
	require.Eventually(t, func() bool {
		warm.mu.Lock()
		defer warm.mu.Unlock()
		held = warm.held
		return !warm.quick.warming && !warm.slow.warming
	}, time.Minute, time.Millisecond)
	return held
}

func prepare(t *testing.T, g testenv.Guest) (*Module, host.Factory) {
	t.Helper()
	module, err := Compile(t.Context(), g.Code(t), Options{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, module.Close()) })
	factory, err := module.Prepare(t.Context(), nil, host.Env{})
	require.NoError(t, err)
	return module, factory
}

// The hoarder keeps each token in a global, in its memory and in pages that it adds, and forgets
// nothing on reset. Its apply fails if it finds any.
var hoarder = testenv.Guest{More: "(global $seen (mut i32) (i32.const 0))", Bodies: map[string]string{
	"init": "(drop (memory.grow (i32.const 1)))",
	"accept": `(global.set $seen (local.get $token)) (i32.store @scratch (local.get $token))
		(memory.fill (i32.const 65536) (local.get $token) (i32.const 65536))`,
	"apply": "(return (i32.or (global.get $seen) (i32.or (i32.load @scratch) (i32.load (i32.const 100000)))))",
}}

func TestAHoarderFindsNothingOfAnEarlierSequence(t *testing.T) {
	_, factory := prepare(t, hoarder)
	for i := range 100 {
		if i%2 == 0 {
			settled(t)
		}
		stage, err := factory(t.Context(), 1)
		require.NoError(t, err)
		var c host.Candidates
		require.NoError(t, c.Reset([]float32{1, 2}))
		require.NoError(t, stage.Apply(t.Context(), &c))
		require.NoError(t, stage.Accept(t.Context(), 1))
		if i == 99 {
			require.ErrorContains(t, stage.Apply(t.Context(), &c), "status", "it does find its own sequence's")
		}
		require.NoError(t, stage.Close())
	}
}

func TestThePoolFollowsDemandWithinItsSize(t *testing.T) {
	t.Cleanup(func() { SetPoolSize(DefaultPoolSize) })
	burst := func(factory host.Factory) {
		warm.mu.Lock()
		warm.stocks.Front().Value.(*stock).wanted = 8 // as after three misses
		warm.mu.Unlock()
		stage, err := factory(t.Context(), 1)
		require.NoError(t, err)
		require.NoError(t, stage.Close())
	}
	first, factory := prepare(t, testenv.Guest{})
	one := settled(t)
	require.Positive(t, one)
	burst(factory)
	require.Equal(t, 8*one, settled(t))

	SetPoolSize(5 * one)
	require.Equal(t, 5*one, settled(t))
	second, factory := prepare(t, testenv.Guest{})
	burst(factory)
	require.Equal(t, 5*one, settled(t))
	assert.Empty(t, first.stocks[0].ready, "the one that has gone longer unused gives way")

	burst(factory)
	require.NoError(t, second.Close())
	assert.Zero(t, settled(t))
	assert.Zero(t, second.users.Load())
	assert.EqualValues(t, 1, first.users.Load())
}

func TestSharedCodeIsFreedWithItsLastUser(t *testing.T) {
	module, factory := prepare(t, testenv.Guest{})
	stage, err := factory(t.Context(), 1)
	require.NoError(t, err)
	shared, err := module.Share()
	require.NoError(t, err)
	settled(t)
	for i, closer := range []interface{ Close() error }{module, shared, stage} {
		require.NoError(t, closer.Close())
		assert.EqualValues(t, 2-i, module.users.Load())
	}
}

func TestWASIHasEachFunctionOfPreview1(t *testing.T) {
	runtime := wazero.NewRuntime(t.Context())
	defer runtime.Close(t.Context())
	compiled, err := wasi_snapshot_preview1.NewBuilder(runtime).Compile(t.Context())
	require.NoError(t, err)
	require.Len(t, wasiImports, len(compiled.ExportedFunctions()))
	for name, function := range compiled.ExportedFunctions() {
		assert.Equal(t, signatureOf(function).String(), wasiImports[name].String(), name)
	}
}

func TestAStockGrowsOnMissesButNotPastItsShareOfTime(t *testing.T) {
	module, _ := prepare(t, testenv.Guest{})
	s := module.stocks[0]
	for startTime, want := range map[time.Duration]int{time.Millisecond: mostInStock, 99 * time.Millisecond: 10, time.Minute: 1} {
		for range 7 {
			warm.missed(s, startTime)
		}
		settled(t)
		assert.Equal(t, want, s.wanted)
	}
}
