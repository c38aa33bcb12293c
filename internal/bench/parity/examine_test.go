package parity

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
)

type records = []host.Record

// An examination is what [episode.examine] found out about one draw.
type examination struct {
	// cause is the least excusable cause that any stage showed.
	cause cause
	// mayBeInherited is set unless a stage that draws no random number has an unexplained difference.
	mayBeInherited bool
	// log has a line for each stage, for the message of a failure.
	log []string
}

// blame explains a draw that differed. The cause can lie in an earlier draw that agreed by luck, and yet left the
// implementations in different states: a lone candidate uses no random number, and two selectors remember a
// probability. Only the stages that draw can inherit such a difference.
func (e episode) blame(t *testing.T, index int, suspectDraws []int) (cause, []string) {
	t.Helper()
	found := e.examine(t, index)
	if found.cause.explainsADifference() {
		return found.cause, found.log
	}
	if found.mayBeInherited {
		for _, suspect := range suspectDraws {
			earlier := e.examine(t, suspect)
			if earlier.cause.explainsADifference() {
				return earlier.cause, found.log
			}
		}
	}
	return unexplained, found.log
}

// examine replays an episode up to one draw, and then goes through that draw a stage at a time. Each of
// llama.cpp's stages is given the input that ours had, so each difference is that stage's own.
func (e episode) examine(t *testing.T, index int) examination {
	t.Helper()
	s := e.start(t)
	defer s.theirs.Close()
	for _, row := range e.rows[:index] {
		e.draw(t, s, row)
	}
	result := examination{mayBeInherited: true}
	before, _ := e.ourOutput(t, s, index, 0)
	flaggedSorted := false // llama.cpp's flag on the candidates
	for i, stage := range e.stages {
		// llama.cpp would trust a stale flag. Here it is told the truth, so that its answer can be checked.
		flagIsStale := flaggedSorted && !isSorted(before)
		d := e.runStage(t, s, index, i, before, flaggedSorted && !flagIsStale)
		why := d.explain(t)
		if flagIsStale && !isSparse(stage.Name) {
			why = max(why, llamaCppFault)
		}

		result.cause = max(result.cause, why)
		stageDraws := stage.Name == "xtc" || i == len(e.stages)-1
		if why == unexplained && !stageDraws {
			result.mayBeInherited = false
		}
		result.log = append(result.log,
			fmt.Sprintf("%s %d→%d/%d: %d", stage.Name, len(before), len(d.ours), len(d.theirs), why))

		flaggedSorted = s.theirs.Sorted() || flagIsStale && stage.Name == "logit_bias"
		before = d.ours
		// The positions of the banned tokens decide how llama.cpp's sort breaks a tie, so keep its order.
		if why == none && len(d.ours) == len(d.theirs) {
			before = slices.Clone(d.theirs)
		}
	}
	return result
}

// runStage runs one stage of one draw in both implementations.
func (e episode) runStage(t *testing.T, s *sides, index, stageIndex int, before records, sorted bool) difference {
	t.Helper()
	random := s.random // a copy, so that the stream does not advance
	d := difference{
		stage:       e.stages[stageIndex],
		before:      before,
		mu:          s.mu,
		nextRandom:  random.Float64(),
		inputLogits: slices.Repeat([]float32{banned}, len(e.rows[0])),
	}
	for _, r := range before {
		d.inputLogits[r.ID] = r.Logit
	}
	d.ours, d.ourPick = e.ourOutput(t, s, index, stageIndex+1)
	if d.stage.Name == "xtc" { // ours may ban the tokens that llama.cpp's removes
		d.ours = slices.DeleteFunc(d.ours, func(r host.Record) bool {
			return r.Logit == banned && d.inputLogits[r.ID] != banned
		})
	}
	d.theirPick = s.theirs.Step(stageIndex, before, sorted)
	d.theirs = s.theirs.Candidates()
	return d
}

// ourOutput returns what our first stages make of a draw's row. It runs a fresh copy of those stages each time,
// because reading the candidates between two stages would change how the second one sums. It pads the result
// with banned tokens, to the length that llama.cpp's would have.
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

func indexOf(list records, id host.Token) int {
	return slices.IndexFunc(list, func(r host.Record) bool { return r.ID == id })
}

func isSorted(list records) bool {
	for i := 1; i < len(list); i++ {
		if list[i].Logit > list[i-1].Logit {
			return false
		}
	}
	return true
}

func unbanned(list records) records {
	return slices.DeleteFunc(slices.Clone(list), func(r host.Record) bool { return r.Logit == banned })
}
