// Package bench times our chains against llama.cpp's samplers, on the same rows in the same run.
package bench

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/wasmsample/wasmsample/internal/vocab/synthetic"
	"github.com/wasmsample/wasmsample/manifest"
)

const (
	// VocabSize is the size of Llama 3's vocabulary.
	VocabSize = 128_256
	// The synthetic rows total 131 MB, so that a row has left the CPU's cache before it is used again.
	syntheticRows = 256
	stressRows    = 16
	// RealRows is how many rows to take from a model.
	RealRows = 128
	// RealPrompt is the prompt from which the model generates those rows.
	RealPrompt = "Write a long story about a lighthouse keeper."

	seed = 42
)

// A Figure holds the nanoseconds that it takes to sample and accept one token. A time that was not measured is 0.
type Figure struct {
	NS      int64 `json:"ns"`
	LlamaNS int64 `json:"llama_ns,omitempty"`
	// FloorNS is the time of one vector pass to find the highest logit, which no chain can beat.
	FloorNS int64 `json:"floor_ns"`
}

// A Result holds one chain's figure on the warm synthetic rows, and its figures on the other sets of rows by name.
type Result struct {
	Chain string `json:"chain"`
	Figure
	Rows map[string]Figure `json:"rows"`
	Targets
}

// Targets apply to the warm synthetic rows. A target of 0 is not set.
type Targets struct {
	Speedup float64 `json:"target,omitempty"`       // the minimum ratio of llama.cpp's time to ours
	Floors  float64 `json:"floor_target,omitempty"` // the maximum ratio of our time to the floor
}

// A rowSet is one column of the table.
type rowSet struct {
	name string
	rows [][]float32
	cold bool
	// worstCase marks rows that defeat our shortcuts. A chain must be no slower on them than llama.cpp's.
	worstCase bool
}

// A Bench holds the sets of rows to time chains on. The warm synthetic rows come first.
type Bench struct {
	sets         []rowSet
	cacheDir     string
	budget       time.Duration
	checkTargets bool
}

// New makes a bench of synthetic rows, warm and cold, and of real rows if there are any. Each
// figure is measured for about budget, and over every row at least once.
func New(realRows [][]float32, budget time.Duration, cacheDir string) *Bench {
	rows := makeRows(synthetic.Zipf, syntheticRows, VocabSize)
	sets := []rowSet{{name: "warm", rows: rows}, {name: "cold", rows: rows, cold: true}}
	if len(realRows) > 0 {
		sets = append(sets, rowSet{name: "real", rows: realRows})
	}
	return &Bench{sets: sets, cacheDir: cacheDir, budget: budget, checkTargets: true}
}

// NewStress is like [New], but with rows on which a chain could be unexpectedly slow.
func NewStress(budget time.Duration, cacheDir string) *Bench {
	sets := []rowSet{
		{name: "warm", rows: makeRows(synthetic.Zipf, stressRows, VocabSize)},
		{name: "large", rows: makeRows(synthetic.Zipf, stressRows, 10*VocabSize)},
		{name: "flat", rows: makeRows(synthetic.Flat, stressRows, VocabSize), worstCase: true},
		{name: "ascending", rows: makeRows(synthetic.Ascending, stressRows, VocabSize), worstCase: true},
		{name: "equal", rows: makeRows(synthetic.Equal, stressRows, VocabSize), worstCase: true},
	}
	return &Bench{sets: sets, cacheDir: cacheDir, budget: budget}
}

// makeRows gives each row its own seed, so that a row has the same shape at every vocabulary size.
func makeRows(generate func(*rand.Rand, int) []float32, count, size int) (rows [][]float32) {
	for i := range count {
		rows = append(rows, generate(rand.New(rand.NewPCG(seed, uint64(i))), size))
	}
	return rows
}

// Measure times one chain on each set of rows.
func (b *Bench) Measure(ctx context.Context, chain Chain) (Result, error) {
	recipe, err := chain.Recipe(ctx, manifest.Options{CacheDir: b.cacheDir})
	if err != nil {
		return Result{}, err
	}
	defer recipe.Close()
	result := Result{Chain: chain.Name, Rows: map[string]Figure{}}
	if b.checkTargets {
		result.Targets = chain.Targets
	}
	for i, set := range b.sets {
		figure, err := b.measureOn(ctx, set, chain, recipe)
		if err != nil {
			return Result{}, err
		}
		if i == 0 {
			result.Figure = figure
		} else {
			result.Rows[set.name] = figure
		}
	}
	return result, nil
}
