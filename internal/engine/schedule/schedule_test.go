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
	"github.com/wasmsample/wasmsample/internal/engine/schedule"
	"github.com/wasmsample/wasmsample/llama"
)

// These tests run on synctest's clock, which moves only when every goroutine waits.

type tokens = []host.Token

const step = 10 * time.Millisecond

// A model's one logit is a hash of its whole sequence, so any mix-up shows. It fails on token 666.
type model struct {
	mu      sync.Mutex
	held    map[int]tokens
	decoded tokens
	batches int
	// tokenTime is what each token adds to a batch.
	tokenTime time.Duration
}

func hash(sequence tokens) float32 {
	h := 1
	for _, token := range sequence {
		h = (31*h + int(token)) % 1000003
	}
	return float32(h)
}

func (*model) Size() int { return 512 }

func (m *model) Decode(parts []llama.Part) error {
	time.Sleep(step)
	for _, p := range parts {
		time.Sleep(time.Duration(len(p.Tokens)) * m.tokenTime)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.batches++
	failed := slices.ContainsFunc(parts, func(p llama.Part) bool { return slices.Contains(p.Tokens, 666) })
	for _, p := range parts {
		m.held[p.Sequence], m.decoded = append(m.held[p.Sequence], p.Tokens...), append(m.decoded, p.Tokens...)
		if failed {
			m.held[p.Sequence] = nil
			continue
		}
		for i, row := range p.Rows {
			row[0] = hash(m.held[p.Sequence][:len(m.held[p.Sequence])-len(p.Rows)+i+1])
		}
	}
	if failed {
		return errors.New("broken")
	}
	return nil
}

func (m *model) Truncate(sequence, length int) int {
	m.held[sequence] = m.held[sequence][:length]
	return length
}

func (m *model) Copy(from, to int) { m.held[to] = slices.Clone(m.held[from]) }

type rig struct {
	*testing.T
	*schedule.Scheduler
	model *model
}

func within(t *testing.T, slots, queue int, test func(rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		m := &model{held: map[int]tokens{}}
		s := schedule.New(m, schedule.Options{Slots: slots, Queue: queue, ContextSize: 5000, VocabSize: 1000})
		defer s.Close()
		test(rig{t, s, m})
	})
}

func owner(id string) schedule.Owner { return schedule.Owner{ID: id, Running: 100, Waiting: 100} }

type run struct {
	first, last time.Duration
	reused      int
	err         error
}

// generate checks every row of logits, and pauses after each.
func (r rig) generate(ctx context.Context, who schedule.Owner, prompt tokens, count int, pause time.Duration) (result run) {
	start := time.Now()
	added, err := r.Enqueue(who, prompt)
	if err != nil {
		return run{err: err}
	}
	q := added[0]
	defer q.Close()
	result.err = q.Wait(ctx)
	for all, next := (tokens{}), prompt; count > 0 && result.err == nil; count, next = count-1, prompt[:1] {
		var logits []float32
		logits, result.err = q.Decode(ctx, next)
		if result.err == nil {
			all = append(all, next...)
			assert.InDelta(r, hash(all), logits[0], 0)
		}
		result.last = time.Since(start)
		if result.first == 0 {
			result.first = result.last
		}
		time.Sleep(pause)
	}
	result.reused = q.Reused()
	return result
}

// begin runs a sequence in the background, and returns what waits for it.
func (r rig) begin(ctx context.Context, who schedule.Owner, prompt tokens, count int, pause time.Duration) func() run {
	done := make(chan run, 1)
	go func() { done <- r.generate(ctx, who, prompt, count, pause) }()
	synctest.Wait()
	return func() run { return <-done }
}

func TestSequencesShareBatches(t *testing.T) {
	within(t, 8, 0, func(r rig) {
		var waits []func() run
		for i := range 8 {
			waits = append(waits, r.begin(r.Context(), owner("a"), tokens{host.Token(i), 1, 2}, 50, 0))
		}
		for _, wait := range waits {
			require.NoError(r, wait().err)
		}
		assert.LessOrEqual(r, r.model.batches, 51)
	})
}

func TestAPromptIsReusedOnlyByItsOwner(t *testing.T) {
	within(t, 1, 0, func(r rig) {
		for _, c := range []struct {
			owner  string
			prompt tokens
			reused int
		}{{"a", tokens{1, 2, 3, 4}, 0}, {"a", tokens{1, 2, 3, 4}, 3}, {"a", tokens{1, 2, 9}, 2}, {"b", tokens{1, 2, 9}, 0}, {"a", tokens{1, 2, 9}, 0}} {
			r.model.decoded = nil
			assert.Equal(r, c.reused, r.generate(r.Context(), owner(c.owner), c.prompt, 1, 0).reused)
			assert.Equal(r, c.prompt[c.reused:], r.model.decoded)
		}
	})
}

func TestLeavingHarmsNobodyElse(t *testing.T) {
	within(t, 1, 2, func(r rig) {
		a, leaveA := context.WithCancel(r.Context())
		b, leaveB := context.WithCancel(r.Context())
		waitA, waitB, waitC := r.begin(a, owner("x"), tokens{1}, 1000, 0), r.begin(b, owner("x"), tokens{2}, 1000, 0), r.begin(r.Context(), owner("x"), tokens{3}, 1, 0)
		require.ErrorIs(r, r.generate(r.Context(), owner("y"), tokens{4}, 1, 0).err, schedule.ErrQueueFull)
		leaveB()
		require.ErrorIs(r, waitB().err, context.Canceled)
		time.Sleep(50*step + step/2)
		leaveA()
		assert.Equal(r, 50*step+step/2, waitA().last, "it ran until it left")
		assert.LessOrEqual(r, waitC().first, 52*step, "the end of A's step, and one of its own")
		assert.NotContains(r, r.model.decoded, host.Token(2))
	})
}

func TestASlowSequenceDelaysOnlyItself(t *testing.T) {
	within(t, 2, 0, func(r rig) {
		slow := r.begin(r.Context(), owner("a"), tokens{1}, 10, 20*step)
		assert.LessOrEqual(r, r.generate(r.Context(), owner("a"), tokens{2}, 100, 0).last, 102*step)
		assert.NoError(r, slow().err)
	})
}

func TestALongPromptLetsOthersThrough(t *testing.T) {
	within(t, 2, 0, func(r rig) {
		short := r.begin(r.Context(), owner("a"), tokens{1}, 20, 0)
		require.NoError(r, r.generate(r.Context(), owner("b"), make(tokens, 4000), 1, 0).err)
		assert.Equal(r, 20*step, short().last)
	})
}

func TestALateOwnerGetsItsShareAtOnce(t *testing.T) {
	within(t, 4, 100, func(r rig) {
		var waits []func() run
		for i := range 20 {
			waits = append(waits, r.begin(r.Context(), owner("greedy"), tokens{host.Token(i)}, 100, 0))
		}
		time.Sleep(5 * step)
		first, second := r.begin(r.Context(), owner("late"), tokens{1}, 10, 0), r.begin(r.Context(), owner("late"), tokens{2}, 10, 0)
		assert.LessOrEqual(r, max(first().last, second().last), 12*step)
		for _, wait := range waits {
			assert.NoError(r, wait().err, "one that lost its slot goes on")
		}
	})
}

func TestAStalledSequenceLosesItsSlot(t *testing.T) {
	within(t, 1, 1, func(r rig) {
		stalled := r.begin(r.Context(), owner("a"), tokens{1}, 2, time.Minute)
		assert.Less(r, r.generate(r.Context(), owner("b"), tokens{2}, 1, 0).last, 2*time.Second)
		assert.NoError(r, stalled().err)
	})
}

func TestAnOwnerKeepsToItsLimits(t *testing.T) {
	within(t, 4, 100, func(r rig) {
		limited := schedule.Owner{ID: "a", Running: 1, Waiting: 1}
		first, second := r.begin(r.Context(), limited, tokens{1}, 10, 0), r.begin(r.Context(), limited, tokens{1}, 10, 0)
		require.ErrorIs(r, r.generate(r.Context(), limited, tokens{1}, 1, 0).err, schedule.ErrQueueFull)
		assert.Greater(r, second().first, first().last)
	})
}

func TestAFailedBatchLeavesTheSlotSound(t *testing.T) {
	within(t, 1, 0, func(r rig) {
		require.ErrorContains(r, r.generate(r.Context(), owner("a"), tokens{1, 2, 666}, 1, 0).err, "broken")
		assert.Equal(r, run{first: step, last: step}, r.generate(r.Context(), owner("a"), tokens{1, 2, 3}, 1, 0))
	})
}

func TestRewinding(t *testing.T) {
	within(t, 1, 0, func(r rig) {
		added, err := r.Enqueue(owner("a"), nil)
		require.NoError(r, err)
		_, err = added[0].Decode(r.Context(), tokens{1, 2, 3})
		require.NoError(r, errors.Join(err, added[0].Rewind(2)))
		require.Error(r, added[0].Rewind(2))
		logits, err := added[0].Decode(r.Context(), tokens{9})
		require.NoError(r, err)
		assert.Equal(r, hash(tokens{1, 9}), logits[0])
	})
}

func TestRandomTrafficGetsItsOwnLogits(t *testing.T) {
	within(t, 4, 1000, func(r rig) {
		random := rand.New(rand.NewPCG(1, 2))
		var waits []func() run
		for range 300 {
			prompt := make(tokens, 1+random.IntN(1<<random.IntN(11)))
			prompt[random.IntN(len(prompt))] = host.Token(random.IntN(3))
			ctx, cancel := context.WithTimeout(r.Context(), time.Duration(random.IntN(1000))*step)
			defer cancel()
			pause := []time.Duration{0, 0, step / 20, 3 * step, 150 * step}[random.IntN(5)]
			waits = append(waits, r.begin(ctx, owner(string(rune('a'+random.IntN(4)))), prompt, 1+random.IntN(20), pause))
			time.Sleep(time.Duration(random.IntN(8)) * step)
		}
		finished := 0
		for _, wait := range waits {
			if err := wait().err; err == nil {
				finished++
			} else {
				require.ErrorIs(r, err, context.DeadlineExceeded)
			}
		}
		assert.Greater(r, finished, 30)
		r.Load(func(owner string, _, _ int) { r.Errorf("%s still has sequences", owner) })
	})
}

func TestOtherWorkLeavesMostOfTheModelToDecoding(t *testing.T) {
	within(t, 2, 0, func(r rig) {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		added, err := r.Enqueue(owner("a"), nil)
		require.NoError(r, err)
		go func() {
			for added[0].Run(ctx, func() error { time.Sleep(20 * step); return nil }) == nil {
				continue
			}
		}()
		assert.Less(r, r.generate(ctx, owner("b"), tokens{1}, 1000, 0).last, 1300*step)
	})
}

func TestDecodingAStalledSequenceAgainIsRationed(t *testing.T) {
	within(t, 2, 8, func(r rig) {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		r.model.tokenTime = time.Millisecond
		r.begin(ctx, owner("slow"), make(tokens, 4000), 100, 2*time.Second)
		time.Sleep(5 * time.Second)
		go func() {
			for ctx.Err() == nil { // it takes the slot whenever that is idle
				r.generate(ctx, owner("a"), tokens{1}, 20, 0)
			}
		}()
		alone := 9 * 1000 * (step + 2*time.Millisecond)
		var took time.Duration
		for range 9 {
			took += r.generate(ctx, owner("b"), tokens{2}, 1000, 0).last
		}
		assert.Less(r, took, alone*14/10)
		cancel()
		time.Sleep(time.Minute)
	})
}
