package tenancy

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/internal/server/store"
	"github.com/wasmsample/wasmsample/internal/testenv"
	"github.com/wasmsample/wasmsample/manifest"
)

func TestCPUTimeIsPaidForByWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		share := cpuShare{burst: 100 * time.Millisecond}
		share.setFraction(0.1)
		share.charge(100 * time.Millisecond)
		assert.Zero(t, share.debt(), "the burst is free")

		share.charge(100 * time.Millisecond)
		require.NoError(t, share.refuseIfUsedUp("sampling"))
		start := time.Now()
		require.NoError(t, share.wait(t.Context()))
		assert.InDelta(t, 0.9, time.Since(start).Seconds(), 0.001)

		share.charge(time.Second)
		refusal := problemIn(t, share.refuseIfUsedUp("sampling"), 429, "cpu_quota")
		assert.Equal(t, 10*time.Second, refusal.RetryAfter)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, share.wait(ctx), context.DeadlineExceeded)

		share.setFraction(0)
		assert.Zero(t, share.debt())
	})
}

func TestRequestsAndTokensAreCountedForEachTenant(t *testing.T) {
	f := newFixture(t)
	quotas := store.Quotas{RequestsPerMinute: 2, TokensPerDay: 10}
	acme, other := f.newTenant("acme", quotas), f.newTenant("other", quotas)
	require.NoError(t, acme.caller().Admit())
	require.NoError(t, acme.caller().Admit())
	requireProblem(t, acme.caller().Admit(), 429, "rate_limit_exceeded")

	acme.caller().CountTokens(9)
	require.NoError(t, acme.caller().AdmitInference())
	acme.caller().CountTokens(1)
	requireProblem(t, acme.caller().AdmitInference(), 429, "insufficient_quota")

	require.NoError(t, other.caller().Admit())
	require.NoError(t, other.caller().AdmitInference())
}

func TestAnUnknownKeyIsRefused(t *testing.T) {
	f := newFixture(t)
	f.newTenant("acme", store.Quotas{})
	_, err := f.Authenticate(t.Context(), "unknown", false)
	requireProblem(t, err, 401, "invalid_api_key")
}

func TestOnlyAStoredChainsOwnFaultsQuarantineAPlugin(t *testing.T) {
	acme := newFixture(t).newTenant("acme", store.Quotas{})
	acme.upload("mine", favouring(t, "9", false))
	acme.store("story", "{wasm: 'upload:mine'}, {native: greedy}")
	trapping := manifest.Override{Stage: "test", Param: "token", Value: 0.0, Field: "token"}
	inline := InlineChain([]byte("stages: [{wasm: 'upload:mine', params: {token: 0}}, {native: greedy}]"))
	for range 2 * faultLimit {
		_, err := acme.sample(acme.stored("story"), trapping)
		require.ErrorContains(t, err, "unreachable")
		_, err = acme.sample(inline)
		require.ErrorContains(t, err, "unreachable")
	}
	assert.EqualValues(t, 3, acme.mustSample(acme.stored("story")))

	// This plugin traps unless it is primed. A trial run primes it and passes, but sample does not.
	acme.upload("fragile", testenv.Guest{More: `(global $primed (mut i32) (i32.const 0))`, Bodies: map[string]string{
		"accept": `(global.set $primed (i32.const 1))`,
		"apply":  `(if (i32.eqz (global.get $primed)) (then unreachable))`,
	}}.Code(t))
	acme.store("fragile", "{wasm: 'upload:fragile'}, {native: greedy}")
	earlierStage := manifest.Override{Stage: "penalties", Param: "presence", Value: 1.0, Field: "presence"}
	for range 2 * faultLimit {
		_, err := acme.sample(acme.stored("fragile"), earlierStage)
		require.ErrorContains(t, err, "unreachable")
	}
	for range faultLimit { // a temperature comes after the plugin, so it is no excuse
		_, err := acme.sample(acme.stored("fragile"), temperature(2))
		require.ErrorContains(t, err, "unreachable")
	}
	_, err := acme.sample(acme.stored("fragile"))
	requireProblem(t, err, 409, "plugin_quarantined")
}

func TestAUserKeepsToOneSideOfASplit(t *testing.T) {
	split := store.Split{{Revision: 1, Weight: 3}, {Revision: 2, Weight: 1}}
	counts := map[int64]int{}
	for i := range 2000 {
		user := time.Duration(i).String()
		revision := drawRevision(split, "story", user)
		require.Equal(t, revision, drawRevision(split, "story", user))
		counts[revision]++
	}
	assert.InDelta(t, 1500, counts[1], 80)
}
