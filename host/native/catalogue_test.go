package native_test

import (
	"encoding/binary"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/host/native"
	"github.com/wasmsample/wasmsample/internal/testenv"
)

// busy holds, for each stage, parameters with which it has work to do.
var busy = map[string][]p{
	"adaptive_p":      {{"target": 0.3, "decay": 0.5}},
	"dist":            {nil},
	"dry":             {{"multiplier": 2, "allowed_length": 1, "breakers": []string{"77"}}, {"multiplier": 2, "allowed_length": 1, "last_n": 9}},
	"epsilon_cutoff":  {{"epsilon": 0.02}},
	"eta_cutoff":      {{"eta": 0.05}},
	"grammar":         {{"regex": `(\d{2,5}[1-8]|\d)+`, "triggers": []any{"1"}}, {"gbnf": `root ::= [0-9]+`}},
	"greedy":          {nil},
	"guidance":        {{"scale": 1.5}},
	"infill":          {nil},
	"logit_bias":      {{"bias": p{"5": 20}}},
	"min_p":           {{"p": 0.1}},
	"min_tokens":      {{"n": 30}},
	"mirostat":        {{"version": 1, "tau": 3, "eta": 0.5}, {"version": 2, "tau": 3, "eta": 0.5}},
	"no_repeat_ngram": {{"n": 2}, {"n": 1, "last_n": 5}},
	"penalties":       {{"last_n": 8, "repeat": 1.2, "frequency": 0.3}, {"last_n": -1, "presence": 2}},
	"quadratic":       {{"factor": 0.2}},
	"softmax":         {nil},
	"tail_free":       {{"z": 0.9}},
	"temperature":     {{"t": 0.7}, {"t": 1, "range": 0.6}},
	"top_a":           {{"a": 0.5}},
	"top_k":           {{"k": 5}},
	"top_n_sigma":     {{"n": 1.5}},
	"top_p":           {{"p": 0.7}},
	"typical":         {{"p": 0.7}},
	"xtc":             {{"probability": 0.5}},
}

// A world is a vocabulary, and a few rows that recur so that history matters.
type world struct {
	env  host.Env
	rows [][]float32
}

func newWorld(size int) world {
	pieces := testenv.Vocab{"</s>"}
	for id := 1; id < size; id++ {
		pieces = append(pieces, strconv.Itoa(id))
	}
	w := world{host.Env{Vocab: pieces}, zipfRows(3, size)}
	w.rows[0][0] = slices.Max(w.rows[0]) // the end of the text is likely
	return w
}

// step samples the row for a place in the sequence.
func (w world) step(t *testing.T, chain *host.Chain, place int) (host.Token, error) {
	t.Helper()
	chain.SetNegative(w.rows[(place+1)%len(w.rows)])
	token, err := chain.Sample(t.Context(), w.rows[place%len(w.rows)])
	if err == nil {
		err = chain.Accept(t.Context(), token)
	}
	return token, err
}

func (w world) play(t *testing.T, chain *host.Chain, from, to int) (picks tokens) {
	t.Helper()
	for place := from; place < to; place++ {
		token, err := w.step(t, chain, place)
		require.NoError(t, err)
		picks = append(picks, token)
	}
	return picks
}

// forEveryStage gives a chain of each stage in turn, both before and after a cut.
func forEveryStage(t *testing.T, test func(t *testing.T, w world, build func() *host.Chain)) {
	t.Helper()
	w := newWorld(3000)
	for _, name := range native.Names() {
		require.NotEmpty(t, busy[name], "%s has no parameters to be tested with", name)
		description, err := native.Describe(name)
		require.NoError(t, err)
		for _, params := range busy[name] {
			for _, list := range []stages{{with(name, params)}, {topK, with(name, params)}} {
				if !description.Selects {
					list = append(list, dist)
				}
				t.Run(name, func(t *testing.T) {
					test(t, w, func() *host.Chain { return newChain(t, w.env, 5, list) })
				})
			}
		}
	}
}

func TestACloneContinuesExactlyAndIndependently(t *testing.T) {
	forEveryStage(t, func(t *testing.T, w world, build func() *host.Chain) {
		t.Helper()
		want, original := w.play(t, build(), 0, 80), build()
		w.play(t, original, 0, 20)
		twin, err := original.Fork(t.Context())
		require.NoError(t, err)
		stray, err := original.Fork(t.Context())
		require.NoError(t, err)
		for place := 20; place < 80; place++ {
			w.play(t, stray, place+1, place+3)
			require.Equal(t, want[place:place+1], w.play(t, twin, place, place+1))
			require.Equal(t, want[place:place+1], w.play(t, original, place, place+1))
		}
	})
}

func TestResetAndRestoreReplay(t *testing.T) {
	forEveryStage(t, func(t *testing.T, w world, build func() *host.Chain) {
		t.Helper()
		chain := build()
		want := w.play(t, chain, 0, 80)
		require.NoError(t, chain.Reset(t.Context()))
		require.Equal(t, want[:20], w.play(t, chain, 0, 20))

		var snapshot host.Snapshot
		require.NoError(t, chain.Snapshot(t.Context(), &snapshot))
		w.play(t, chain, 1, 50)
		require.NoError(t, chain.Restore(t.Context(), &snapshot))
		require.Equal(t, want[20:], w.play(t, chain, 20, 80))
	})
}

func TestNothingIsAllocatedPerToken(t *testing.T) {
	forEveryStage(t, func(t *testing.T, w world, build func() *host.Chain) {
		t.Helper()
		chain, ctx := build(), t.Context()
		var snapshot host.Snapshot
		var failures int
		// The first run grows the buffers, and is not counted. The mean of the others is rounded
		// down, which hides a stray allocation by the runtime.
		assert.Zero(t, testing.AllocsPerRun(4, func() {
			for place := range 20 {
				if _, err := w.step(t, chain, place); err != nil || chain.Snapshot(ctx, &snapshot) != nil || chain.Restore(ctx, &snapshot) != nil {
					failures++
				}
			}
			if chain.Reset(ctx) != nil {
				failures++
			}
		}))
		assert.Zero(t, failures)
	})
}

// CI runs this with each set of kernels. A stage that is added to the catalogue changes the sum.
func TestASeedPicksTheSameTokensOnEveryMachine(t *testing.T) {
	sum := crc32.NewIEEE()
	forEveryStage(t, func(t *testing.T, w world, build func() *host.Chain) {
		t.Helper()
		require.NoError(t, binary.Write(sum, binary.LittleEndian, w.play(t, build(), 0, 100)))
	})
	assert.Equal(t, uint32(0xe1c8cf37), sum.Sum32())
}

func TestExtremeRowsGiveALiveToken(t *testing.T) {
	const huge = 3e38
	forEveryStage(t, func(t *testing.T, w world, build func() *host.Chain) {
		t.Helper()
		random := rand.New(rand.NewPCG(4, 4))
		for _, values := range [][]float32{{0}, {huge, -huge}, {-huge}, {banned, banned, banned, 1}, {1e-44, 0, -1e-44}, {banned, huge, 0}} {
			logits := make([]float32, len(w.rows[0]))
			for id := range logits {
				logits[id] = values[random.IntN(len(values))]
			}
			for _, token := range (world{w.env, [][]float32{logits}}).play(t, build(), 0, 5) {
				require.NotEqual(t, banned, logits[token], "a row of %v", values)
			}
		}
	})
}
