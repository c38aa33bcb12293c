package parity

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/host/native"
	"github.com/wasmsample/wasmsample/internal/reference"
)

type records = []host.Record

// follow keeps up with llama.cpp's selector after it has picked.
func (s *sides) follow(selector reference.Stage, pick host.Token) {
	list := s.theirs.Candidates()
	if len(list) > 1 {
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
// result is the least excusable cause that it finds.
func (e episode) examine(t *testing.T, index int) (worst cause, story []string) {
	t.Helper()
	s := e.start(t)
	defer s.theirs.Close()
	for _, row := range e.rows[:index] {
		e.draw(t, s, row)
	}
	before, _ := e.ourOutput(t, s, index, 0)
	sorted := false
	for i, stage := range e.stages {
		d := difference{stage: stage, before: before, mu: s.mu, u: new(s.random).Float64(), vocabSize: len(e.rows[0])}
		d.tolerance = float64(len(live(before))+32) * 0x1p-24
		d.ours, d.ourPick = e.ourOutput(t, s, index, i+1)
		d.theirPick = s.theirs.Step(i, before, sorted)
		d.theirs = s.theirs.Candidates()
		why := d.explain(t)
		if sorted && !isSorted(before) && !slices.Contains(sparse, stage.Name) {
			why = fault // llama.cpp trusts a stale flag
		}
		worst, story = max(worst, why), append(story, fmt.Sprintf("%s %d→%d/%d: %d", stage.Name, len(before), len(d.ours), len(d.theirs), why))
		before, sorted = d.ours, s.theirs.Sorted()
	}
	return worst, story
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

// softmax works in float64.
func softmax(list records) (p []float64, entropy float64) {
	top, total := math.Inf(-1), 0.0
	for _, r := range list {
		top = max(top, float64(r.Logit))
	}
	for _, r := range list {
		p = append(p, math.Exp(float64(r.Logit)-top))
		total += p[len(p)-1]
	}
	for i := range p {
		if p[i] /= total; p[i] > 0 {
			entropy -= p[i] * math.Log(p[i])
		}
	}
	return p, entropy
}

// A difference is what the two sides made of the same candidates.
type difference struct {
	stage                reference.Stage
	before, ours, theirs records
	ourPick, theirPick   host.Token
	mu                   float32
	u                    float64 // the selector's next draw
	vocabSize            int
	// tolerance bounds the relative error of a float32 sum of the candidates, with a few more operations.
	tolerance float64
}

func (d difference) explain(t *testing.T) cause {
	t.Helper()
	ours, theirs := live(d.ours), live(d.theirs)
	sameLogits := slices.EqualFunc(ours, theirs, func(a, b host.Record) bool { return a.Logit == b.Logit })
	sameIDs := slices.EqualFunc(ours, theirs, func(a, b host.Record) bool { return a.ID == b.ID })
	switch {
	case sameLogits && indexOf(ours, d.ourPick) != indexOf(theirs, d.theirPick):
		return verdict(d.drawIsAtABoundary(ours, theirs))
	case sameLogits && sameIDs:
		return none
	case sameLogits:
		return tie
	}
	switch d.stage.Name {
	case "top_p":
		return verdict(d.withinNudge(t, "p", d.tolerance))
	case "min_p":
		return verdict(d.withinNudge(t, "p", 0x1p-18))
	case "xtc":
		return verdict(d.withinNudge(t, "threshold", d.tolerance))
	case "top_n_sigma":
		return verdict(d.withinNudge(t, "n", d.tolerance))
	case "typical":
		return d.explainTypical()
	case "mirostat":
		return d.explainMirostat(ours, theirs)
	case "temperature", "adaptive_p": // each works its logits out from a sum
		return verdict(slices.EqualFunc(ours, theirs, func(a, b host.Record) bool {
			return math.Abs(float64(a.Logit-b.Logit)) <= 32*d.tolerance*(1+math.Abs(float64(a.Logit)))
		}))
	}
	return unexplained
}

func verdict(isRounding bool) cause {
	if isRounding {
		return rounding
	}
	return unexplained
}

// drawIsAtABoundary checks that the random number falls where one pick's share meets the other's.
func (d difference) drawIsAtABoundary(ours, theirs records) bool {
	a, b := indexOf(ours, d.ourPick), indexOf(theirs, d.theirPick)
	p, _ := softmax(ours)
	var sum float64
	for i := range max(a, b) {
		if sum += p[i]; i >= min(a, b) && math.Abs(sum-d.u) > 1e-6 {
			return false
		}
	}
	return min(a, b) >= 0
}

// withinNudge checks that llama.cpp kept a number of candidates that our stage keeps when its
// parameter is moved by no more than a relative error.
func (d difference) withinNudge(t *testing.T, name string, relative float64) bool {
	t.Helper()
	var counts []int
	for _, factor := range []float64{1 - relative, 1 + relative} {
		params := maps.Clone(d.stage.Params)
		if params[name] = params[name].(float64) * factor; d.stage.Name == "xtc" {
			params["probability"] = 1
		}
		stage, err := native.New(d.stage.Name, params, host.Env{}, 0)
		require.NoError(t, err)
		var c host.Candidates
		logits := make([]float32, len(d.before))
		for i, r := range d.before {
			logits[i] = r.Logit
		}
		require.NoError(t, c.Reset(logits))
		require.NoError(t, stage.Apply(t.Context(), &c))
		counts = append(counts, len(live(c.Records())))
	}
	kept := len(live(d.theirs))
	return kept != len(live(d.ours)) && slices.Min(counts) <= kept && kept <= slices.Max(counts)
}

// explainTypical checks that both answers are right, to within the error of a sum.
func (d difference) explainTypical() cause {
	p, entropy := softmax(d.before)
	if float32(slices.Min(p)) == 0 {
		return fault // llama.cpp's entropy is NaN
	}
	byID := make([]float64, d.vocabSize)
	for i, r := range d.before {
		byID[r.ID] = p[i]
	}
	slack, target := 4*d.tolerance*(1+entropy), float64(number(d.stage, "p"))
	for _, list := range []records{d.ours, d.theirs} {
		var mass, last, furthest float64
		for _, r := range list {
			distance := math.Abs(-math.Log(byID[r.ID]) - entropy)
			if distance < furthest-slack {
				return unexplained
			}
			mass, last, furthest = mass+byID[r.ID], byID[r.ID], max(furthest, distance)
		}
		if mass < target-d.tolerance || mass-last > target+d.tolerance && len(list) > d.stage.Params["min_keep"].(int) {
			return unexplained
		}
	}
	return rounding
}

func (d difference) explainMirostat(ours, theirs records) cause {
	sorted := slices.SortedFunc(slices.Values(d.before), func(a, b host.Record) int { return cmp.Compare(b.Logit, a.Logit) })
	p, _ := softmax(sorted)
	fewer, more := min(len(ours), len(theirs)), max(len(ours), len(theirs))
	mu := float64(d.mu)
	if d.stage.Params["version"] == 2 { // each token that only one side kept is on the bound
		slack := 2*d.tolerance + 1e-5
		return verdict(fewer < more && math.Abs(-math.Log2(p[fewer])-mu) <= slack && math.Abs(-math.Log2(p[more-1])-mu) <= slack)
	}
	var product, square float64
	for i := range min(d.stage.Params["m"].(int), len(p)) - 1 {
		t := math.Log(float64(i+2) / float64(i+1))
		if product, square = product+t*math.Log(p[i]/p[i+1]), square+t*t; float32(p[i+1]) == 0 {
			return fault // llama.cpp's fit is NaN
		}
	}
	k := func(exponent, mu float64) float64 {
		return math.Pow((exponent-1)*math.Exp2(mu)/(1-math.Pow(float64(d.vocabSize), 1-exponent)), 1/exponent)
	}
	const slack = 1e-5
	low, high := k(product/square*(1+slack), mu-slack), k(product/square*(1-slack), mu+slack)
	if low, high = min(low, high), max(low, high); high > math.MaxInt32 {
		return fault
	}
	return verdict(fewer < more && low <= float64(fewer+1) && float64(more) <= high)
}
