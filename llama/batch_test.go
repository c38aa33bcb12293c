package llama_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/internal/testenv"
	"github.com/wasmsample/wasmsample/llama"
)

func newBatcher(t *testing.T, model *llama.Model, sequences, contextSize int) *llama.Batcher {
	t.Helper()
	batcher, err := model.NewBatcher(sequences, llama.SessionOptions{ContextSize: contextSize, Threads: 1})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, batcher.Close()) })
	return batcher
}

// decodeOne adds tokens to one of a batcher's sequences, and returns the logits for the next.
func decodeOne(t *testing.T, model *llama.Model, batcher *llama.Batcher, sequence int, text tokens) []float32 {
	t.Helper()
	rows := newRows(model, 1)
	require.NoError(t, batcher.Decode([]llama.Part{{Sequence: sequence, Tokens: text, Rows: rows}}))
	return rows[0]
}

func newRows(model *llama.Model, count int) [][]float32 {
	rows := make([][]float32, count)
	for i := range rows {
		rows[i] = make([]float32, model.Size())
	}
	return rows
}

func TestABatcherKeepsItsSequencesApart(t *testing.T) {
	model := load(t, testenv.TinyModel(t, nil), llama.Options{})
	batcher := newBatcher(t, model, 3, 16)
	a, b := newRows(model, 1), newRows(model, 1)
	require.NoError(t, batcher.Decode([]llama.Part{
		{Sequence: 2, Tokens: tokens{1, 2, 3}},
		{Sequence: 0, Tokens: tokens{7, 8}, Rows: b},
	}))
	assert.InDeltaSlice(t, logitsAfter(t, model, tokens{7, 8}), b[0], rounding)

	assert.Equal(t, 1, batcher.Truncate(0, 1))
	require.NoError(t, batcher.Decode([]llama.Part{
		{Sequence: 0, Tokens: tokens{9}, Rows: b},
		{Sequence: 2, Tokens: tokens{4}, Rows: a},
	}))
	assert.InDeltaSlice(t, logitsAfter(t, model, tokens{1, 2, 3, 4}), a[0], rounding)
	assert.InDeltaSlice(t, logitsAfter(t, model, tokens{7, 9}), b[0], rounding)
}

func TestABatcherRefusesBadParts(t *testing.T) {
	model := load(t, testenv.TinyModel(t, nil), llama.Options{GPULayers: new(0)})
	batcher := newBatcher(t, model, 3, 16)
	for name, part := range map[string]llama.Part{
		"no such sequence":      {Sequence: 3, Tokens: tokens{1}},
		"no tokens":             {},
		"no such token":         {Tokens: tokens{-1}},
		"more than a batch":     {Tokens: make(tokens, batcher.Size(false)+1)},
		"more than can repeat":  {Tokens: make(tokens, llama.RepeatableBatchSize+1), Repeatable: true},
		"more rows than tokens": {Tokens: tokens{1}, Rows: newRows(model, 2)},
	} {
		assert.Error(t, batcher.Decode([]llama.Part{part}), name)
	}
}

func TestBatchersOfOneModelGetTheirOwnOutcomes(t *testing.T) {
	model := load(t, testenv.TinyModel(t, nil), llama.Options{GPULayers: new(0)})
	texts := map[string]tokens{"short": {1, 2, 3}, "shorter": {7, 8}, "too long to fit twice": make(tokens, 500)}
	for name, text := range texts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			batcher := newBatcher(t, model, 1, 256) // with room for one batch more
			want := logitsAfter(t, model, text[:2])
			for range 50 {
				batcher.Truncate(0, 0)
				assert.InDeltaSlice(t, want, decodeOne(t, model, batcher, 0, text[:2]), rounding)
				require.NoError(t, batcher.Decode([]llama.Part{{Tokens: text}}))
				if len(text) > 128 {
					require.ErrorContains(t, batcher.Decode([]llama.Part{{Tokens: text}}), "status 1")
				}
			}
		})
	}
}

func TestClosingAModelLeavesNoFileOpen(t *testing.T) {
	path := testenv.TinyModel(t, nil)
	openAfterUse := func() int {
		model := load(t, path, llama.Options{})
		batcher := newBatcher(t, model, 1, 16)
		decodeOne(t, model, batcher, 0, tokens{1})
		require.NoError(t, batcher.Close())
		require.NoError(t, model.Close())
		require.NoError(t, model.Close(), "closing again")
		open, err := os.ReadDir("/dev/fd")
		require.NoError(t, err)
		return len(open)
	}
	first := openAfterUse()
	assert.LessOrEqual(t, openAfterUse(), first)
}
