package schedule_test

import (
	"context"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/engine/schedule"
)

func TestSequencesShareBatches(t *testing.T) {
	withScheduler(t, 8, 0, func(f fixture) {
		var waits []func() outcome
		for i := range 8 {
			waits = append(waits, f.start(f.Context(), owner("a"), tokens{host.Token(i), 1, 2}, 50, 0))
		}
		for _, wait := range waits {
			require.NoError(f, wait().err)
		}
		assert.LessOrEqual(f, f.model.batches, 51)
	})
}

func TestAPromptIsReusedOnlyByItsOwner(t *testing.T) {
	withScheduler(t, 1, 0, func(f fixture) {
		for _, c := range []struct {
			owner  string
			prompt tokens
			reused int
		}{
			{owner: "a", prompt: tokens{1, 2, 3, 4}, reused: 0},
			{owner: "a", prompt: tokens{1, 2, 3, 4}, reused: 3},
			{owner: "a", prompt: tokens{1, 2, 9}, reused: 2},
			{owner: "b", prompt: tokens{1, 2, 9}, reused: 0},
			{owner: "a", prompt: tokens{1, 2, 9}, reused: 0},
		} {
			f.model.decoded = nil
			assert.Equal(f, c.reused, f.generate(f.Context(), owner(c.owner), c.prompt, 1, 0).reused)
			assert.Equal(f, c.prompt[c.reused:], f.model.decoded)
		}
	})
}

func TestCancellingHarmsNobodyElse(t *testing.T) {
	withScheduler(t, 1, 2, func(f fixture) {
		a, cancelA := context.WithCancel(f.Context())
		b, cancelB := context.WithCancel(f.Context())
		waitA := f.start(a, owner("x"), tokens{1}, 1000, 0)
		waitB := f.start(b, owner("x"), tokens{2}, 1000, 0)
		waitC := f.start(f.Context(), owner("x"), tokens{3}, 1, 0)
		require.ErrorIs(f, f.generate(f.Context(), owner("y"), tokens{4}, 1, 0).err, schedule.ErrQueueFull)
		cancelB()
		require.ErrorIs(f, waitB().err, context.Canceled)
		time.Sleep(50*step + step/2)
		cancelA()
		assert.Equal(f, 50*step+step/2, waitA().last, "it ran until it was cancelled")
		assert.LessOrEqual(f, waitC().first, 52*step, "the end of A's step, and one of its own")
		assert.NotContains(f, f.model.decoded, host.Token(2))
	})
}

func TestASlowSequenceDelaysOnlyItself(t *testing.T) {
	withScheduler(t, 2, 0, func(f fixture) {
		slow := f.start(f.Context(), owner("a"), tokens{1}, 10, 20*step)
		assert.LessOrEqual(f, f.generate(f.Context(), owner("a"), tokens{2}, 100, 0).last, 102*step)
		assert.NoError(f, slow().err)
	})
}

func TestALongPromptLetsOthersThrough(t *testing.T) {
	withScheduler(t, 2, 0, func(f fixture) {
		short := f.start(f.Context(), owner("a"), tokens{1}, 20, 0)
		require.NoError(f, f.generate(f.Context(), owner("b"), make(tokens, 4000), 1, 0).err)
		assert.Equal(f, 20*step, short().last)
	})
}

func TestALateOwnerGetsItsShareAtOnce(t *testing.T) {
	withScheduler(t, 4, 100, func(f fixture) {
		var waits []func() outcome
		for i := range 20 {
			waits = append(waits, f.start(f.Context(), owner("greedy"), tokens{host.Token(i)}, 100, 0))
		}
		time.Sleep(5 * step)
		first := f.start(f.Context(), owner("late"), tokens{1}, 10, 0)
		second := f.start(f.Context(), owner("late"), tokens{2}, 10, 0)
		assert.LessOrEqual(f, max(first().last, second().last), 12*step)
		for _, wait := range waits {
			assert.NoError(f, wait().err, "one that lost its slot goes on")
		}
	})
}

func TestAnIdleSequenceLosesItsSlot(t *testing.T) {
	withScheduler(t, 1, 1, func(f fixture) {
		idle := f.start(f.Context(), owner("a"), tokens{1}, 2, time.Minute)
		assert.Less(f, f.generate(f.Context(), owner("b"), tokens{2}, 1, 0).last, 2*time.Second)
		assert.NoError(f, idle().err)
	})
}

func TestAnOwnerKeepsToItsLimits(t *testing.T) {
	withScheduler(t, 4, 100, func(f fixture) {
		limited := schedule.Owner{ID: "a", Running: 1, Waiting: 1}
		first := f.start(f.Context(), limited, tokens{1}, 10, 0)
		second := f.start(f.Context(), limited, tokens{1}, 10, 0)
		require.ErrorIs(f, f.generate(f.Context(), limited, tokens{1}, 1, 0).err, schedule.ErrQueueFull)
		assert.Greater(f, second().first, first().last)
	})
}

func TestAFailedBatchLeavesTheSlotUsable(t *testing.T) {
	withScheduler(t, 1, 0, func(f fixture) {
		require.ErrorContains(f, f.generate(f.Context(), owner("a"), tokens{1, 2, failingToken}, 1, 0).err, "broken")
		assert.Equal(f, outcome{first: step, last: step}, f.generate(f.Context(), owner("a"), tokens{1, 2, 3}, 1, 0))
	})
}

func TestRandomTrafficGetsItsOwnLogits(t *testing.T) {
	withScheduler(t, 4, 1000, func(f fixture) {
		random := rand.New(rand.NewPCG(1, 2))
		var waits []func() outcome
		for range 300 {
			prompt := make(tokens, 1+random.IntN(1<<random.IntN(11)))
			prompt[random.IntN(len(prompt))] = host.Token(random.IntN(3))
			ctx, cancel := context.WithTimeout(f.Context(), time.Duration(random.IntN(1000))*step)
			defer cancel()
			pause := choose(random, 0, 0, step/20, 3*step, 150*step)
			who := owner(choose(random, "a", "b", "c", "d"))
			f.mode.Repeatable = random.IntN(3) == 0
			waits = append(waits, f.start(ctx, who, prompt, 1+random.IntN(20), pause))
			time.Sleep(time.Duration(random.IntN(8)) * step)
		}
		finished := 0
		for _, wait := range waits {
			if err := wait().err; err == nil {
				finished++
			} else {
				require.ErrorIs(f, err, context.DeadlineExceeded)
			}
		}
		assert.Greater(f, finished, 30)
		f.assertEmpty()
	})
}

func TestARepeatableSequenceReusesOnlyWhatWasDecodedSo(t *testing.T) {
	withScheduler(t, 1, 0, func(f fixture) {
		prompt := make(tokens, 200)
		for i, c := range []struct {
			repeatable      bool
			reused, batches int
		}{
			{repeatable: false, reused: 0, batches: 1},
			{repeatable: true, reused: 0, batches: 4},
			{repeatable: true, reused: 199, batches: 1},
			{repeatable: false, reused: 199, batches: 1},
			{repeatable: true, reused: 0, batches: 4},
		} {
			f.mode.Repeatable = c.repeatable
			f.model.batches = 0
			got := f.generate(f.Context(), owner("a"), prompt, 1, 0)
			require.NoError(f, got.err)
			assert.Equal(f, c.reused, got.reused, i)
			assert.Equal(f, c.batches, f.model.batches, i)
		}
	})
}
