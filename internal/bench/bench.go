// Package bench times our chains beside llama.cpp's samplers, on the same rows in the same run.
package bench

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/synthetic"
	"github.com/wasmsample/wasmsample/llama"
	"github.com/wasmsample/wasmsample/manifest"
)

const (
	// VocabSize is that of Llama 3.
	VocabSize = 128_256
	// syntheticRows make 131 MB, so that a row has left the cache by the time its turn comes again.
	syntheticRows = 256
	// RealRows is how many rows to take from a model.
	RealRows = 128
	// RealPrompt is what the model is asked, for those rows.
	RealPrompt = "Write a long story about a lighthouse keeper."

	seed = 42
)

// A Result is in nanoseconds for a token, sampled and accepted. What was not measured is absent.
type Result struct {
	Chain       string  `json:"chain"`
	NS          int64   `json:"ns"`
	LlamaNS     int64   `json:"llama_ns,omitempty"`
	ColdNS      int64   `json:"cold_ns"`
	LlamaColdNS int64   `json:"llama_cold_ns,omitempty"`
	RealNS      int64   `json:"real_ns,omitempty"`
	LlamaRealNS int64   `json:"llama_real_ns,omitempty"`
	RealVocab   int     `json:"real_vocab,omitempty"`
	Target      float64 `json:"target,omitempty"`
}

// A Bench holds the rows.
type Bench struct {
	synthetic, real [][]float32
	cacheDir        string
	budget          time.Duration
}

// New makes the synthetic rows. Real ones are optional. Each figure is measured for about budget,
// and over every row at least once.
func New(realRows [][]float32, budget time.Duration, cacheDir string) *Bench {
	random := rand.New(rand.NewPCG(seed, seed))
	b := &Bench{real: realRows, cacheDir: cacheDir, budget: budget}
	for range syntheticRows {
		b.synthetic = append(b.synthetic, synthetic.Zipf(random, VocabSize))
	}
	return b
}

// Measure times one chain.
func (b *Bench) Measure(ctx context.Context, chain Chain) (r Result, err error) {
	recipe, err := chain.Recipe(ctx, manifest.Options{CacheDir: b.cacheDir})
	if err != nil {
		return r, err
	}
	defer recipe.Close()
	pair := func(rows [][]float32, warm bool) (ours, theirs int64) {
		if err == nil {
			ours, theirs, err = b.compare(ctx, chain, recipe, rows, warm)
		}
		return ours, theirs
	}
	r = Result{Chain: chain.Name, Target: chain.Target}
	r.NS, r.LlamaNS = pair(b.synthetic, true)
	r.ColdNS, r.LlamaColdNS = pair(b.synthetic, false)
	if len(b.real) > 0 {
		r.RealVocab = len(b.real[0])
		r.RealNS, r.LlamaRealNS = pair(b.real, true)
	}
	return r, err
}

// compare alternates the sides, so that a noisy moment falls on both. A pass is one sequence over
// all the rows, from the same seed, and a figure is the median of the passes' means.
func (b *Bench) compare(ctx context.Context, chain Chain, recipe *manifest.Recipe, rows [][]float32, warm bool) (ours, theirs int64, err error) {
	sampler, err := recipe.NewChain(ctx, seed)
	if err != nil {
		return 0, 0, err
	}
	defer sampler.Close()
	ourPass := func() (time.Duration, error) {
		if err := sampler.Reset(ctx); err != nil {
			return 0, err
		}
		return pass(rows, warm, sampleAndAccept(ctx, sampler))
	}
	theirPass := func() (time.Duration, error) {
		if !llama.Available {
			return 0, nil
		}
		sampler, err := chain.Reference(len(rows[0]), seed)
		if err != nil {
			return 0, err
		}
		defer sampler.Close()
		sampler.Sample(rows[len(rows)-1]) // so that its array's page faults are not timed
		sampler.Reset()
		return pass(rows, warm, func(logits []float32) error {
			sampler.Accept(sampler.Sample(logits))
			return ctx.Err()
		})
	}

	if _, err := ourPass(); err != nil { // grows the buffers
		return 0, 0, err
	}
	var times [2][]time.Duration
	for start := time.Now(); len(times[0]) == 0 || time.Since(start) < b.budget; {
		for side, run := range []func() (time.Duration, error){ourPass, theirPass} {
			mean, err := run()
			if err != nil {
				return 0, 0, err
			}
			times[side] = append(times[side], mean)
		}
	}
	return median(times[0]), median(times[1]), nil
}

func sampleAndAccept(ctx context.Context, chain *host.Chain) func(logits []float32) error {
	return func(logits []float32) error {
		token, err := chain.Sample(ctx, logits)
		if err != nil {
			return err
		}
		return chain.Accept(ctx, token)
	}
}

// pass returns the mean time of step. A warm row is first copied into one buffer, as a decode
// leaves it; a cold one is read where it lies.
func pass(rows [][]float32, warm bool, step func(logits []float32) error) (time.Duration, error) {
	buffer := make([]float32, len(rows[0]))
	var total time.Duration
	for _, row := range rows {
		if warm {
			for i, logit := range row { //nolint:staticcheck // copy would use stores that bypass the cache
				buffer[i] = logit
			}
			row = buffer
		}
		start := time.Now()
		err := step(row)
		total += time.Since(start)
		if err != nil {
			return 0, err
		}
	}
	return total / time.Duration(len(rows)), nil
}

func median(times []time.Duration) int64 {
	slices.Sort(times)
	return times[len(times)/2].Nanoseconds()
}
