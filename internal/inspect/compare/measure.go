package compare

import (
	"math"
	"time"

	"github.com/wasmsample/wasmsample/host"
)

// A Text is one answer. Prompt is the index of the prompt that it answers.
type Text struct {
	Prompt int    `json:"prompt"`
	Seed   int64  `json:"seed"`
	Text   string `json:"text"`
	// Skipped is the fault of each stage that was skipped.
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

// A Figure is the mean and the standard deviation of one measure, over the Count texts that are long enough for it.
type Figure struct {
	Mean   float64 `json:"mean"`
	Spread float64 `json:"stddev"`
	Count  int     `json:"count"`
}

// A Result has one manifest's texts and figures. docs/tracing.md defines the figures.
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

// summarize measures each text, by Welford's method. It leaves out NaN, which a text that is too short gives.
func summarize(texts []Text, measure func(Text) float64) Figure {
	var f Figure
	var squares float64
	for _, text := range texts {
		x := measure(text)
		if math.IsNaN(x) {
			continue
		}
		f.Count++
		previousMean := f.Mean
		f.Mean += (x - previousMean) / float64(f.Count)
		squares += (x - previousMean) * (x - f.Mean)
	}
	if f.Count > 1 {
		f.Spread = math.Sqrt(squares / float64(f.Count-1))
	}
	return f
}

// An ngram is a run of up to four tokens.
type ngram [4]host.Token

// ngrams returns the distinct runs of n tokens, and how many runs there are in all.
func ngrams(tokens []host.Token, n int) (distinct map[ngram]bool, count int) {
	distinct = map[ngram]bool{}
	count = max(0, len(tokens)-n+1)
	for start := range count {
		var run ngram
		copy(run[:], tokens[start:start+n])
		distinct[run] = true
	}
	return distinct, count
}

// repetition is the share of a text's runs of four tokens that repeat an earlier one.
func repetition(t Text) float64 {
	distinct, count := ngrams(t.tokens, 4)
	return 1 - float64(len(distinct))/float64(count)
}

// diversity measures the share of a text's pairs of tokens that another answer to its prompt lacks, on average.
// Unlike a count of distinct pairs over all answers, it does not fall as seeds are added.
func diversity(texts []Text) func(Text) float64 {
	// Both are by prompt.
	answers := map[int]int{}
	answersWithPair := map[int]map[ngram]int{}
	for _, t := range texts {
		answers[t.Prompt]++
		if answersWithPair[t.Prompt] == nil {
			answersWithPair[t.Prompt] = map[ngram]int{}
		}
		pairs, _ := ngrams(t.tokens, 2)
		for pair := range pairs {
			answersWithPair[t.Prompt][pair]++
		}
	}
	return func(t Text) float64 {
		pairs, _ := ngrams(t.tokens, 2)
		lacking := 0
		for pair := range pairs {
			lacking += answers[t.Prompt] - answersWithPair[t.Prompt][pair]
		}
		return float64(lacking) / float64(len(pairs)*(answers[t.Prompt]-1))
	}
}

func length(t Text) float64 { return float64(len(t.tokens)) }

func microsecondsPerToken(t Text) float64 { return t.sampling.Seconds() * 1e6 / float64(len(t.tokens)) }

func meanSurprisal(t Text) float64 {
	var total float64
	for _, bits := range t.surprisals {
		total += bits
	}
	return total / float64(len(t.surprisals))
}

// measure fills in the figures from the texts.
func (r *Result) measure() {
	r.Diversity = summarize(r.Texts, diversity(r.Texts))
	r.Repetition = summarize(r.Texts, repetition)
	r.Surprisal = summarize(r.Texts, meanSurprisal)
	r.Cost = summarize(r.Texts, microsecondsPerToken)
	r.Length = summarize(r.Texts, length)
}
