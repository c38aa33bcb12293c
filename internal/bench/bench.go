// Package bench times our chains beside llama.cpp's samplers, on the same rows in the same run.
package bench

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/wasmsample/wasmsample/internal/vocab/synthetic"
	"github.com/wasmsample/wasmsample/manifest"
)

const (
	// VocabSize is that of Llama 3.
	VocabSize = 128_256
	// syntheticRows make 131 MB, so that a row has left the cache by the time its turn comes again.
	syntheticRows = 256
	stressRows    = 16
	// RealRows is how many rows to take from a model.
	RealRows = 128
	// RealPrompt is what the model is asked, for those rows.
	RealPrompt = "Write a long story about a lighthouse keeper."

	seed = 42
)

// A Figure is in nanoseconds for a token, sampled and accepted. What was not measured is absent.
type Figure struct {
	NS      int64 `json:"ns"`
	LlamaNS int64 `json:"llama_ns,omitempty"`
	// FloorNS is one vector pass for the maximum.
	FloorNS int64 `json:"floor_ns"`
}

// A Result holds one chain's figure on the usual rows, and those on others by their name.
type Result struct {
	Chain string `json:"chain"`
	Figure
	Rows map[string]Figure `json:"rows"`
	Targets
}

// Targets bear on the usual rows. One that is 0 is not set.
type Targets struct {
	Speedup float64 `json:"target,omitempty"`       // the least ratio of llama.cpp's time to ours
	Floors  float64 `json:"floor_target,omitempty"` // the greatest ratio of our time to the floor
}

// A rowSet is one column of the table.
type rowSet struct {
	name string
	rows [][]float32
	cold bool
	// hostile rows must be no slower than in llama.cpp.
	hostile bool
}

// A Bench holds the rows. The usual ones come first.
type Bench struct {
	sets     []rowSet
	cacheDir string
	budget   time.Duration
}

// New makes a bench of synthetic rows, warm and cold, and of real ones if there are any. Each
// figure is measured for about budget, and over every row at least once.
func New(realRows [][]float32, budget time.Duration, cacheDir string) *Bench {
	usual := makeRows(synthetic.Zipf, syntheticRows, VocabSize)
	b := &Bench{[]rowSet{{name: "warm", rows: usual}, {name: "cold", rows: usual, cold: true}}, cacheDir, budget}
	if len(realRows) > 0 {
		b.sets = append(b.sets, rowSet{name: "real", rows: realRows})
	}
	return b
}

// NewStress is [New] with the rows that could hide a cliff.
func NewStress(budget time.Duration, cacheDir string) *Bench {
	return &Bench{[]rowSet{
		{name: "warm", rows: makeRows(synthetic.Zipf, stressRows, VocabSize)},
		{name: "large", rows: makeRows(synthetic.Zipf, stressRows, 10*VocabSize)},
		{name: "flat", rows: makeRows(synthetic.Flat, stressRows, VocabSize), hostile: true},
		{name: "ascending", rows: makeRows(synthetic.Ascending, stressRows, VocabSize), hostile: true},
		{name: "equal", rows: makeRows(synthetic.Equal, stressRows, VocabSize), hostile: true},
	}, cacheDir, budget}
}

// makeRows seeds each row apart, so that rows of any size have the same shapes.
func makeRows(kind func(*rand.Rand, int) []float32, count, size int) (rows [][]float32) {
	for i := range count {
		rows = append(rows, kind(rand.New(rand.NewPCG(seed, uint64(i))), size))
	}
	return rows
}

// Measure times one chain.
func (b *Bench) Measure(ctx context.Context, chain Chain) (Result, error) {
	recipe, err := chain.Recipe(ctx, manifest.Options{CacheDir: b.cacheDir})
	if err != nil {
		return Result{}, err
	}
	defer recipe.Close()
	result := Result{Chain: chain.Name, Rows: map[string]Figure{}}
	if len(b.sets[0].rows) == syntheticRows {
		result.Targets = chain.Targets
	}
	for i, set := range b.sets {
		figure, err := compare(ctx, chain, recipe, set, b.budget)
		switch {
		case err != nil:
			return Result{}, err
		case i == 0:
			result.Figure = figure
		default:
			result.Rows[set.name] = figure
		}
	}
	return result, nil
}
