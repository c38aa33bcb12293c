package compare

import (
	"math"
	"time"

	"github.com/wasmsample/wasmsample/host"
)

// A Text is one answer, to the prompt of that index.
type Text struct {
	Prompt int    `json:"prompt"`
	Seed   int64  `json:"seed"`
	Text   string `json:"text"`
	// Skipped is the fault of each stage that stepped aside.
	Skipped string `json:"skipped,omitempty"`

	tokens     []host.Token
	surprisals []float64 // in bits
	sampling   time.Duration
}

// A Failure is a text that could not be finished.
type Failure struct {
	Prompt int    `json:"prompt"`
	Seed   int64  `json:"seed"`
	Error  string `json:"error"`
}

// A Figure is over the texts that are long enough to have it. Spread is their standard deviation.
type Figure struct {
	Mean   float64 `json:"mean"`
	Spread float64 `json:"stddev"`
	Count  int     `json:"count"`
}

// A Result is one manifest's. docs/tracing.md defines the figures.
type Result struct {
	Name       string    `json:"manifest"`
	Diversity  Figure    `json:"diversity"`
	Repetition Figure    `json:"repetition"`
	Surprisal  Figure    `json:"surprisal_bits"`
	Cost       Figure    `json:"us_per_token"`
	Length     Figure    `json:"tokens"`
	Texts      []Text    `json:"texts"`
	Failures   []Failure `json:"failures,omitempty"`
}

// figure leaves out NaN, which is what a text that is too short gives.
func figure(texts []Text, of func(Text) float64) (f Figure) {
	var squares float64
	for _, text := range texts {
		if x := of(text); !math.IsNaN(x) {
			f.Count++
			before := f.Mean
			f.Mean += (x - before) / float64(f.Count)
			squares += (x - before) * (x - f.Mean)
		}
	}
	if f.Count > 1 {
		f.Spread = math.Sqrt(squares / float64(f.Count-1))
	}
	return f
}

type gram [4]host.Token

// grams returns the distinct runs of n tokens, and how many runs there are.
func grams(tokens []host.Token, n int) (distinct map[gram]bool, count int) {
	distinct = map[gram]bool{}
	for ; count+n <= len(tokens); count++ {
		var g gram
		copy(g[:], tokens[count:count+n])
		distinct[g] = true
	}
	return distinct, count
}

func repetition(t Text) float64 {
	distinct, count := grams(t.tokens, 4)
	return 1 - float64(len(distinct))/float64(count)
}

// diversity is the share of a text's pairs that another answer to its prompt lacks, on average. Unlike a
// count of distinct pairs over all answers, it does not fall as seeds are added.
func diversity(texts []Text) func(Text) float64 {
	answers, holders := map[int]int{}, map[int]map[gram]int{}
	for _, t := range texts {
		answers[t.Prompt]++
		if holders[t.Prompt] == nil {
			holders[t.Prompt] = map[gram]int{}
		}
		pairs, _ := grams(t.tokens, 2)
		for pair := range pairs {
			holders[t.Prompt][pair]++
		}
	}
	return func(t Text) float64 {
		pairs, _ := grams(t.tokens, 2)
		lacking := 0
		for pair := range pairs {
			lacking += answers[t.Prompt] - holders[t.Prompt][pair]
		}
		return float64(lacking) / float64(len(pairs)*(answers[t.Prompt]-1))
	}
}

func (r *Result) measure() {
	r.Diversity, r.Repetition = figure(r.Texts, diversity(r.Texts)), figure(r.Texts, repetition)
	r.Length = figure(r.Texts, func(t Text) float64 { return float64(len(t.tokens)) })
	r.Cost = figure(r.Texts, func(t Text) float64 { return t.sampling.Seconds() * 1e6 / float64(len(t.tokens)) })
	r.Surprisal = figure(r.Texts, func(t Text) (mean float64) {
		for _, bits := range t.surprisals {
			mean += bits
		}
		return mean / float64(len(t.surprisals))
	})
}
