package parity

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/host/native"
	"github.com/wasmsample/wasmsample/internal/bench/reference"
)

// sides holds the two implementations at one point of an episode.
type sides struct {
	ours   *host.Chain
	theirs *reference.Chain
	// random and mu mirror the state of llama.cpp's selector, which its API does not expose.
	random host.Random
	mu     float32
}

// mirrorSelector updates the mirror of llama.cpp's selector after that selector has picked a token.
func (s *sides) mirrorSelector(selector reference.Stage, pick host.Token) {
	list := s.theirs.Candidates()
	if len(list) > 1 || selector.Name == "dist" {
		s.random.Float64()
	}
	if selector.Name == "mirostat" {
		surprise := -float32(math.Log2(float64(list[indexOf(list, pick)].P)))
		s.mu -= number(selector, "eta") * (surprise - number(selector, "tau"))
	}
}

func number(stage reference.Stage, name string) float32 {
	x, _ := stage.Params[name].(float64)
	return float32(x)
}

func (e episode) selector() reference.Stage { return e.stages[len(e.stages)-1] }

func (e episode) String() string {
	return fmt.Sprintf("%d %s logits, seed %d, %v", len(e.rows[0]), e.kind, e.seed, e.stages)
}

// start builds both chains, and gives them the prompt.
func (e episode) start(t *testing.T) *sides {
	t.Helper()
	env := host.Env{Vocab: e.ourVocab}
	seed := int64(e.seed)
	ours := host.NewChain(env, seed)
	for _, stage := range e.stages {
		params := maps.Clone(stage.Params)
		if x, ok := params[e.skewedParam].(float64); ok {
			params[e.skewedParam] = 0.98 * x
		}
		ourStage, err := native.New(stage.Name, params, env, seed)
		require.NoError(t, err)
		require.NoError(t, ours.Add(ourStage))
	}
	require.NoError(t, ours.Prime(t.Context(), e.prompt))

	theirs, err := reference.New(e.stages, e.theirVocab, len(e.rows[0]), e.seed)
	require.NoError(t, err)
	for _, token := range e.prompt {
		theirs.Accept(token)
	}
	return &sides{ours: ours, theirs: theirs, random: host.NewRandom(seed), mu: 2 * number(e.selector(), "tau")}
}

// candidatesPool saves allocating buffers the size of the vocabulary for each draw.
var candidatesPool = sync.Pool{New: func() any { return new(host.Candidates) }}

// draw samples a row in both implementations, and accepts llama.cpp's pick in both. It also reports whether they
// chose among the same number of candidates.
func (e episode) draw(t *testing.T, s *sides, row []float32) (samePick, sameCount bool) {
	t.Helper()
	c := candidatesPool.Get().(*host.Candidates)
	defer candidatesPool.Put(c)
	require.NoError(t, c.Reset(row))
	require.NoError(t, s.ours.Apply(t.Context(), c), e)
	got, _ := c.Selected()
	want := s.theirs.Sample(row)
	s.mirrorSelector(e.selector(), want)
	s.theirs.Accept(want)
	require.NoError(t, s.ours.Accept(t.Context(), want))
	return got == want, c.Len() == len(s.theirs.Candidates())
}

// run counts an episode's draws, up to and including the first that differs. It returns an error if nothing
// explains that difference.
func (e episode) run(t *testing.T, tallies ...*tally) error {
	t.Helper()
	s := e.start(t)
	defer s.theirs.Close()
	count := func(why cause) {
		for _, tally := range tallies {
			tally[why]++
		}
	}
	var suspectDraws []int // those that agreed but may have left different states, most suspect first
	for i, row := range e.rows {
		samePick, sameCount := e.draw(t, s, row)
		if !samePick {
			why, log := e.blame(t, i, suspectDraws)
			count(why)
			if why == unexplained {
				return fmt.Errorf("draw %d is unexplained: %s\n%v", i, strings.Join(log, "; "), e)
			}
			return nil
		}
		count(none)
		switch {
		case !sameCount:
			suspectDraws = slices.Insert(suspectDraws, 0, i)
		case e.selector().Name == "mirostat" || e.selector().Name == "adaptive_p":
			suspectDraws = append(suspectDraws, i)
		}
	}
	return nil
}
