package memory

import (
	"context"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/internal/server/problem"
)

// With this quota a tenant may reserve 400 bytes to generate, and grow to 500.
func tenant(id string) Owner { return Owner{ID: id, Quota: 800} }

// begin starts to reserve, and returns once that has ended or is waiting.
func begin(ctx context.Context, l *Ledger, owner Owner, bytes int64) (*Reservation, chan error) {
	r, done := l.Open(owner), make(chan error, 1)
	go func() { done <- r.Reserve(ctx, Generating, bytes) }()
	synctest.Wait()
	return r, done
}

func hold(t *testing.T, l *Ledger, owner Owner, bytes int64) *Reservation {
	t.Helper()
	r, done := begin(t.Context(), l, owner, bytes)
	require.Len(t, done, 1, "it waits")
	require.NoError(t, <-done)
	return r
}

func requireProblem(t *testing.T, err error, status int, text string) {
	t.Helper()
	var p *problem.Problem
	require.ErrorAs(t, err, &p)
	require.Equal(t, status, p.Status)
	require.Contains(t, p.Code+": "+p.Message, text)
}

func TestATenantWaitsInOrderAndHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := NewLedger(8000)
		first := hold(t, l, tenant("a"), 300)
		_, large := begin(t.Context(), l, tenant("a"), 300)
		_, small := begin(t.Context(), l, tenant("a"), 50)
		hold(t, l, tenant("b"), 400)
		require.Empty(t, large)
		require.Empty(t, small)
		hold(t, l, tenant("a"), 25) // which is small enough to pass
		first.Close()
		require.NoError(t, <-large)
		require.NoError(t, <-small)
	})
}

func TestTheServersMemoryGoesToTheTenantThatHoldsTheLeast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := NewLedger(1600)
		hold(t, l, tenant("a"), 300)
		hold(t, l, tenant("b"), 300)
		last := hold(t, l, tenant("c"), 200)
		_, early := begin(t.Context(), l, tenant("a"), 100)
		_, late := begin(t.Context(), l, tenant("d"), 200)
		last.Close()
		require.NoError(t, <-late)
		require.Empty(t, early)
	})
}

func TestAWaitEndsWithItsContextOrItsTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := NewLedger(1600)
		hold(t, l, tenant("a"), 400)
		hold(t, l, tenant("b"), 300)
		ctx, cancel := context.WithCancel(t.Context())
		_, leaves := begin(ctx, l, tenant("c"), 200)
		_, behind := begin(t.Context(), l, tenant("d"), 100)
		require.Empty(t, behind)
		cancel()
		require.ErrorIs(t, <-leaves, context.Canceled)
		synctest.Wait()
		require.Len(t, behind, 1)
		require.NoError(t, <-behind)

		_, overOwn := begin(t.Context(), l, tenant("a"), 1)
		_, overServer := begin(t.Context(), l, tenant("c"), 1)
		requireProblem(t, <-overOwn, 429, "memory_quota: other requests are using up this tenant's memory_bytes")
		requireProblem(t, <-overServer, 429, "memory_quota: other requests are using up the server's --request-memory")
	})
}

func TestWhatCanNeverFitNamesItsTotal(t *testing.T) {
	for text, c := range map[string]struct {
		owner Owner
		most  int64
	}{
		"but this tenant's memory_bytes quota": {tenant("a"), 400},
		"but one tenant's half of the server":  {Owner{ID: "a", Quota: 1 << 40}, 2000},
		"half of the server's":                 {Owner{ID: "a"}, 2000},
		"but the server's --request-memory":    {Owner{IsLocal: true}, 4000},
	} {
		r := NewLedger(8000).Open(c.owner)
		requireProblem(t, r.Reserve(t.Context(), Generating, c.most+1), 400, text)
		require.NoError(t, r.Reserve(t.Context(), Generating, c.most))
	}
}

func TestARunningRequestGrowsPastAFullQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := NewLedger(8000)
		r := hold(t, l, tenant("a"), 100)
		hold(t, l, tenant("a"), 300)
		require.NoError(t, r.Use(Generating, 200))
		requireProblem(t, r.Use(Generating, 1), 429, "memory_quota")
		requireProblem(t, r.Use(Generating, 301), 400, "too_much_memory")
		r.Free(Generating, 50)
		require.NoError(t, r.Use(Generating, 50))
	})
}

func TestRequestsNeitherDeadlockNorPassATotal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := NewLedger(1600)
		random := rand.New(rand.NewPCG(1, 2))
		var requests sync.WaitGroup
		for i := range 200 {
			parsing, generating := random.Int64N(201), random.Int64N(401)
			requests.Go(func() {
				r := l.Open(tenant(string(rune('a' + i%5))))
				defer r.Close()
				if err := r.Reserve(t.Context(), Parsing, parsing); err != nil {
					t.Error(err)
					return
				}
				time.Sleep(time.Millisecond)
				r.Shrink(Parsing, 4)
				if err := r.Reserve(t.Context(), Generating, generating); err != nil {
					t.Error(err)
					return
				}
				var sums [phaseCount]int64
				l.Load(func(_ string, phase Phase, bytes int64) {
					assert.LessOrEqual(t, bytes, 100*reservingEighths[phase])
					sums[phase] += bytes
					assert.LessOrEqual(t, sums[phase], 200*reservingEighths[phase])
				})
				time.Sleep(time.Millisecond)
			})
		}
		requests.Wait()
		require.Empty(t, l.byOwner)
		require.Zero(t, l.held)
	})
}
