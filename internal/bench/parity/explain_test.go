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

// A difference holds what one stage made of the same candidates in each implementation.
type difference struct {
	stage                reference.Stage
	before, ours, theirs records
	ourPick, theirPick   host.Token
	mu                   float32   // mirostat's state
	nextRandom           float64   // the selector's next random number
	inputLogits          []float32 // the logits in before, indexed by token
}

func sortedCopy(list records) records {
	return slices.SortedFunc(slices.Values(list), func(a, b host.Record) int { return cmp.Compare(b.Logit, a.Logit) })
}

// unitRoundoff is the greatest relative error of one rounding to float32.
const unitRoundoff = 0x1p-24

// sumErrors are the errors of three float32 sums over some candidates. The error of the probability mass is
// absolute, and those of the entropy and the standard deviation are relative.
type sumErrors struct{ mass, entropy, deviation float64 }

// allowedErrors returns twice the errors that float32 sums make on these very candidates, in either order, plus
// a few roundings.
func (d difference) allowedErrors() sumErrors {
	candidates := unbanned(d.before)
	asGiven, sorted := measureSumErrors(candidates), measureSumErrors(sortedCopy(candidates))
	allow := func(a, b float64) float64 { return 2*max(a, b) + 32*unitRoundoff }
	return sumErrors{
		mass:      allow(asGiven.mass, sorted.mass),
		entropy:   allow(asGiven.entropy, sorted.entropy),
		deviation: allow(asGiven.deviation, sorted.deviation),
	}
}

// measureSumErrors sums in float32, as llama.cpp does, and compares the results with sums in float64.
func measureSumErrors(list records) sumErrors {
	p, entropy := softmax(list)
	top := slices.Max(p)
	var total32 float32
	for i := range list {
		total32 += float32(p[i] / top)
	}
	massError := math.Abs(float64(total32)*top - 1)

	var mass32, entropy32 float32
	var mass float64
	for i := range list {
		p32 := float32(p[i]/top) / total32
		mass32 += p32
		mass += p[i]
		massError = max(massError, math.Abs(float64(mass32)-mass))
		if p32 > 0 {
			entropy32 -= p32 * float32(math.Log(float64(p32)))
		}
	}
	entropyError := (math.Abs(float64(entropy32)-entropy) + 4*unitRoundoff) / max(entropy, unitRoundoff)
	return sumErrors{mass: massError, entropy: entropyError, deviation: deviationError(list)}
}

func deviationError(list records) float64 {
	var sum32 float32
	var mean float64
	for _, r := range list {
		sum32 += r.Logit
		mean += float64(r.Logit) / float64(len(list))
	}
	mean32 := sum32 / float32(len(list))

	var squares32 float32
	var squares float64
	for _, r := range list {
		offset := float64(r.Logit - mean32)
		squares32 = float32(float64(squares32) + offset*offset)
		squares += math.Pow(float64(r.Logit)-mean, 2)
	}
	return math.Abs(math.Sqrt(float64(squares32)/max(squares, unitRoundoff*unitRoundoff)) - 1)
}

func (d difference) explain(t *testing.T) cause {
	t.Helper()
	ours, theirs := unbanned(d.ours), unbanned(d.theirs)
	sameID := func(a, b host.Record) bool { return a.ID == b.ID }
	sameLogits := func(a, b host.Record) bool {
		return a.Logit == b.Logit && d.inputLogits[a.ID] == d.inputLogits[b.ID]
	}
	// A selector uses no random number on a lone candidate.
	drawsAlike := (len(d.ours) == 1) == (len(d.theirs) == 1)
	if drawsAlike && slices.EqualFunc(ours, theirs, sameLogits) {
		switch {
		case indexOf(ours, d.ourPick) != indexOf(theirs, d.theirPick):
			return roundingIf(d.drawIsAtABoundary(ours, theirs))
		case slices.EqualFunc(ours, theirs, sameID):
			return none
		}
		return tie
	}
	if !isSparse(d.stage.Name) && slices.ContainsFunc(d.before, overflowsItsBucket) {
		return llamaCppFault
	}
	allowed := d.allowedErrors()
	switch d.stage.Name {
	case "top_p":
		return roundingIf(d.countsMatchWithin(t, "p", allowed.mass/float64(number(d.stage, "p"))))
	case "min_p":
		return roundingIf(d.countsMatchWithin(t, "p", 0x1p-18))
	case "xtc":
		return roundingIf(d.countsMatchWithin(t, "threshold", allowed.mass))
	case "top_n_sigma":
		return roundingIf(d.countsMatchWithin(t, "n", allowed.deviation))
	case "typical":
		return d.explainTypical(allowed)
	case "mirostat":
		return d.explainMirostat(len(ours), len(theirs), allowed)
	case "temperature":
		// A dynamic temperature's relative error is at most the entropy's, times the exponent.
		relative := float64(number(d.stage, "exponent")) * allowed.entropy
		return roundingIf(slices.EqualFunc(ours, theirs, func(a, b host.Record) bool {
			inputA, inputB := d.inputLogits[a.ID], d.inputLogits[b.ID]
			return near(inputA, inputB, 0x1p-22*math.Abs(float64(inputA))) &&
				near(a.Logit, b.Logit, relative*math.Abs(float64(a.Logit)))
		}))
	case "adaptive_p":
		const steepest = 10 / 0.3 // the greatest slope of its logit against a probability
		return roundingIf(slices.EqualFunc(ours, theirs, func(a, b host.Record) bool {
			return a.ID == b.ID && near(a.Logit, b.Logit, steepest*allowed.mass)
		}))
	}
	return unexplained
}

// overflowsItsBucket reports whether llama.cpp's sort, which has 6.4 buckets for each unit of logit, cannot number
// a record's bucket with an int. It then sorts that record last.
func overflowsItsBucket(r host.Record) bool { return 6.4*float64(r.Logit) > math.MaxInt32 }

func near(a, b float32, tolerance float64) bool { return math.Abs(float64(a-b)) <= tolerance }

func roundingIf(isRounding bool) cause {
	if isRounding {
		return rounding
	}
	return unexplained
}

// drawIsAtABoundary checks that the random number falls where one pick's share meets the other's.
func (d difference) drawIsAtABoundary(ours, theirs records) bool {
	a, b := indexOf(ours, d.ourPick), indexOf(theirs, d.theirPick)
	first, last := min(a, b), max(a, b)
	if first < 0 {
		return false
	}
	p, _ := softmax(ours)
	var cumulative float64
	for i := range last {
		cumulative += p[i]
		if i >= first && math.Abs(cumulative-d.nextRandom) > 1e-6 {
			return false
		}
	}
	return true
}

// countsMatchWithin checks that the implementations kept different numbers of candidates, and that the stage
// keeps both numbers when one of its parameters is moved by no more than a relative error.
func (d difference) countsMatchWithin(t *testing.T, param string, relative float64) bool {
	t.Helper()
	a, b := d.countKept(t, param, 1-relative), d.countKept(t, param, 1+relative)
	ours, theirs := len(unbanned(d.ours)), len(unbanned(d.theirs))
	return ours != theirs && min(a, b) <= min(ours, theirs) && max(ours, theirs) <= max(a, b)
}

// countKept returns how many candidates our stage keeps with one parameter scaled by a factor.
func (d difference) countKept(t *testing.T, param string, factor float64) int {
	t.Helper()
	params := maps.Clone(d.stage.Params)
	params[param] = params[param].(float64) * factor
	if d.stage.Name == "xtc" {
		params["probability"] = 1
	}
	stage, err := native.New(d.stage.Name, params, host.Env{}, 0)
	require.NoError(t, err)
	logits := make([]float32, len(d.before))
	for i, r := range d.before {
		logits[i] = r.Logit
	}
	var c host.Candidates
	require.NoError(t, c.Reset(logits))
	require.NoError(t, stage.Apply(t.Context(), &c))
	return len(unbanned(c.Records()))
}

// explainTypical checks that both answers are right, to within the error of a sum.
func (d difference) explainTypical(allowed sumErrors) cause {
	p, entropy := softmax(d.before)
	if float32(slices.Min(p)) == 0 {
		return llamaCppFault // its entropy is NaN
	}
	pByID := make([]float64, len(d.inputLogits))
	for i, r := range d.before {
		pByID[r.ID] = p[i]
	}
	orderTolerance := 2 * (allowed.mass + allowed.entropy*entropy)
	target := float64(number(d.stage, "p"))
	minKeep := d.stage.Params["min_keep"].(int)
	for _, kept := range []records{d.ours, d.theirs} {
		var mass, lastP, furthest float64
		for _, r := range kept {
			lastP = pByID[r.ID]
			distance := math.Abs(-math.Log(lastP) - entropy)
			if distance < furthest-orderTolerance {
				return unexplained
			}
			furthest = max(furthest, distance)
			mass += lastP
		}
		keptTooFew := mass < target-allowed.mass
		keptTooMany := mass-lastP > target+allowed.mass && len(kept) > minKeep
		if keptTooFew || keptTooMany {
			return unexplained
		}
	}
	return rounding
}

func (d difference) explainMirostat(ourCount, theirCount int, allowed sumErrors) cause {
	p, _ := softmax(sortedCopy(d.before))
	fewer, more := min(ourCount, theirCount), max(ourCount, theirCount)
	if d.stage.Params["version"] == 1 {
		return d.explainMirostat1(p, fewer, more)
	}
	// Each token that only one implementation kept must have a surprise of mu.
	tolerance := 2*allowed.mass + 1e-5
	isAtMu := func(p float64) bool { return math.Abs(-math.Log2(p)-float64(d.mu)) <= tolerance }
	return roundingIf(fewer < more && isAtMu(p[fewer]) && isAtMu(p[more-1]))
}

// explainMirostat1 checks that both counts follow from a Zipf exponent and a mu within rounding of the exact ones.
func (d difference) explainMirostat1(p []float64, fewer, more int) cause {
	var products, squares float64 // the sums of a least-squares fit
	for i := range min(d.stage.Params["m"].(int), len(p)) - 1 {
		if float32(p[i+1]) == 0 {
			return llamaCppFault // its fit is NaN
		}
		logRankRatio := math.Log(float64(i+2) / float64(i+1))
		products += logRankRatio * math.Log(p[i]/p[i+1])
		squares += logRankRatio * logRankRatio
	}
	vocabSize := float64(len(d.inputLogits))
	k := func(exponent, mu float64) float64 {
		return math.Pow((exponent-1)*math.Exp2(mu)/(1-math.Pow(vocabSize, 1-exponent)), 1/exponent)
	}
	const tolerance = 1e-5
	exponent, mu := products/squares, float64(d.mu)
	a := k(exponent*(1+tolerance), mu-tolerance)
	b := k(exponent*(1-tolerance), mu+tolerance)
	low, high := min(a, b), max(a, b)
	if high > math.MaxInt32 {
		return llamaCppFault // its k overflows
	}
	return roundingIf(fewer < more && low <= float64(fewer+1) && float64(more) <= high)
}
