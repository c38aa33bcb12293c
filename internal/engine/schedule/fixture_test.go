package schedule_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/engine"
	"github.com/wasmsample/wasmsample/internal/engine/schedule"
	"github.com/wasmsample/wasmsample/llama"
)

// These tests run on synctest's clock, which moves only when every goroutine waits.

type tokens = []host.Token

const (
	// step is how long a batch takes.
	step = 10 * time.Millisecond
	// The model fails a batch that has failingToken, and empties its sequences. It refuses one that has
	// refusedToken, and leaves its sequences as they were.
	failingToken, refusedToken = 666, 667
	vocabSize                  = 700
	contextSize                = 5000
)

// A model's first logit is a hash of its whole sequence, so any mix-up shows.
type model struct {
	batchSize int
	// tokenTime is what each token adds to a batch, and attentionTime is added for each token before it.
	tokenTime, attentionTime time.Duration
	// manyTokensTime is added to a call that has more than one token.
	manyTokensTime time.Duration
	// checkpointSpacing, if not 0, makes it recurrent: Truncate goes back to a multiple of that.
	checkpointSpacing int

	mu              sync.Mutex
	held            map[int]tokens
	decoded         tokens
	batches, copies int
}

func hash(sequence tokens) float32 {
	h := 1
	for _, token := range sequence {
		h = (31*h + int(token)) % 1000003
	}
	return float32(h)
}

func (m *model) Size(repeatable bool) int {
	if repeatable {
		return min(m.batchSize, llama.RepeatableBatchSize)
	}
	return m.batchSize
}

// timeOf returns what some tokens add to a call, given the position of the first.
func (m *model) timeOf(start, count int) time.Duration {
	attended := count * (2*start + count - 1) / 2
	return time.Duration(count)*m.tokenTime + time.Duration(attended)*m.attentionTime
}

func (m *model) Decode(parts []llama.Part) error {
	var batch tokens
	took := step
	isRepeatable := false
	for _, part := range parts {
		batch = append(batch, part.Tokens...)
		took += m.timeOf(len(m.held[part.Sequence]), len(part.Tokens))
		isRepeatable = isRepeatable || part.Repeatable
	}
	if len(batch) > 1 {
		took += m.manyTokensTime
	}
	time.Sleep(took)
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(batch) > m.Size(isRepeatable) || slices.Contains(batch, refusedToken) {
		return errors.New("refused")
	}
	m.batches++
	m.decoded = append(m.decoded, batch...)
	if slices.Contains(batch, failingToken) {
		for _, part := range parts {
			m.held[part.Sequence] = nil
		}
		return errors.New("broken")
	}
	for _, part := range parts {
		text := slices.Concat(m.held[part.Sequence], part.Tokens)
		m.held[part.Sequence] = text
		for i, row := range part.Rows {
			row[0] = hash(text[:len(text)-len(part.Rows)+i+1])
		}
	}
	return nil
}

func (m *model) Truncate(sequence, length int) int {
	if m.checkpointSpacing > 0 && length < len(m.held[sequence]) {
		length -= length % m.checkpointSpacing
	}
	m.held[sequence] = m.held[sequence][:length]
	return length
}

func (m *model) Copy(from, to int) {
	m.copies++
	m.held[to] = slices.Clone(m.held[from])
}

type fixture struct {
	*testing.T
	*schedule.Scheduler
	model *model
	// mode is that of the sequences that the fixture opens.
	mode schedule.Mode
}

func withScheduler(t *testing.T, slots, queue int, test func(fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		m := &model{batchSize: 512, held: map[int]tokens{}}
		s := schedule.New(m, schedule.Options{
			Slots: slots, Queue: queue, Lanes: 2, ContextSize: contextSize, VocabSize: vocabSize,
		})
		defer s.Close()
		test(fixture{T: t, Scheduler: s, model: m})
	})
}

func owner(id string) schedule.Owner { return schedule.Owner{ID: id, Running: 100, Waiting: 100} }

func choose[T any](random *rand.Rand, options ...T) T { return options[random.IntN(len(options))] }

// open returns a sequence with no prompt.
func (f fixture) open(who schedule.Owner) *schedule.Sequence {
	f.Helper()
	added, err := f.Enqueue(who, f.mode, nil)
	require.NoError(f, err)
	return added[0]
}

func (f fixture) fork(parent engine.Sequence) engine.Sequence {
	f.Helper()
	fork, err := parent.Fork(f.Context())
	require.NoError(f, err)
	return fork
}

// checkAppend appends more to a sequence that should hold text, checks its rows, and returns the whole text.
// Any goroutine may call it.
func (f fixture) checkAppend(q engine.Sequence, text, more tokens, rowCount int) tokens {
	f.Helper()
	rows, err := q.Append(f.Context(), more, rowCount)
	if assert.NoError(f, err) {
		assert.Len(f, rows, rowCount)
	}
	text = slices.Concat(text, more)
	for i, row := range rows {
		assert.Equal(f, hash(text[:len(text)-rowCount+i+1]), row[0], "row %d of %d", i, rowCount)
	}
	return text
}

func (f fixture) assertEmpty() {
	f.Load(func(owner string, _, _ int) { f.Errorf("%s still has sequences", owner) })
}

// An outcome is what came of generating. Its times are those of the first and last rows, from the start.
type outcome struct {
	first, last time.Duration
	reused      int
	err         error
}

// generate asks for count rows of logits, checks each, and pauses after it.
func (f fixture) generate(
	ctx context.Context, who schedule.Owner, prompt tokens, count int, pause time.Duration,
) outcome {
	start := time.Now()
	added, err := f.Enqueue(who, f.mode, prompt)
	if err != nil {
		return outcome{err: err}
	}
	q := added[0]
	defer q.Close()
	result := outcome{err: q.Wait(ctx)}
	var text tokens
	next := prompt
	for i := 0; i < count && result.err == nil; i++ {
		var rows [][]float32
		rows, result.err = q.Append(ctx, next, 1)
		if result.err == nil {
			text = append(text, next...)
			assert.Equal(f, hash(text), rows[0][0])
		}
		result.last = time.Since(start)
		if i == 0 {
			result.first = result.last
		}
		next = prompt[:1]
		time.Sleep(pause)
	}
	result.reused = q.Reused()
	return result
}

// start generates in the background, and returns a function that waits for the outcome.
func (f fixture) start(
	ctx context.Context, who schedule.Owner, prompt tokens, count int, pause time.Duration,
) func() outcome {
	done := make(chan outcome, 1)
	go func() { done <- f.generate(ctx, who, prompt, count, pause) }()
	synctest.Wait()
	return func() outcome { return <-done }
}
