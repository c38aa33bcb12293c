package llama_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/testenv"
	"github.com/wasmsample/wasmsample/llama"
)

// rounding is what another batch can change in a logit. One wrong token changes many times more.
const rounding = 0.02

// eachMemory runs a test on a model of each kind of memory.
func eachMemory(t *testing.T, test func(t *testing.T, model *llama.Model, kind testenv.MemoryKind)) {
	t.Helper()
	for _, kind := range testenv.MemoryKinds {
		t.Run(kind.Name, func(t *testing.T) {
			test(t, load(t, testenv.RandomModel(t, kind.Model), llama.Options{GPULayers: new(0)}), kind)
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
	limits := []int{1, 4, 40, 150}
	return 1 + random.IntN(limits[random.IntN(len(limits))])
}

func TestABatcherAfterAnyTruncationsAndCopiesIsAsIfNew(t *testing.T) {
	eachMemory(t, func(t *testing.T, model *llama.Model, kind testenv.MemoryKind) {
		t.Helper()
		batcher := newBatcher(t, model, 3, 0)
		random := rand.New(rand.NewPCG(3, 4))
		var texts [3]tokens
		keptSome := 0
		for step := range 80 {
			if random.IntN(4) == 0 {
				from, to := random.IntN(3), random.IntN(3)
				batcher.Copy(from, to)
				texts[to] = slices.Clone(texts[from])
			}
			var parts []llama.Part
			for _, id := range random.Perm(3)[random.IntN(3):] {
				if random.IntN(2) == 0 {
					wanted := max(0, len(texts[id])-randomLength(random))
					kept := batcher.Truncate(id, wanted)
					require.LessOrEqual(t, kept, wanted)
					require.True(t, kept == wanted || kind.IsRecurrent || kind.HasWindow, "kept %d of %d", kept, wanted)
					keptSome += min(kept, 1)
					texts[id] = texts[id][:kept]
				}
				more := randomTokens(random, randomLength(random))
				texts[id] = append(texts[id], more...)
				parts = append(parts, llama.Part{Sequence: id, Tokens: more, Rows: newRows(model, 1)})
			}
			require.NoError(t, batcher.Decode(parts))
			for _, part := range parts {
				want := logitsAfter(t, model, texts[part.Sequence])
				require.InDeltaSlice(t, want, part.Rows[0], rounding, "step %d", step)
			}
		}
		assert.Greater(t, keptSome, 20)
	})
}

func TestTruncatingNeverKeepsAWindowThatWasOverwritten(t *testing.T) {
	eachMemory(t, func(t *testing.T, model *llama.Model, _ testenv.MemoryKind) {
		t.Helper()
		batcher := newBatcher(t, model, 2, 0)
		random := rand.New(rand.NewPCG(7, 8))
		text := randomTokens(random, 100)
		decodeOne(t, model, batcher, 1, randomTokens(random, 10))
		decodeOne(t, model, batcher, 0, text)
		// llama.cpp writes these from the start of its cache, on over the tokens that have left text's window.
		batcher.Truncate(1, 0)
		decodeOne(t, model, batcher, 1, randomTokens(random, 80))

		kept := batcher.Truncate(0, 50)
		got := decodeOne(t, model, batcher, 0, text[kept:51])
		assert.InDeltaSlice(t, logitsAfter(t, model, text[:51]), got, rounding)
	})
}

func TestAPromptIsKeptThroughALongAnswer(t *testing.T) {
	eachMemory(t, func(t *testing.T, model *llama.Model, _ testenv.MemoryKind) {
		t.Helper()
		batcher := newBatcher(t, model, 1, 0)
		random := rand.New(rand.NewPCG(5, 6))
		// request reuses up to shared tokens of the last prompt, as the scheduler does, and returns how many.
		request := func(prompt tokens, shared, answerLength int) int {
			kept := batcher.Truncate(0, shared)
			got := decodeOne(t, model, batcher, 0, prompt[kept:])
			require.InDeltaSlice(t, logitsAfter(t, model, prompt), got, rounding)
			for range answerLength {
				decodeOne(t, model, batcher, 0, randomTokens(random, 1))
			}
			return kept
		}
		system := randomTokens(random, 200)
		newChat := func() tokens { return slices.Concat(system, randomTokens(random, 100)) }
		first := newChat()
		request(first, 0, 1000)
		assert.GreaterOrEqual(t, batcher.Truncate(0, 1290), 1290-64, "a rewind near the end")
		assert.GreaterOrEqual(t, request(first, 299, 500), 292, "the same prompt")
		nextTurn := slices.Concat(first[:296], randomTokens(random, 50))
		assert.GreaterOrEqual(t, request(nextTurn, 296, 500), 292, "the next turn")

		request(newChat(), 200, 500)
		assert.Equal(t, 200, request(newChat(), 200, 0), "a system prompt that was shared before")
	})
}
