package schedule_test

import (
	"fmt"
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
)

// countTo returns the tokens from 1 to last.
func countTo(last int) tokens {
	text := make(tokens, last)
	for i := range text {
		text[i] = host.Token(i + 1)
	}
	return text
}

func TestACachedPromptIsDecodedAgainForItsRows(t *testing.T) {
	withScheduler(t, 1, 0, func(f fixture) {
		require.NoError(f, f.generate(f.Context(), owner("a"), countTo(10), 1, 0).err)
		f.model.decoded = nil
		f.checkAppend(f.open(owner("a")), nil, countTo(10), 4)
		assert.Equal(f, tokens{7, 8, 9, 10}, f.model.decoded)
	})
}

func TestRowsSurvivePreemptionPartWay(t *testing.T) {
	withScheduler(t, 2, 1, func(f fixture) {
		f.model.batchSize = 8
		var group sync.WaitGroup
		for range 2 {
			q := f.open(owner("a"))
			group.Go(func() { f.checkAppend(q, nil, countTo(100), 90) })
		}
		time.Sleep(10*step + step/2)
		require.NoError(f, f.generate(f.Context(), owner("b"), tokens{200}, 1, 0).err)
		group.Wait()
		assert.Greater(f, len(f.model.decoded), 201, "a sequence lost its slot, and decoded its start again")
	})
}

func TestABadTokenFailsNoOtherSequence(t *testing.T) {
	withScheduler(t, 2, 0, func(f fixture) {
		other := f.start(f.Context(), owner("a"), tokens{1}, 10, 0)
		require.ErrorContains(f, f.generate(f.Context(), owner("b"), tokens{vocabSize}, 1, 0).err, "vocabulary")
		require.NoError(f, other().err)
		assert.NotContains(f, f.model.decoded, host.Token(vocabSize))
	})
}

func TestARefusedBatchLeavesNoTokensForTheNextOwner(t *testing.T) {
	withScheduler(t, 1, 0, func(f fixture) {
		q := f.open(owner("a"))
		f.checkAppend(q, nil, tokens{1, 2, 3}, 1)
		_, err := q.Append(f.Context(), tokens{refusedToken}, 1)
		require.ErrorContains(f, err, "refused")
		_, err = q.Append(f.Context(), tokens{4}, 1)
		require.ErrorContains(f, err, "refused", "it stays failed")
		require.NoError(f, q.Close())
		f.checkAppend(f.open(owner("b")), nil, tokens{9}, 1)
	})
}

func TestAForkKeepsToTheQueueLimits(t *testing.T) {
	for name, limits := range map[string]struct{ queue, waiting int }{
		"the scheduler's": {queue: 1, waiting: 100},
		"the owner's":     {queue: 100, waiting: 1},
	} {
		withScheduler(t, 1, limits.queue, func(f fixture) {
			parent := f.open(schedule.Owner{ID: "a", Running: 1, Waiting: limits.waiting})
			fork := f.fork(parent)
			_, err := parent.Fork(f.Context())
			require.ErrorIs(f, err, schedule.ErrQueueFull, name)
			require.NoError(f, fork.Close())
			f.fork(parent)
		})
	}
}

func TestForksHoldNoMoreSlotsThanTheirOwnerMay(t *testing.T) {
	withScheduler(t, 4, 10, func(f fixture) {
		parent := f.open(schedule.Owner{ID: "a", Running: 2, Waiting: 10})
		text := f.checkAppend(parent, nil, countTo(10), 1)
		for _, fork := range []engine.Sequence{f.fork(parent), f.fork(parent), f.fork(parent)} {
			go func() {
				defer fork.Close()
				f.checkAppend(fork, text, tokens{20}, 1)
			}()
		}
		time.Sleep(step + step/2)
		synctest.Wait()
		f.model.mu.Lock()
		assert.Len(f, f.model.decoded, 10+2, "the first batch after forking had two sequences")
		f.model.mu.Unlock()
		time.Sleep(time.Minute)
	})
}

func TestForksLeaveALateOwnerItsShare(t *testing.T) {
	withScheduler(t, 4, 10, func(f fixture) {
		parent := f.open(owner("greedy"))
		shared := f.checkAppend(parent, nil, countTo(10), 1)
		var group sync.WaitGroup
		for range 8 {
			fork := f.fork(parent)
			group.Go(func() {
				defer fork.Close()
				for text := shared; len(text) < 100; {
					text = f.checkAppend(fork, text, tokens{1}, 1)
				}
			})
		}
		time.Sleep(5 * step)
		assert.LessOrEqual(f, f.generate(f.Context(), owner("late"), tokens{1}, 10, 0).last, 12*step)
		group.Wait()
	})
}

func TestOneGoroutineDrivesMoreForksThanSlots(t *testing.T) {
	withScheduler(t, 1, 2, func(f fixture) {
		parent := f.open(schedule.Owner{ID: "a", Running: 1, Waiting: 2})
		shared := f.checkAppend(parent, nil, countTo(100), 1)
		sequences := []engine.Sequence{parent, f.fork(parent), f.fork(parent)}
		texts := []tokens{shared, shared, shared}
		f.model.decoded = nil
		start := time.Now()
		for range 5 {
			for i, q := range sequences {
				texts[i] = f.checkAppend(q, texts[i], tokens{host.Token(200 + i)}, 1)
			}
		}
		assert.Less(f, time.Since(start), 20*step, "no turn waited for a timeout")
		assert.GreaterOrEqual(f, slices.Min(f.model.decoded), host.Token(200), "the shared tokens stayed in the slot")
	})
}

func TestAForkOutlivesItsParentWithoutDecodingAgain(t *testing.T) {
	withScheduler(t, 2, 1, func(f fixture) {
		f.mode.Afresh = true
		parent := f.open(owner("a"))
		text := f.checkAppend(parent, nil, countTo(100), 1)
		fork := f.fork(parent)
		require.NoError(f, parent.Close())
		f.checkAppend(fork, text, tokens{200}, 1)
		assert.Len(f, f.model.decoded, 101)
		assert.Equal(f, 100, fork.(*schedule.Sequence).Reused())
	})
}

func TestAForkTakesNothingFromAnotherOwner(t *testing.T) {
	withScheduler(t, 1, 2, func(f fixture) {
		parent := f.open(owner("a"))
		text := f.checkAppend(parent, nil, countTo(100), 1)
		// The parent idles, and loses its slot to another owner that has the very same tokens.
		require.NoError(f, f.generate(f.Context(), owner("b"), text, 1, 0).err)
		f.model.decoded = nil
		text = f.checkAppend(f.fork(parent), text, tokens{200}, 1)
		assert.Equal(f, text, f.model.decoded)
	})
}

func TestRandomOperationsGetTheirOwnLogits(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			withScheduler(t, choose(random, 1, 2, 3, 4), 100, func(f fixture) {
				f.model.batchSize = choose(random, 7, 32)
				f.model.checkpointSpacing = choose(random, 0, 8)
				var group sync.WaitGroup
				appended := make([]int, 6)
				for i := range appended {
					who := schedule.Owner{ID: fmt.Sprint(i % 3), Running: 1 + i%3, Waiting: 100}
					q := f.open(who)
					group.Go(func() { appended[i] = f.walk(q, rand.New(rand.NewPCG(seed, uint64(i+1)))) })
				}
				group.Wait()
				f.assertEmpty()
				total := 0
				for _, count := range appended {
					total += count
				}
				assert.Greater(f, len(f.model.decoded), total, "sequences lost their slots, and were decoded again")
			})
		})
	}
}

// walk does random operations on a sequence and its forks, closes them, and returns how many tokens it appended.
//
//nolint:testifylint // require works only on the test's own goroutine
func (f fixture) walk(first engine.Sequence, random *rand.Rand) (appended int) {
	sequences := []engine.Sequence{first}
	texts := []tokens{nil}
	for range 100 {
		i := random.IntN(len(sequences))
		q := sequences[i]
		count := 1 + random.IntN(choose(random, 1, 4, 50))
		switch operation := random.IntN(10); {
		case operation == 0 && len(sequences) < 4:
			fork, err := q.Fork(f.Context())
			if assert.NoError(f, err) {
				sequences = append(sequences, fork)
				texts = append(texts, texts[i])
			}
		case operation == 1 && len(sequences) > 1:
			assert.NoError(f, q.Close())
			sequences = slices.Delete(sequences, i, i+1)
			texts = slices.Delete(texts, i, i+1)
		case operation == 2:
			time.Sleep(choose(random, step/20, 3*step, 150*step))
		case operation <= 4:
			texts[i] = texts[i][:max(len(texts[i])-count, 0)]
			assert.NoError(f, q.Truncate(len(texts[i])))
		default:
			// With so few different tokens, unrelated sequences often share a prefix.
			more := slices.Repeat(tokens{host.Token(random.IntN(2))}, count)
			texts[i] = f.checkAppend(q, texts[i], more, random.IntN(count+1))
			appended += count
		}
	}
	for i, q := range sequences {
		assert.Equal(f, len(texts[i]), q.Len())
		assert.NoError(f, q.Close())
	}
	return appended
}
