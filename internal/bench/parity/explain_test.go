package parity

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/host/native"
	"github.com/wasmsample/wasmsample/internal/bench/reference"
)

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
		p[i] /= total
		if p[i] > 0 {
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
	u                    float64   // the selector's next draw
	input                []float32 // each token's logit, before
}

func sortedCopy(list records) records {
	return slices.SortedFunc(slices.Values(list), func(a, b host.Record) int { return cmp.Compare(b.Logit, a.Logit) })
}

// slips are how far float32 sums of these very candidates fall from the true ones, doubled, and
// with a few more roundings. Those of the entropy and the deviation are relative.
type slips struct{ mass, entropy, deviation float64 }

func (d difference) slips() (worst slips) {
	const ulp = 0x1p-24
	for _, list := range []records{live(d.before), sortedCopy(live(d.before))} {
		p, entropy := softmax(list)
		top := slices.Max(p)
		var total, mass32, entropy32, sum32, squares32 float32
		var mass, mean, variance float64
		for i, r := range list {
			total, sum32, mean = total+float32(p[i]/top), sum32+r.Logit, mean+float64(r.Logit)/float64(len(list))
		}
		for i, r := range list {
			p32, d32 := float32(p[i]/top)/total, float64(r.Logit-sum32/float32(len(list)))
			mass32, mass = mass32+p32, mass+p[i]
			if p32 > 0 {
				entropy32 -= p32 * float32(math.Log(float64(p32)))
			}
			squares32, variance = float32(float64(squares32)+d32*d32), variance+math.Pow(float64(r.Logit)-mean, 2)
			worst.mass = max(worst.mass, math.Abs(float64(mass32)-mass))
		}
		worst.mass = max(worst.mass, math.Abs(float64(total)*top-1))
		worst.entropy = max(worst.entropy, (math.Abs(float64(entropy32)-entropy)+4*ulp)/max(entropy, ulp))
		worst.deviation = max(worst.deviation, math.Abs(math.Sqrt(float64(squares32)/max(variance, ulp*ulp))-1))
	}
	return slips{2*worst.mass + 32*ulp, 2*worst.entropy + 32*ulp, 2*worst.deviation + 32*ulp}
}

func (d difference) explain(t *testing.T) cause {
	t.Helper()
	ours, theirs := live(d.ours), live(d.theirs)
	everywhere := func(agree func(a, b host.Record) bool) bool { return slices.EqualFunc(ours, theirs, agree) }
	drawsAlike := (len(d.ours) == 1) == (len(d.theirs) == 1)
	if drawsAlike && everywhere(func(a, b host.Record) bool { return a.Logit == b.Logit && d.input[a.ID] == d.input[b.ID] }) {
		switch {
		case indexOf(ours, d.ourPick) != indexOf(theirs, d.theirPick):
			return verdict(d.drawIsAtABoundary(ours, theirs))
		case everywhere(func(a, b host.Record) bool { return a.ID == b.ID }):
			return none
		}
		return tie
	}
	near := func(a, b float32, slack float64) bool { return math.Abs(float64(a-b)) <= slack }
	switch slips := d.slips(); d.stage.Name {
	case "top_p":
		return verdict(d.withinNudge(t, "p", slips.mass/float64(number(d.stage, "p"))))
	case "min_p":
		return verdict(d.withinNudge(t, "p", 0x1p-18))
	case "xtc":
		return verdict(d.withinNudge(t, "threshold", slips.mass))
	case "top_n_sigma":
		return verdict(d.withinNudge(t, "n", slips.deviation))
	case "typical":
		return d.explainTypical(slips)
	case "mirostat":
		return d.explainMirostat(ours, theirs, slips)
	case "temperature": // its relative error is at most the entropy's, times the exponent
		return verdict(everywhere(func(a, b host.Record) bool {
			return near(d.input[a.ID], d.input[b.ID], 0x1p-22*math.Abs(float64(d.input[a.ID]))) &&
				near(a.Logit, b.Logit, float64(number(d.stage, "exponent"))*slips.entropy*math.Abs(float64(a.Logit)))
		}))
	case "adaptive_p":
		const steepest = 10 / 0.3 // of its curve, against a probability
		return verdict(everywhere(func(a, b host.Record) bool { return a.ID == b.ID && near(a.Logit, b.Logit, steepest*slips.mass) }))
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
		sum += p[i]
		if i >= min(a, b) && math.Abs(sum-d.u) > 1e-6 {
			return false
		}
	}
	return min(a, b) >= 0
}

// withinNudge checks that each side kept a number of candidates that the stage keeps when its
// parameter is moved by no more than a relative error.
func (d difference) withinNudge(t *testing.T, name string, relative float64) bool {
	t.Helper()
	var counts []int
	for _, factor := range []float64{1 - relative, 1 + relative} {
		params := maps.Clone(d.stage.Params)
		params[name] = params[name].(float64) * factor
		if d.stage.Name == "xtc" {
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
	ours, theirs := len(live(d.ours)), len(live(d.theirs))
	return ours != theirs && slices.Min(counts) <= min(ours, theirs) && max(ours, theirs) <= slices.Max(counts)
}

// explainTypical checks that both answers are right, to within the error of a sum.
func (d difference) explainTypical(slips slips) cause {
	p, entropy := softmax(d.before)
	if float32(slices.Min(p)) == 0 {
		return fault // llama.cpp's entropy is NaN
	}
	byID := make([]float64, len(d.input))
	for i, r := range d.before {
		byID[r.ID] = p[i]
	}
	slack, target := 2*(slips.mass+slips.entropy*entropy), float64(number(d.stage, "p"))
	for _, list := range []records{d.ours, d.theirs} {
		var mass, last, furthest float64
		for _, r := range list {
			distance := math.Abs(-math.Log(byID[r.ID]) - entropy)
			if distance < furthest-slack {
				return unexplained
			}
			mass, last, furthest = mass+byID[r.ID], byID[r.ID], max(furthest, distance)
		}
		if mass < target-slips.mass || mass-last > target+slips.mass && len(list) > d.stage.Params["min_keep"].(int) {
			return unexplained
		}
	}
	return rounding
}

func (d difference) explainMirostat(ours, theirs records, slips slips) cause {
	p, _ := softmax(sortedCopy(d.before))
	fewer, more := min(len(ours), len(theirs)), max(len(ours), len(theirs))
	mu := float64(d.mu)
	if d.stage.Params["version"] == 2 { // each token that only one side kept is on the bound
		slack := 2*slips.mass + 1e-5
		return verdict(fewer < more && math.Abs(-math.Log2(p[fewer])-mu) <= slack && math.Abs(-math.Log2(p[more-1])-mu) <= slack)
	}
	var product, square float64
	for i := range min(d.stage.Params["m"].(int), len(p)) - 1 {
		t := math.Log(float64(i+2) / float64(i+1))
		product, square = product+t*math.Log(p[i]/p[i+1]), square+t*t
		if float32(p[i+1]) == 0 {
			return fault // llama.cpp's fit is NaN
		}
	}
	k := func(exponent, mu float64) float64 {
		return math.Pow((exponent-1)*math.Exp2(mu)/(1-math.Pow(float64(len(d.input)), 1-exponent)), 1/exponent)
	}
	const slack = 1e-5
	low, high := k(product/square*(1+slack), mu-slack), k(product/square*(1-slack), mu+slack)
	low, high = min(low, high), max(low, high)
	if high > math.MaxInt32 {
		return fault
	}
	return verdict(fewer < more && low <= float64(fewer+1) && float64(more) <= high)
}
