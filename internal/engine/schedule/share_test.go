package schedule_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/internal/engine/schedule"
)

// A device says what tokens add to the time of a batch.
type device struct{ tokenTime, attentionTime, manyTokensTime time.Duration }

var (
	cpu = device{tokenTime: step / 4, attentionTime: step / 1600}
	// On a steepCPU, a second token costs as much as the first.
	steepCPU = device{tokenTime: step / 7, attentionTime: step / 1600, manyTokensTime: step}
	gpu      = device{tokenTime: step / 200, attentionTime: step / 2000000}
)

func withDevice(t *testing.T, d device, test func(fixture)) {
	t.Helper()
	withScheduler(t, 16, 100, func(f fixture) {
		f.mode.Afresh = true
		f.model.tokenTime = d.tokenTime
		f.model.attentionTime = d.attentionTime
		f.model.manyTokensTime = d.manyTokensTime
		require.NoError(f, f.WarmUp(f.Context()))
		test(f)
	})
}

// job takes as long as the model would.
func (f fixture) job(length int) schedule.Job {
	return schedule.Job{Tokens: length, Step: func(_, start, end int) error {
		time.Sleep(step + f.model.timeOf(start, end-start))
		return nil
	}}
}

// A workload is one request.
type workload func(ctx context.Context, f fixture, who schedule.Owner) error

func prompting(length int) workload {
	return func(ctx context.Context, f fixture, who schedule.Owner) error {
		return f.generate(ctx, who, make(tokens, length), 1, 0).err
	}
}

func streaming(ctx context.Context, f fixture, who schedule.Owner) error {
	return f.generate(ctx, who, tokens{1}, 100, step/100).err
}

func embedding(length int) workload {
	return func(ctx context.Context, f fixture, who schedule.Owner) error {
		q := f.open(who)
		defer q.Close()
		return q.Run(ctx, f.job(length))
	}
}

// repeat makes requests from several clients of one owner, until stop is called.
func (f fixture) repeat(who schedule.Owner, request workload, clients int) (stop func()) {
	ctx, cancel := context.WithCancel(f.Context())
	var running sync.WaitGroup
	for range clients {
		running.Go(func() {
			for ctx.Err() == nil {
				if err := request(ctx, f, who); ctx.Err() == nil {
					assert.NoError(f, err)
				}
			}
		})
	}
	return func() {
		cancel()
		running.Wait()
	}
}

// stream returns the time that some streams of one owner take, and the longest gap between two tokens.
func (f fixture) stream(who schedule.Owner, streams int) (took, longestGap time.Duration) {
	start := time.Now()
	gaps := make([]time.Duration, streams)
	var running sync.WaitGroup
	for i := range gaps {
		running.Go(func() {
			q := f.open(who)
			defer q.Close()
			text := f.checkAppend(q, nil, tokens{1}, 1)
			for range 200 {
				last := time.Now()
				time.Sleep(step / 100)
				text = f.checkAppend(q, text, tokens{1}, 1)
				gaps[i] = max(gaps[i], time.Since(last))
			}
		})
	}
	running.Wait()
	return time.Since(start), slices.Max(gaps)
}

func (f fixture) timeOf(who schedule.Owner, request workload) time.Duration {
	start := time.Now()
	require.NoError(f, request(f.Context(), f, who))
	return time.Since(start)
}

var heavyLoads = map[string]struct {
	request workload
	clients int
}{
	"short prompts":        {request: prompting(500), clients: 1},
	"many long prompts":    {request: prompting(4000), clients: 8},
	"many streams":         {request: streaming, clients: 8},
	"long embeddings":      {request: embedding(2040), clients: 4},
	"one-token embeddings": {request: embedding(1), clients: 4},
}

func TestStreamsKeepTheirShareBesideAnyLoad(t *testing.T) {
	for deviceName, d := range map[string]device{"CPU": cpu, "steep CPU": steepCPU, "GPU": gpu} {
		for loadName, load := range heavyLoads {
			for _, streams := range []int{1, 8} {
				t.Run(fmt.Sprintf("%s, %d beside %s", deviceName, streams, loadName), func(t *testing.T) {
					withDevice(t, d, func(f fixture) {
						idle, idleGap := f.stream(owner("neighbour"), streams)
						defer f.repeat(owner("heavy"), load.request, load.clients)()
						for range 6 { // the prompts get deeper meanwhile
							took, gap := f.stream(owner("neighbour"), streams)
							assert.GreaterOrEqual(f, float64(idle)/float64(took), 0.42)
							assert.LessOrEqual(f, gap, 5*idleGap)
						}
					})
				})
			}
		}
	}
}

func TestALongRequestKeepsItsShareToo(t *testing.T) {
	for name, long := range map[string]struct {
		request  workload
		minSpeed float64
	}{
		"a prompt":     {request: prompting(2000), minSpeed: 0.38},
		"an embedding": {request: embedding(2000), minSpeed: 0.3}, // each of its steps has the base time
	} {
		for loadName, load := range heavyLoads {
			t.Run(name+" beside "+loadName, func(t *testing.T) {
				withDevice(t, cpu, func(f fixture) {
					alone := f.timeOf(owner("neighbour"), long.request)
					defer f.repeat(owner("heavy"), load.request, load.clients)()
					took := f.timeOf(owner("neighbour"), long.request)
					assert.GreaterOrEqual(f, float64(alone)/float64(took), long.minSpeed)
				})
			})
		}
	}
}

func TestAPromptBesideAStreamGetsPiecesWorthTheirCost(t *testing.T) {
	withDevice(t, steepCPU, func(f fixture) {
		alone := f.timeOf(owner("a"), prompting(500))
		defer f.repeat(owner("b"), streaming, 1)()
		assert.Less(f, f.timeOf(owner("a"), prompting(500)), 3*alone)
	})
}

func TestAnOwnerThatIsAloneGetsFullBatches(t *testing.T) {
	withDevice(t, cpu, func(f fixture) {
		want := 4*step + f.model.timeOf(0, 2048)
		assert.Equal(f, want, f.timeOf(owner("a"), prompting(2048)))
		assert.Greater(f, f.timeOf(owner("b"), prompting(2048)), want, "while a may come back")
		assert.Equal(f, want, f.timeOf(owner("b"), prompting(2048)))
	})
}

func TestAnOwnersStreamsShareWithItsOwnJobs(t *testing.T) {
	withDevice(t, cpu, func(f fixture) {
		idle, _ := f.stream(owner("a"), 1)
		defer f.repeat(owner("a"), embedding(500), 2)()
		took, _ := f.stream(owner("a"), 1)
		assert.InDelta(f, 0.5, float64(idle)/float64(took), 0.1)
	})
}

func TestAJobHasALaneToItself(t *testing.T) {
	withDevice(t, cpu, func(f fixture) {
		type progress struct{ job, end int }
		var lanes [2]progress
		var running sync.WaitGroup
		var shortTook time.Duration
		for i, who := range []string{"a", "a", "a", "b", "c", "c"} {
			q := f.open(owner(who))
			length := map[string]int{"a": 2000, "b": 10, "c": 300}[who]
			job := f.job(length)
			checked := schedule.Job{Tokens: length, Step: func(lane, start, end int) error {
				if start > 0 {
					assert.Equal(f, progress{job: i, end: start}, lanes[lane])
				}
				lanes[lane] = progress{job: i, end: end}
				return job.Step(lane, start, end)
			}}
			running.Go(func() {
				defer q.Close()
				start := time.Now()
				err := q.Run(f.Context(), checked)
				if who == "b" {
					shortTook = time.Since(start)
				}
				assert.NoError(f, err)
			})
			time.Sleep(step / 100)
		}
		running.Wait()
		assert.Less(f, shortTook, time.Second, "b waited for none of a's jobs to end")
	})
}

func TestASeriesOfJobsGetsItsTurnsAmongNewOnes(t *testing.T) {
	withDevice(t, cpu, func(f fixture) {
		defer f.repeat(owner("a"), embedding(1), 3)()
		ctx, cancel := context.WithTimeout(f.Context(), 100*step)
		defer cancel()
		q := f.open(owner("a"))
		defer q.Close()
		for range 10 {
			require.NoError(f, q.Run(ctx, f.job(1)))
		}
	})
}

func TestAJobThatFailsOrIsCancelledFreesItsLane(t *testing.T) {
	withDevice(t, cpu, func(f fixture) {
		broken := errors.New("broken")
		failing := schedule.Job{Tokens: 500, Step: func(int, int, int) error { return broken }}
		require.ErrorIs(f, f.open(owner("a")).Run(f.Context(), failing), broken)
		ctx, cancel := context.WithTimeout(f.Context(), step)
		defer cancel()
		require.ErrorIs(f, f.open(owner("a")).Run(ctx, f.job(4000)), context.DeadlineExceeded)
		assert.Less(f, f.timeOf(owner("a"), embedding(1)), time.Second)
	})
}

func TestDecodingAnEvictedSequenceAgainIsChargedToItsOwner(t *testing.T) {
	withScheduler(t, 2, 8, func(f fixture) {
		f.model.tokenTime = time.Millisecond
		require.NoError(f, f.WarmUp(f.Context()))
		idle, _ := f.stream(owner("neighbour"), 1)
		slow := func(ctx context.Context, f fixture, who schedule.Owner) error {
			return f.generate(ctx, who, make(tokens, 4000), 100, 2*time.Second).err
		}
		defer f.repeat(owner("slow"), slow, 1)()
		defer f.repeat(owner("a"), streaming, 1)() // it takes the slot whenever that is idle
		q := f.open(owner("neighbour"))
		defer q.Close()
		text := f.checkAppend(q, nil, tokens{1}, 1)
		start := time.Now()
		for range 10 * 200 {
			text = f.checkAppend(q, text, tokens{1}, 1)
		}
		assert.Less(f, time.Since(start), 10*idle*5/2)
	})
}
