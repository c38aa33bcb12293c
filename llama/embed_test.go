package llama_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/internal/gguf"
	"github.com/wasmsample/wasmsample/internal/testenv"
	"github.com/wasmsample/wasmsample/llama"
)

const embeddingContext = 300

func newEmbedder(t *testing.T, metadata gguf.Metadata) *llama.Embedder {
	t.Helper()
	model := load(t, testenv.TinyModel(t, metadata), llama.Options{})
	embedder, err := model.NewEmbedder(2, llama.SessionOptions{ContextSize: embeddingContext, Threads: 1})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, embedder.Close()) })
	return embedder
}

func embedWhole(t *testing.T, embedder *llama.Embedder, sequence int, text tokens) []float32 {
	t.Helper()
	vector, err := embedder.Add(sequence, text, 0, len(text))
	require.NoError(t, err)
	return vector
}

func distance(a, b []float32) float64 {
	var squares float64
	for i := range a {
		squares += float64((a[i] - b[i]) * (a[i] - b[i]))
	}
	return math.Sqrt(squares)
}

func TestAnEmbeddingInPiecesIsThatOfTheWholeText(t *testing.T) {
	for name, c := range map[string]struct {
		metadata gguf.Metadata
		// length fits one batch, so that llama.cpp itself pools the whole text.
		length int
	}{
		"mean":          {length: 100},
		"first token":   {length: 100, metadata: gguf.Metadata{"llama.pooling_type": uint32(2)}},
		"last token":    {length: 100, metadata: gguf.Metadata{"llama.pooling_type": uint32(3)}},
		"bidirectional": {length: embeddingContext, metadata: gguf.Metadata{"llama.attention.causal": false}},
	} {
		t.Run(name, func(t *testing.T) {
			embedder := newEmbedder(t, c.metadata)
			random := rand.New(rand.NewPCG(1, 2))
			text, other := randomTokens(random, c.length), randomTokens(random, c.length)
			want := embedWhole(t, embedder, 0, text)
			assert.InDelta(t, 1, distance(want, make([]float32, len(want))), 1e-5)

			var got []float32
			start := 0
			for _, end := range []int{1, 3, 70, c.length} {
				assert.Nil(t, got, "there is no vector before the end")
				assert.Greater(t, distance(want, embedWhole(t, embedder, 0, other)), 0.1)
				var err error
				got, err = embedder.Add(1, text, start, end)
				require.NoError(t, err)
				start = end
			}
			assert.Less(t, distance(want, got), 0.005)
		})
	}
}

func TestAnEmbedderTakesATextUpToItsContext(t *testing.T) {
	embedder := newEmbedder(t, nil)
	text := randomTokens(rand.New(rand.NewPCG(3, 4)), embeddingContext)
	assert.Equal(t, embedWhole(t, embedder, 0, text), embedWhole(t, embedder, 1, text))
	_, err := embedder.Add(0, append(text, 1), 0, 1)
	assert.ErrorIs(t, err, llama.ErrContextFull)
}
