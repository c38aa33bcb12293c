package parity

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/bench/reference"
)

type records = []host.Record

// follow keeps up with llama.cpp's selector after it has picked.
func (s *sides) follow(selector reference.Stage, pick host.Token) {
	list := s.theirs.Candidates()
	if len(list) > 1 || selector.Name == "dist" {
		s.random.Float64()
	}
	if selector.Name == "mirostat" {
		surprise := -float32(math.Log2(float64(list[indexOf(list, pick)].P)))
		s.mu -= number(selector, "eta") * (surprise - number(selector, "tau"))
	}
}

func indexOf(list records, id host.Token) int {
	return slices.IndexFunc(list, func(r host.Record) bool { return r.ID == id })
}

// examine replays an episode up to one draw, and then goes through that draw a stage at a time.
// llama.cpp's stage is given the input that ours had, so each difference is that stage's own. The
// result is the least excusable cause that it finds. It is inheritable unless a stage that does not
// draw is unexplained.
func (e episode) examine(t *testing.T, index int) (worst cause, inheritable bool, story []string) {
	t.Helper()
	s := e.start(t)
	defer s.theirs.Close()
	for _, row := range e.rows[:index] {
		e.draw(t, s, row)
	}
	before, _ := e.ourOutput(t, s, index, 0)
	flagged, inheritable := false, true
	for i, stage := range e.stages {
		d := difference{stage: stage, before: before, mu: s.mu, u: new(s.random).Float64(), input: slices.Repeat([]float32{banned}, len(e.rows[0]))}
		for _, r := range before {
			d.input[r.ID] = r.Logit
		}
		d.ours, d.ourPick = e.ourOutput(t, s, index, i+1)
		if stage.Name == "xtc" { // it may ban what llama.cpp cuts
			d.ours = slices.DeleteFunc(d.ours, func(r host.Record) bool { return r.Logit == banned && d.input[r.ID] != banned })
		}
		// llama.cpp would trust a stale flag. Here it is told the truth, so that its answer can be checked.
		stale := flagged && !isSorted(before)
		d.theirPick = s.theirs.Step(i, before, flagged && !stale)
		d.theirs = s.theirs.Candidates()
		why := d.explain(t)
		if stale && !slices.Contains(sparse, stage.Name) {
			why = max(why, fault)
		}
		inheritable = inheritable && (why != unexplained || stage.Name == "xtc" || i == len(e.stages)-1)
		worst, story = max(worst, why), append(story, fmt.Sprintf("%s %d→%d/%d: %d", stage.Name, len(before), len(d.ours), len(d.theirs), why))
		before, flagged = d.ours, s.theirs.Sorted() || stale && stage.Name == "logit_bias"
		// Where the banned stand among the others decides how llama.cpp's sort breaks a tie.
		if why == none && len(d.ours) == len(d.theirs) {
			before = slices.Clone(d.theirs)
		}
	}
	return worst, inheritable, story
}

// ourOutput runs copies of the first stages, since reading the candidates between two of them
// would change how the second does its sums. It pads them to their length in llama.cpp.
func (e episode) ourOutput(t *testing.T, s *sides, index, stages int) (records, host.Token) {
	t.Helper()
	chain, err := s.ours.Fork(t.Context())
	require.NoError(t, err)
	defer chain.Close()
	for chain.Len() > stages {
		_, err := chain.Remove(stages)
		require.NoError(t, err)
	}
	var c host.Candidates
	require.NoError(t, c.Reset(e.rows[index]))
	require.NoError(t, chain.Apply(t.Context(), &c))
	pick, _ := c.Selected()
	list := slices.Clone(c.Records())
	if c.Omitted() > 0 {
		present := make([]bool, c.VocabSize())
		for _, r := range list {
			present[r.ID] = true
		}
		for id := host.Token(0); len(list) < c.Len(); id++ {
			if !present[id] {
				list = append(list, host.Record{ID: id, Logit: banned})
			}
		}
	}
	return list, pick
}

func isSorted(list records) bool {
	for i := 1; i < len(list); i++ {
		if list[i].Logit > list[i-1].Logit {
			return false
		}
	}
	return true
}

func live(list records) records {
	return slices.DeleteFunc(slices.Clone(list), func(r host.Record) bool { return r.Logit == banned })
}
