package llama_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/internal/gguf"
	"github.com/wasmsample/wasmsample/internal/testenv"
	"github.com/wasmsample/wasmsample/llama"
)

func loadAs(t *testing.T, kind testenv.MemoryKind, matrices gguf.Type) *llama.Model {
	t.Helper()
	kind.Model.Matrices = matrices
	return load(t, testenv.RandomModel(t, kind.Model), llama.Options{GPULayers: new(0)})
}

func TestCheckRepeatableTellsWhichModelsRepeat(t *testing.T) {
	check := func(kind testenv.MemoryKind, matrices gguf.Type) bool {
		repeats, err := newBatcher(t, loadAs(t, kind, matrices), 2, 256).CheckRepeatable()
		require.NoError(t, err)
		return repeats
	}
	for _, kind := range testenv.MemoryKinds {
		assert.Equal(t, !kind.IsRecurrent, check(kind, gguf.Q8), kind.Name)
	}
	assert.False(t, check(testenv.MemoryKinds[0], gguf.F16))
}

func newRepeatableSession(t *testing.T, model *llama.Model, threads int) *llama.Session {
	t.Helper()
	session, err := model.NewSession(llama.SessionOptions{Threads: threads, Repeatable: true})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, session.Close()) })
	return session
}

// These tests compare every row, since Q8_0 rounds most small differences away.

func TestARepeatableSessionsLogitsDependOnItsTokensAlone(t *testing.T) {
	model := loadAs(t, testenv.MemoryKinds[0], gguf.Q8)
	text := randomTokens(rand.New(rand.NewPCG(1, 2)), 750)
	want, err := newRepeatableSession(t, model, 1).Append(t.Context(), text, len(text))
	require.NoError(t, err)
	oneByOne := newRepeatableSession(t, model, 2)
	const first = 500 // llama.cpp would split a lone token's attention only in a long context
	_, err = oneByOne.Decode(t.Context(), text[:first])
	require.NoError(t, err)
	for i := first; i < len(text); i++ {
		got, err := oneByOne.Decode(t.Context(), text[i:i+1])
		require.NoError(t, err)
		require.True(t, slices.Equal(want[i], got), "token %d", i)
	}
}

// The sequences end, rewind and fork at random, which frees cells before and among each other's. The
// small context makes the cache fill up.
func TestRepeatableLogitsAreTheSameWhateverSharesTheBatcher(t *testing.T) {
	const sequences, contextSize = 4, 256
	for _, kind := range testenv.MemoryKinds {
		if kind.IsRecurrent {
			continue
		}
		t.Run(kind.Name, func(t *testing.T) {
			model := loadAs(t, kind, gguf.Q8)
			batcher := newBatcher(t, model, sequences, contextSize)
			var twins [sequences]twin
			for id := range twins {
				twins[id].session = newRepeatableSession(t, model, 1)
			}
			random := rand.New(rand.NewPCG(9, 10))
			compared := 0
			for step := range 2000 {
				if from, to := random.IntN(sequences), random.IntN(sequences); random.IntN(30) == 0 && from != to {
					batcher.Copy(from, to)
					twins[to].truncate(t, 0)
					twins[to].isRepeatable = twins[from].isRepeatable
					twins[to].text = slices.Clone(twins[from].text)
				}
				var parts []llama.Part
				for _, id := range random.Perm(sequences)[random.IntN(sequences):] {
					twin := &twins[id]
					more := randomTokens(random, 1+random.IntN(llama.RepeatableBatchSize/sequences))
					if len(twin.text)+len(more) > contextSize || random.IntN(8) == 0 {
						wanted := min(len(twin.text)-randomLength(random), contextSize-len(more))
						twin.truncate(t, batcher.Truncate(id, wanted))
					}
					if len(twin.text) == 0 {
						twin.isRepeatable = random.IntN(3) > 0
					}
					twin.text = append(twin.text, more...)
					parts = append(parts, llama.Part{
						Sequence: id, Tokens: more, Rows: newRows(model, len(more)), Repeatable: twin.isRepeatable,
					})
				}
				require.NoError(t, batcher.Decode(parts))
				for _, part := range parts {
					if part.Repeatable {
						want := twins[part.Sequence].lastRows(t, len(part.Rows))
						require.True(t, slices.EqualFunc(want, part.Rows, slices.Equal), "step %d", step)
						compared += len(want)
					}
				}
			}
			assert.Greater(t, compared, 5000)
		})
	}
}

// A twin decodes one of a batcher's sequences in a session of its own.
type twin struct {
	session      *llama.Session
	text         tokens
	isRepeatable bool
}

func (w *twin) truncate(t *testing.T, length int) {
	t.Helper()
	w.text = w.text[:length]
	require.NoError(t, w.session.Truncate(min(length, w.session.Len())))
}

func (w *twin) lastRows(t *testing.T, count int) [][]float32 {
	t.Helper()
	rows, err := w.session.Append(t.Context(), w.text[w.session.Len():], count)
	require.NoError(t, err)
	return rows
}
