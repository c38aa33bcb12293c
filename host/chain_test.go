package host_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/host/native"
	"github.com/wasmsample/wasmsample/internal/vocab/synthetic"
)

// A counter has only the methods that Stage requires. It favours the token whose id is the number
// of tokens accepted.
type counter struct {
	accepted host.Token
	failure  error
	open     *int // counts this stage and its clones, less those that are closed
}

func newCounter() *counter { return &counter{open: new(1)} }

func (*counter) Name() string { return "counter" }

func (s *counter) Apply(_ context.Context, c *host.Candidates) error {
	c.SetLogit(s.accepted, c.Logit(s.accepted)+15)
	return s.failure
}

func (s *counter) Accept(context.Context, host.Token) error { s.accepted++; return nil }
func (s *counter) Reset(context.Context) error              { s.accepted = 0; return nil }
func (s *counter) Close() error                             { *s.open--; return nil }

func (s *counter) Clone(context.Context) (host.Stage, error) {
	*s.open++
	return new(*s), nil
}

func stage(t *testing.T, name string, params host.Params) host.Stage {
	t.Helper()
	s, err := native.New(name, params, host.Env{}, 42)
	require.NoError(t, err)
	return s
}

func chainOf(t *testing.T, stages ...host.Stage) *host.Chain {
	t.Helper()
	chain := host.NewChain(host.Env{}, 42)
	for _, s := range stages {
		require.NoError(t, chain.Add(s))
	}
	t.Cleanup(func() { assert.NoError(t, chain.Close()) })
	return chain
}

// statefulChain has each kind of state: a history, random streams, a nested chain and a bare Stage.
func statefulChain(t *testing.T) *host.Chain {
	t.Helper()
	return chainOf(t,
		stage(t, "penalties", host.Params{"last_n": 8, "repeat": 1.5}),
		newCounter(),
		chainOf(t, stage(t, "top_k", nil), stage(t, "xtc", host.Params{"probability": 0.5})),
		stage(t, "mirostat", nil))
}

var testRow = synthetic.Zipf(rand.New(rand.NewPCG(1, 1)), 3000)

func generate(t *testing.T, chain *host.Chain, count int) (tokens []host.Token) {
	t.Helper()
	for range count {
		token, err := chain.Sample(t.Context(), testRow)
		require.NoError(t, err)
		require.NoError(t, chain.Accept(t.Context(), token))
		tokens = append(tokens, token)
	}
	return tokens
}

func TestResetCloneAndRestoreContinueExactly(t *testing.T) {
	want := generate(t, statefulChain(t), 60)
	chain := statefulChain(t)
	generate(t, chain, 20)

	clone, err := chain.Fork(t.Context())
	require.NoError(t, err)
	defer clone.Close()
	var snapshot host.Snapshot
	require.NoError(t, chain.Snapshot(t.Context(), &snapshot))
	defer snapshot.Close()

	for _, c := range []*host.Chain{chain, clone} {
		assert.Equal(t, want[20:], generate(t, c, 40))
		for range 2 {
			require.NoError(t, c.Restore(t.Context(), &snapshot))
			assert.Equal(t, want[20:], generate(t, c, 40))
		}
		require.NoError(t, c.Reset(t.Context()))
		assert.Equal(t, want, generate(t, c, 60))
	}
}

func TestDistributionIsWhatSampleWouldChooseAmong(t *testing.T) {
	chain, undisturbed := statefulChain(t), statefulChain(t)
	for range 30 {
		distribution, err := chain.Distribution(t.Context(), testRow)
		require.NoError(t, err)
		distribution = slices.Clone(distribution)
		require.Equal(t, generate(t, undisturbed, 1), generate(t, chain, 1))
		require.Equal(t, distribution, chain.Survivors())
		var sum float32
		for _, r := range distribution {
			sum += r.P
		}
		require.InDelta(t, 1, sum, 1e-5)
	}
}

func TestASnapshotFitsOnlyItsOwnStages(t *testing.T) {
	chain := statefulChain(t)
	var snapshot host.Snapshot
	require.ErrorContains(t, chain.Restore(t.Context(), &snapshot), "not taken from this chain")
	require.NoError(t, chain.Snapshot(t.Context(), &snapshot))
	require.ErrorContains(t, statefulChain(t).Restore(t.Context(), &snapshot), "not taken from this chain")
	require.NoError(t, chain.Add(stage(t, "softmax", nil)))
	require.ErrorContains(t, chain.Restore(t.Context(), &snapshot), "not taken from this chain")
}

func TestEveryCloneIsClosed(t *testing.T) {
	s := newCounter()
	chain := chainOf(t, s)
	var snapshot host.Snapshot
	for range 3 {
		require.NoError(t, chain.Snapshot(t.Context(), &snapshot))
		require.NoError(t, chain.Restore(t.Context(), &snapshot))
		_, err := chain.Distribution(t.Context(), testRow)
		require.NoError(t, err)
	}
	require.NoError(t, snapshot.Close())
	require.NoError(t, chain.Close())
	require.NoError(t, chain.Close(), "closing again does nothing")
	assert.Zero(t, *s.open)
	_, err := chain.Sample(t.Context(), testRow)
	require.EqualError(t, err, "the chain is closed")
}

func TestAddGetRemove(t *testing.T) {
	first := newCounter()
	chain := chainOf(t, first, stage(t, "greedy", nil))
	require.Error(t, chain.Add(nil))
	require.ErrorContains(t, chain.Add(chain), "to itself")
	require.ErrorContains(t, chain.Add(chainOf(t, chain)), "to itself")
	for _, index := range []int{-1, 2} {
		_, err := chain.Remove(index)
		require.ErrorContains(t, err, "the chain has 2")
	}
	removed, err := chain.Remove(0)
	require.NoError(t, err)
	assert.Same(t, first, removed)
	left, err := chain.Get(0)
	require.NoError(t, err)
	assert.Equal(t, "greedy", left.Name())
	assert.Equal(t, 1, chain.Len())
}

func TestAChainMustEndWithASelection(t *testing.T) {
	for _, chain := range []*host.Chain{
		chainOf(t),
		chainOf(t, stage(t, "top_k", host.Params{"k": 1})),
		chainOf(t, stage(t, "dist", nil), stage(t, "top_k", nil)),
	} {
		_, err := chain.Sample(t.Context(), testRow)
		require.ErrorIs(t, err, host.ErrNoSelection)
	}
}

func TestAFailedChainStaysFailedUntilReset(t *testing.T) {
	s := newCounter()
	chain := chainOf(t, stage(t, "top_k", nil), s, stage(t, "greedy", nil))
	s.failure = errors.New("broken")
	_, err := chain.Sample(t.Context(), testRow)
	require.EqualError(t, err, "stage 2 (counter): broken")

	s.failure = nil
	_, again := chain.Sample(t.Context(), testRow)
	assert.Equal(t, err, again)
	require.ErrorIs(t, chain.Accept(t.Context(), 0), err)
	require.NoError(t, chain.Reset(t.Context()))
	generate(t, chain, 1)
}

func TestBadArgumentsDoNotBreakAChain(t *testing.T) {
	s := newCounter()
	chain := host.NewChain(host.Env{VocabSize: len(testRow)}, 0)
	require.NoError(t, chain.Add(s))
	require.NoError(t, chain.Add(stage(t, "greedy", nil)))

	_, err := chain.Sample(t.Context(), testRow[:5])
	require.EqualError(t, err, "the row has 5 logits, but the vocabulary has 3000 tokens")
	_, err = chain.Sample(t.Context(), slices.Repeat([]float32{nan}, len(testRow)))
	require.EqualError(t, err, "the logit of token 0 is NaN")
	require.ErrorContains(t, chain.Accept(t.Context(), -1), "token -1 is outside the vocabulary")
	require.ErrorContains(t, chain.Prime(t.Context(), []host.Token{1, 3000}), "token 3000 is outside the vocabulary")
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = chain.Sample(cancelled, testRow)
	require.ErrorIs(t, err, context.Canceled)

	assert.Zero(t, s.accepted)
	require.NoError(t, chain.Prime(t.Context(), []host.Token{1, 2}))
	assert.Equal(t, host.Token(2), s.accepted)
	generate(t, chain, 1)
}

func TestARandomSeedIsOneThatLlamaCppTakes(t *testing.T) {
	seeds := map[int64]bool{}
	for range 20 {
		seed := host.NewChain(host.Env{}, host.RandomSeed).Seed()
		assert.True(t, 0 <= seed && seed < 1<<32-1, seed)
		seeds[seed] = true
	}
	assert.Greater(t, len(seeds), 1)
}

func TestTimingsCountEachStage(t *testing.T) {
	chain := chainOf(t, stage(t, "top_k", nil), stage(t, "dist", nil))
	generate(t, chain, 50)
	timings := chain.Timings()
	require.Len(t, timings, 2)
	assert.Equal(t, "top_k", timings[0].Name)
	assert.Equal(t, 50, timings[1].Calls)
	assert.Positive(t, timings[0].Elapsed)
}

func TestDistributionLeavesTheCallersOwnStageInPlace(t *testing.T) {
	s := newCounter()
	chain := chainOf(t, chainOf(t, s), stage(t, "dist", nil))
	_, err := chain.Distribution(t.Context(), testRow)
	require.NoError(t, err)
	generate(t, chain, 1)
	assert.Equal(t, host.Token(1), s.accepted)
}
