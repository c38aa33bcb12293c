package host_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/host/native"
)

// A censor keeps its own history, and takes back what its rule says.
type censor struct {
	host.Stage
	depth   int
	rule    func(history []host.Token) int
	history []host.Token
}

func (c *censor) RewindDepth() int { return c.depth }
func (c *censor) TakeBack() int    { return c.rule(c.history) }

func (c *censor) Accept(_ context.Context, token host.Token) error {
	c.history = append(c.history, token)
	return nil
}

func (c *censor) Clone(context.Context) (host.Stage, error) {
	return &censor{c.Stage, c.depth, c.rule, slices.Clone(c.history)}, nil
}

func censored(t *testing.T, selector string, depth int, rule func([]host.Token) int) (*host.Chain, *host.Tape) {
	t.Helper()
	chain := host.NewChain(host.Env{}, 1)
	last, err := native.New(selector, nil, host.Env{}, 1)
	require.NoError(t, err)
	require.NoError(t, chain.Add(&censor{Stage: host.Func("censor", func(context.Context, *host.Candidates) error { return nil }), depth: depth, rule: rule}))
	require.NoError(t, chain.Add(last))
	return chain, host.NewTape(chain)
}

func against(phrases ...[]host.Token) func([]host.Token) int {
	return func(history []host.Token) int {
		for _, phrase := range phrases {
			if slices.Equal(history[max(0, len(history)-len(phrase)):], phrase) {
				return len(phrase)
			}
		}
		return 0
	}
}

func TestATapeBansTheFirstTokenThatItTakesBack(t *testing.T) {
	_, tape := censored(t, "greedy", 3, against([]host.Token{0, 0, 0}))
	var drops []int
	for range 6 {
		dropped, err := tape.Step(t.Context(), []float32{2, 1, 0})
		require.NoError(t, err)
		drops = append(drops, dropped)
	}
	assert.Equal(t, []int{0, 0, 2, 0, 0, 0}, drops)
	assert.Equal(t, []host.Token{1, 0, 0}, tape.Tokens())
	assert.Equal(t, 1, tape.Settled())
	assert.Equal(t, 3, tape.TakenBack())
	require.NoError(t, tape.Close())
	assert.Equal(t, 3, tape.Settled())
}

func TestATapeBacksOutOfADeadEnd(t *testing.T) {
	_, tape := censored(t, "greedy", 2, func(history []host.Token) int {
		if len(history) > 1 && history[len(history)-2] == 0 { // nothing may follow token 0
			return 1
		}
		return 0
	})
	for range 3 {
		_, err := tape.Step(t.Context(), []float32{1, 0})
		require.NoError(t, err)
	}
	assert.Equal(t, []host.Token{1}, tape.Tokens())

	_, tape = censored(t, "greedy", 2, func([]host.Token) int { return 1 })
	_, err := tape.Step(t.Context(), []float32{1, 0})
	assert.ErrorIs(t, err, host.ErrNoCandidates)
}

func TestWhatHasSettledStaysAndEveryStageAgrees(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for depth := 1; depth < 6; depth++ {
		chain, tape := censored(t, "dist", depth, func([]host.Token) int { return max(0, random.IntN(8*depth)-7*depth+1) })
		var shown []host.Token
		for range 500 {
			before := len(tape.Tokens())
			dropped, err := tape.Step(t.Context(), make([]float32, 50))
			require.NoError(t, err)
			tokens := tape.Tokens()
			require.Len(t, tokens, before+1-min(dropped, 1)-dropped)
			require.True(t, slices.Equal(shown, tokens[:len(shown)]))
			require.Less(t, len(tokens)-tape.Settled(), depth)
			shown = slices.Clone(tokens[:tape.Settled()])
			stage, _ := chain.Get(0)
			require.True(t, slices.Equal(tokens, stage.(*censor).history))
		}
		assert.Greater(t, len(shown), 200)
	}
}
