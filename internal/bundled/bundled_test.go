package bundled_test

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/host/native"
	"github.com/wasmsample/wasmsample/host/wasm"
	"github.com/wasmsample/wasmsample/internal/bundled"
	"github.com/wasmsample/wasmsample/internal/synthetic"
	"github.com/wasmsample/wasmsample/internal/testenv"
)

func TestModulesAreNotStale(t *testing.T) {
	require.Equal(t, []string{"mirostat", "xtc"}, bundled.Names())
	for _, name := range bundled.Names() {
		code, err := bundled.Module(name)
		require.NoError(t, err)
		if !bytes.Contains(code, []byte(runtime.Version())) {
			testenv.Missing(t, "the release of Go that built the bundled plugins (PLUGIN_GO in the Makefile)")
		}
		fresh := testenv.BuildPlugin(t, "../../plugins/"+name)
		assert.True(t, bytes.Equal(code, fresh), "%s.wasm is stale: run `make plugins`", name)
	}
}

var twinParams = map[string][]host.Params{
	"xtc": {
		{"probability": 0.5}, {"probability": 1, "threshold": 0.02, "min_keep": 38}, {"probability": 0.9, "threshold": 0},
		{"probability": 1, "threshold": 0.03, "protect": []any{"7", 5, "<eos>"}}, {"probability": 0}, {"probability": 1, "threshold": 0.6},
	},
	"mirostat": {nil, {"tau": 2, "eta": 0.5}, {"tau": 0}, {"version": 1}, {"version": 1, "tau": 2, "m": 10}},
}

var badParams = []host.Params{
	{"probability": 2}, {"probability": 1, "threshold": -1}, {"probability": 1, "min_keep": 0.5}, {"chance": 1}, {"probability": 1, "protect": "x"},
	{"version": 0}, {"tau": -1}, {"eta": 1e9}, {"m": 1},
}

func TestPluginsMatchTheirNativeTwins(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	var rows [][]float32
	for i := range 150 {
		row := synthetic.Zipf(random, 3000)
		for id := range row {
			if i%10 == 0 && id%3 == 0 {
				row[id] = float32(math.Inf(-1))
			}
		}
		rows = append(rows, row)
	}
	vocab := make(testenv.Vocab, 3000)
	for id := range vocab {
		if vocab[id] = strconv.Itoa(id); id%9 == 0 {
			vocab[id] = "</s>"
		}
	}
	env := host.Env{Vocab: vocab}
	for name, paramSets := range twinParams {
		code, err := bundled.Module(name)
		require.NoError(t, err)
		module, err := wasm.Compile(t.Context(), code, wasm.Options{})
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, module.Close()) })

		for _, params := range paramSets {
			for _, topK := range []int{0, 1, 40} {
				nativeStage, nativeErr := native.New(name, params, env, seed)
				plugin, err := module.NewStage(t.Context(), params, env, seed)
				require.NoError(t, errors.Join(nativeErr, err))
				want, chain := picks(t, around(t, nativeStage, topK), rows), around(t, plugin, topK)

				require.Equal(t, want[:50], picks(t, chain, rows[:50]), "%s %v", name, params)
				clone, err := chain.Fork(t.Context())
				require.NoError(t, err)
				require.Equal(t, want[50:], picks(t, chain, rows[50:]), "%s %v", name, params)
				require.Equal(t, want[50:], picks(t, clone, rows[50:]), "%s %v, cloned", name, params)
				require.NoError(t, errors.Join(clone.Close(), chain.Reset(t.Context())))
				require.Equal(t, want, picks(t, chain, rows), "%s %v, reset", name, params)

				ctx := t.Context()
				assert.Zero(t, testing.AllocsPerRun(20, func() { _, err = chain.Sample(ctx, rows[1]) }), "%s %v", name, params)
				require.NoError(t, errors.Join(err, chain.Close()))
			}
		}
		for _, params := range badParams {
			_, want := native.New(name, params, host.Env{}, seed)
			_, err := module.NewStage(t.Context(), params, host.Env{}, seed)
			require.Error(t, want)
			require.EqualError(t, err, want.Error())
		}
	}
}

const seed = 99

// around puts top_k before a stage, and dist after one that does not select.
func around(t *testing.T, stage host.Stage, topK int) *host.Chain {
	t.Helper()
	cut, err := native.New("top_k", host.Params{"k": topK}, host.Env{}, seed)
	require.NoError(t, err)
	chain := host.NewChain(host.Env{}, seed)
	require.NoError(t, errors.Join(chain.Add(cut), chain.Add(stage)))
	if !slices.Contains([]string{"mirostat", "wasm mirostat"}, stage.Name()) {
		dist, err := native.New("dist", nil, host.Env{}, seed)
		require.NoError(t, errors.Join(err, chain.Add(dist)))
	}
	return chain
}

func picks(t *testing.T, chain *host.Chain, rows [][]float32) (tokens []host.Token) {
	t.Helper()
	for _, row := range rows {
		token, err := chain.Sample(t.Context(), row)
		require.NoError(t, err)
		require.NoError(t, chain.Accept(t.Context(), token))
		tokens = append(tokens, token)
	}
	return tokens
}
