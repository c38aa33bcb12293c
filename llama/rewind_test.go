package llama_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/gguf"
	"github.com/wasmsample/wasmsample/internal/model/tinymodel"
	"github.com/wasmsample/wasmsample/internal/testenv"
	"github.com/wasmsample/wasmsample/llama"
)

// rounding is what another batch can change in a logit. One wrong token changes many times more.
const rounding = 0.02

// eachMemory runs a test on a model of each kind of memory.
func eachMemory(t *testing.T, test func(t *testing.T, model *llama.Model, hasState bool)) {
	t.Helper()
	for name, m := range map[string]tinymodel.Model{
		"attention":                    {Architecture: tinymodel.Attention},
		"recurrent":                    {Architecture: tinymodel.Recurrent},
		"hybrid":                       {Architecture: tinymodel.Hybrid},
		"hybrid with a sliding window": {Architecture: tinymodel.Hybrid, Metadata: gguf.Metadata{"lfm2.attention.sliding_window": uint32(16)}},
	} {
		t.Run(name, func(t *testing.T) {
			m.Layers, m.Width = 2, 64
			test(t, load(t, testenv.RandomModel(t, m), llama.Options{GPULayers: new(0)}), m.Architecture != tinymodel.Attention)
		})
	}
}

func randomTokens(random *rand.Rand, count int) tokens {
	text := make(tokens, count)
	for i := range text {
		text[i] = host.Token(random.IntN(256))
	}
	return text
}

// randomLength is usually short, as a token or a rewind is, and sometimes spans checkpoints.
func randomLength(random *rand.Rand) int {
	return 1 + random.IntN([]int{1, 4, 40, 150}[random.IntN(4)])
}

func TestASessionAfterAnyRewindsIsAsIfNew(t *testing.T) {
	eachMemory(t, func(t *testing.T, model *llama.Model, _ bool) {
		t.Helper()
		random, session := rand.New(rand.NewPCG(1, 2)), newSession(t, model, 0)
		var text tokens
		for step := range 120 {
			if random.IntN(3) == 0 {
				count := min(randomLength(random), len(text))
				require.NoError(t, session.Rewind(count))
				text = text[:len(text)-count]
				continue
			}
			more := randomTokens(random, randomLength(random))
			text = append(text, more...)
			got, err := session.Decode(t.Context(), more)
			require.NoError(t, err)
			require.InDeltaSlice(t, logitsAfter(t, model, text), got, rounding, "step %d", step)
			require.Equal(t, tinymodel.ContextSize-len(text), session.Room())
		}
	})
}

func TestABatcherAfterAnyTruncationsIsAsIfNew(t *testing.T) {
	eachMemory(t, func(t *testing.T, model *llama.Model, hasState bool) {
		t.Helper()
		batcher, err := model.NewBatcher(3, llama.SessionOptions{Threads: 1})
		require.NoError(t, err)
		defer batcher.Close()
		random, restored := rand.New(rand.NewPCG(3, 4)), 0
		var texts [3]tokens
		for step := range 60 {
			var parts []llama.Part
			for _, id := range random.Perm(3)[random.IntN(3):] {
				if random.IntN(2) == 0 {
					wanted := max(0, len(texts[id])-randomLength(random))
					kept := batcher.Truncate(id, wanted)
					require.True(t, kept == wanted || hasState && kept < wanted, "kept %d of %d", kept, wanted)
					restored += min(kept, 1)
					texts[id] = texts[id][:kept]
				}
				more := randomTokens(random, randomLength(random))
				texts[id] = append(texts[id], more...)
				parts = append(parts, llama.Part{Sequence: id, Tokens: more, Rows: [][]float32{make([]float32, model.Size())}})
			}
			require.NoError(t, batcher.Decode(parts))
			for _, part := range parts {
				require.InDeltaSlice(t, logitsAfter(t, model, texts[part.Sequence]), part.Rows[0], rounding, "step %d", step)
			}
		}
		assert.Greater(t, restored, 20)
	})
}

func TestAPromptIsKeptThroughALongAnswer(t *testing.T) {
	eachMemory(t, func(t *testing.T, model *llama.Model, _ bool) {
		t.Helper()
		batcher, err := model.NewBatcher(1, llama.SessionOptions{Threads: 1})
		require.NoError(t, err)
		defer batcher.Close()
		random, logits := rand.New(rand.NewPCG(5, 6)), make([]float32, model.Size())
		// request reuses up to shared tokens of the last prompt, as the scheduler does, and returns how many.
		request := func(prompt tokens, shared, answer int) int {
			kept := batcher.Truncate(0, shared)
			require.NoError(t, batcher.Decode([]llama.Part{{Tokens: prompt[kept:], Rows: [][]float32{logits}}}))
			require.InDeltaSlice(t, logitsAfter(t, model, prompt), logits, rounding)
			for range answer {
				require.NoError(t, batcher.Decode([]llama.Part{{Tokens: randomTokens(random, 1), Rows: [][]float32{logits}}}))
			}
			return kept
		}
		system := randomTokens(random, 200)
		first := slices.Concat(system, randomTokens(random, 100))
		request(first, 0, 1000)
		assert.GreaterOrEqual(t, batcher.Truncate(0, 1290), 1290-64, "a rewind near the end")
		assert.GreaterOrEqual(t, request(first, 299, 500), 292, "the same prompt")
		assert.GreaterOrEqual(t, request(slices.Concat(first[:296], randomTokens(random, 50)), 296, 500), 292, "the next turn")

		request(slices.Concat(system, randomTokens(random, 100)), 200, 500)
		assert.Equal(t, 200, request(slices.Concat(system, randomTokens(random, 100)), 200, 0), "a system prompt that was shared before")
	})
}
