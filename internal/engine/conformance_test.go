package engine_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/engine"
	"github.com/wasmsample/wasmsample/internal/engine/schedule"
	"github.com/wasmsample/wasmsample/internal/model/tinymodel"
	"github.com/wasmsample/wasmsample/internal/testenv"
	"github.com/wasmsample/wasmsample/llama"
)

type tokens = []host.Token

// rounding is what another batch can change in a logit. One wrong token changes many times more.
const rounding = 0.02

// An implementation returns an empty sequence, which is closed when the test ends.
type implementation func(t *testing.T, model *llama.Model, contextSize int) engine.Sequence

var implementations = map[string]implementation{
	"session":               newSession,
	"scheduler":             newScheduled(4),
	"scheduler with 1 slot": newScheduled(1),
}

func newSession(t *testing.T, model *llama.Model, contextSize int) engine.Sequence {
	t.Helper()
	sequence, err := engine.NewSession(model, llama.SessionOptions{ContextSize: contextSize, Threads: 1})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, sequence.Close()) })
	return sequence
}

func newScheduled(slots int) implementation {
	return func(t *testing.T, model *llama.Model, contextSize int) engine.Sequence {
		t.Helper()
		sequence, _ := newCountedSequence(t, model, slots, contextSize)
		return sequence
	}
}

// A countingBatcher counts the tokens that it decodes.
type countingBatcher struct {
	*llama.Batcher
	decoded atomic.Int64
}

func (b *countingBatcher) Decode(parts []llama.Part) error {
	for _, part := range parts {
		b.decoded.Add(int64(len(part.Tokens)))
	}
	return b.Batcher.Decode(parts)
}

func newCountedSequence(t *testing.T, model *llama.Model, slots, contextSize int) (engine.Sequence, *countingBatcher) {
	t.Helper()
	batcher, err := model.NewBatcher(slots, llama.SessionOptions{ContextSize: contextSize, Threads: 1})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, batcher.Close()) })
	counter := &countingBatcher{Batcher: batcher}
	options := schedule.Options{Slots: slots, Queue: 8, ContextSize: contextSize, VocabSize: model.Size()}
	scheduler := schedule.New(counter, options)
	t.Cleanup(scheduler.Close)
	added, err := scheduler.Enqueue(schedule.Owner{Running: slots, Waiting: 8}, schedule.Mode{}, nil)
	require.NoError(t, err)
	return added[0], counter
}

func eachModel(t *testing.T, test func(t *testing.T, model *llama.Model)) {
	t.Helper()
	for _, kind := range testenv.MemoryKinds {
		t.Run(kind.Name, func(t *testing.T) {
			model, err := llama.Load(t.Context(), testenv.RandomModel(t, kind.Model), llama.Options{GPULayers: new(0)})
			require.NoError(t, err)
			t.Cleanup(func() { assert.NoError(t, model.Close()) })
			test(t, model)
		})
	}
}

// A fixture is a test's empty sequence, with the means to check it.
type fixture struct {
	*testing.T
	model    *llama.Model
	sequence engine.Sequence
	random   *rand.Rand
}

// conform runs a test on each implementation, with each kind of model.
func conform(t *testing.T, contextSize int, test func(f fixture)) {
	t.Helper()
	eachModel(t, func(t *testing.T, model *llama.Model) {
		t.Helper()
		for name, open := range implementations {
			t.Run(name, func(t *testing.T) {
				random := rand.New(rand.NewPCG(1, 2))
				test(fixture{T: t, model: model, sequence: open(t, model, contextSize), random: random})
			})
		}
	})
}

func (f fixture) randomTokens(count int) tokens {
	text := make(tokens, count)
	for i := range text {
		text[i] = host.Token(f.random.IntN(256))
	}
	return text
}

// referenceRows returns the rows after each of a text's last tokens. A new session decodes those one at a time.
func (f fixture) referenceRows(text tokens, rowCount int) [][]float32 {
	session, err := f.model.NewSession(llama.SessionOptions{ContextSize: len(text), Threads: 1})
	require.NoError(f, err)
	defer session.Close()
	var rows [][]float32
	for end := len(text) - rowCount + 1; end <= len(text); end++ {
		row, err := session.Decode(f.Context(), text[session.Len():end])
		require.NoError(f, err)
		rows = append(rows, slices.Clone(row))
	}
	return rows
}

// checkAppend appends more to a sequence that should hold text, checks its rows, and returns the whole text.
func (f fixture) checkAppend(sequence engine.Sequence, text, more tokens, rowCount int) tokens {
	f.Helper()
	rows, err := sequence.Append(f.Context(), more, rowCount)
	require.NoError(f, err)
	text = slices.Concat(text, more)
	require.Equal(f, len(text), sequence.Len())
	require.Len(f, rows, rowCount)
	for i, want := range f.referenceRows(text, rowCount) {
		require.InDeltaSlice(f, want, rows[i], rounding, "row %d of %d, at length %d", i, rowCount, len(text))
	}
	return text
}

func (f fixture) fork(parent engine.Sequence) engine.Sequence {
	f.Helper()
	fork, err := parent.Fork(f.Context())
	require.NoError(f, err)
	f.Cleanup(func() { assert.NoError(f, fork.Close()) })
	require.Equal(f, parent.Len(), fork.Len())
	require.Equal(f, parent.Room(), fork.Room())
	return fork
}

func TestSeveralRowsEqualOneTokenAtATime(t *testing.T) {
	conform(t, 256, func(f fixture) {
		text := f.checkAppend(f.sequence, nil, f.randomTokens(20), 20)
		for _, rowCount := range []int{0, 1, 2, 29, 30} {
			text = f.checkAppend(f.sequence, text, f.randomTokens(30), rowCount)
		}
	})
}

func TestRowsSpanBatches(t *testing.T) {
	conform(t, tinymodel.ContextSize, func(f fixture) {
		// A batch of either implementation ends after 2048 tokens.
		f.checkAppend(f.sequence, nil, f.randomTokens(2060), 30)
	})
}

func TestRowsSpanCheckpoints(t *testing.T) {
	conform(t, 256, func(f fixture) {
		text := f.checkAppend(f.sequence, nil, f.randomTokens(100), 1)
		// A recurrent model saves a checkpoint where it was cut, and another near the end of a prompt.
		require.NoError(f, f.sequence.Truncate(90))
		f.checkAppend(f.sequence, text[:90], f.randomTokens(100), 100)
	})
}

func TestTruncateThenAppendEqualsAFreshSequence(t *testing.T) {
	conform(t, 256, func(f fixture) {
		text := f.checkAppend(f.sequence, nil, f.randomTokens(200), 1)
		for _, length := range []int{200, 199, 130, 131, 5, 0} {
			require.NoError(f, f.sequence.Truncate(length))
			assert.Equal(f, length, f.sequence.Len())
			assert.Equal(f, 256-length, f.sequence.Room())
			text = f.checkAppend(f.sequence, text[:length], f.randomTokens(3), 3)
		}
	})
}

func TestAForkContinuesAsItsParentWouldAndIsIndependent(t *testing.T) {
	conform(t, 256, func(f fixture) {
		parent := f.sequence
		shared := f.checkAppend(parent, nil, f.randomTokens(100), 1)
		fork := f.fork(parent)
		parentText := f.checkAppend(parent, shared, f.randomTokens(5), 2)
		forkText := f.checkAppend(fork, shared, f.randomTokens(5), 2)

		require.NoError(f, fork.Truncate(40))
		forkText = f.checkAppend(fork, forkText[:40], f.randomTokens(1), 1)
		f.checkAppend(parent, parentText, f.randomTokens(1), 1)

		require.NoError(f, parent.Close())
		f.checkAppend(fork, forkText, f.randomTokens(1), 1)
	})
}

func TestAnEmptySequenceForks(t *testing.T) {
	conform(t, 16, func(f fixture) {
		f.checkAppend(f.fork(f.sequence), nil, tokens{1, 2}, 2)
		assert.Zero(f, f.sequence.Len())
	})
}

func TestRowsOutliveTruncateAndFork(t *testing.T) {
	conform(t, 16, func(f fixture) {
		rows, err := f.sequence.Append(f.Context(), tokens{1, 2, 3}, 2)
		require.NoError(f, err)
		want := [][]float32{slices.Clone(rows[0]), slices.Clone(rows[1])}
		require.NoError(f, f.sequence.Truncate(1))
		f.checkAppend(f.fork(f.sequence), tokens{1}, tokens{8, 9}, 2)
		assert.Equal(f, want, rows)
	})
}

func TestAnySeriesOfOperationsEqualsAFreshSequence(t *testing.T) {
	conform(t, tinymodel.ContextSize, func(f fixture) {
		sequences := []engine.Sequence{f.sequence, f.fork(f.sequence), f.fork(f.sequence)}
		texts := make([]tokens, len(sequences))
		limits := []int{1, 4, 40, 150}
		for range 100 {
			i := f.random.IntN(len(sequences))
			count := 1 + f.random.IntN(limits[f.random.IntN(len(limits))])
			switch f.random.IntN(6) {
			case 0:
				replaced := (i + 1) % len(sequences)
				require.NoError(f, sequences[replaced].Close())
				sequences[replaced] = f.fork(sequences[i])
				texts[replaced] = texts[i]
			case 1, 2:
				texts[i] = texts[i][:max(len(texts[i])-count, 0)]
				require.NoError(f, sequences[i].Truncate(len(texts[i])))
			default:
				rowCount := min(count, f.random.IntN(4))
				texts[i] = f.checkAppend(sequences[i], texts[i], f.randomTokens(count), rowCount)
			}
		}
	})
}

func TestBadArgumentsChangeNothing(t *testing.T) {
	conform(t, 8, func(f fixture) {
		text := f.checkAppend(f.sequence, nil, tokens{1, 2, 3}, 1)
		appendError := func(more tokens, rowCount int) error {
			_, err := f.sequence.Append(f.Context(), more, rowCount)
			return err
		}
		require.ErrorContains(f, appendError(nil, 0), "no tokens")
		require.ErrorContains(f, appendError(tokens{1}, -1), "rows")
		require.ErrorContains(f, appendError(tokens{1}, 2), "rows")
		require.ErrorContains(f, appendError(tokens{1, -1}, 1), "outside the vocabulary")
		require.ErrorContains(f, appendError(tokens{host.Token(f.model.Size())}, 1), "outside the vocabulary")
		require.ErrorIs(f, appendError(make(tokens, 6), 1), llama.ErrContextFull)
		require.ErrorContains(f, f.sequence.Truncate(-1), "cannot keep")
		require.ErrorContains(f, f.sequence.Truncate(4), "cannot keep")

		cancelled, cancel := context.WithCancel(f.Context())
		cancel()
		_, err := f.sequence.Append(cancelled, tokens{1}, 1)
		require.ErrorIs(f, err, context.Canceled)
		_, err = f.sequence.Fork(cancelled)
		require.ErrorIs(f, err, context.Canceled)

		f.checkAppend(f.sequence, text, tokens{4}, 1)
	})
}

func TestAFullContext(t *testing.T) {
	conform(t, 256, func(f fixture) {
		text := f.checkAppend(f.sequence, nil, f.randomTokens(256), 1)
		for _, full := range []engine.Sequence{f.fork(f.sequence), f.sequence} {
			assert.Zero(f, full.Room())
			_, err := full.Append(f.Context(), tokens{1}, 1)
			require.ErrorIs(f, err, llama.ErrContextFull)
			require.NoError(f, full.Truncate(255))
			f.checkAppend(full, text[:255], f.randomTokens(1), 1)
		}
	})
}

func TestAClosedSequenceRefusesEverything(t *testing.T) {
	conform(t, 8, func(f fixture) {
		f.checkAppend(f.sequence, nil, tokens{1}, 1)
		require.NoError(f, f.sequence.Close())
		require.NoError(f, f.sequence.Close())
		_, err := f.sequence.Append(f.Context(), tokens{1}, 1)
		require.ErrorContains(f, err, "closed")
		_, err = f.sequence.Fork(f.Context())
		require.ErrorContains(f, err, "closed")
		require.ErrorContains(f, f.sequence.Truncate(0), "closed")
	})
}

// Package llama has the same test for a session.
func TestAScheduledForkDecodesNothingAgain(t *testing.T) {
	eachModel(t, func(t *testing.T, model *llama.Model) {
		t.Helper()
		parent, batcher := newCountedSequence(t, model, 3, 256)
		f := fixture{T: t, model: model, sequence: parent, random: rand.New(rand.NewPCG(1, 2))}
		shared := f.checkAppend(parent, nil, f.randomTokens(100), 1)
		first, second := f.fork(parent), f.fork(parent)
		// The parent goes on before its forks decode anything.
		for _, sequence := range []engine.Sequence{parent, first, second} {
			f.checkAppend(sequence, shared, f.randomTokens(2), 2)
		}
		assert.EqualValues(t, 100+3*2, batcher.decoded.Load())
	})
}
