package bench

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/kernel"
	"github.com/wasmsample/wasmsample/llama"
	"github.com/wasmsample/wasmsample/manifest"
)

// compare lets the sides take turns, so that a noisy moment falls on all. A pass is one sequence
// over all the rows, from the same seed, and a figure is the median of the passes' means.
func compare(ctx context.Context, chain Chain, recipe *manifest.Recipe, set rowSet, budget time.Duration) (Figure, error) {
	sampler, err := recipe.NewChain(ctx, seed)
	if err != nil {
		return Figure{}, err
	}
	defer sampler.Close()
	prompt, err := history(ctx, set.rows, chain.History)
	if err != nil {
		return Figure{}, err
	}
	ours := func() (time.Duration, error) { return set.ourPass(ctx, sampler, prompt) }
	theirs := func() (time.Duration, error) { return set.theirPass(ctx, chain, prompt) }
	if _, err := ours(); err != nil { // grows the buffers
		return Figure{}, err
	}
	var times [3][]time.Duration
	for start := time.Now(); len(times[0]) == 0 || time.Since(start) < budget; {
		for side, run := range []func() (time.Duration, error){ours, set.floorPass, theirs} {
			mean, err := run()
			if err != nil {
				return Figure{}, err
			}
			times[side] = append(times[side], mean)
		}
	}
	return Figure{NS: median(times[0]), FloorNS: median(times[1]), LlamaNS: median(times[2])}, nil
}

// history is what the default chain picks in going round the rows, so that the timed picks repeat it.
func history(ctx context.Context, rows [][]float32, length int) ([]host.Token, error) {
	recipe, err := manifest.Default(ctx, manifest.Options{})
	if err != nil {
		return nil, err
	}
	defer recipe.Close()
	chain, err := recipe.NewChain(ctx, seed+1)
	if err != nil {
		return nil, err
	}
	defer chain.Close()
	tokens := make([]host.Token, length)
	for i := range tokens {
		tokens[i], err = chain.Sample(ctx, rows[i%len(rows)])
		if err != nil {
			return nil, err
		}
	}
	return tokens, nil
}

func (s rowSet) ourPass(ctx context.Context, chain *host.Chain, prompt []host.Token) (time.Duration, error) {
	if err := errors.Join(chain.Reset(ctx), chain.Prime(ctx, prompt)); err != nil {
		return 0, err
	}
	return s.pass(func(logits []float32) error {
		token, err := chain.Sample(ctx, logits)
		if err != nil {
			return err
		}
		return chain.Accept(ctx, token)
	})
}

func (s rowSet) theirPass(ctx context.Context, chain Chain, prompt []host.Token) (time.Duration, error) {
	if !llama.Available {
		return 0, nil
	}
	sampler, err := chain.Reference(len(s.rows[0]), seed)
	if err != nil {
		return 0, err
	}
	defer sampler.Close()
	sampler.Sample(s.rows[len(s.rows)-1]) // so that its array's page faults are not timed
	sampler.Reset()
	for _, token := range prompt {
		sampler.Accept(token)
	}
	return s.pass(func(logits []float32) error {
		sampler.Accept(sampler.Sample(logits))
		return ctx.Err()
	})
}

func (s rowSet) floorPass() (time.Duration, error) {
	return s.pass(func(logits []float32) error {
		kernel.Max(logits)
		return nil
	})
}

// pass returns the mean time of step. A warm row is first copied into one buffer, as a decode
// leaves it; a cold one is read where it lies.
func (s rowSet) pass(step func(logits []float32) error) (time.Duration, error) {
	buffer := make([]float32, len(s.rows[0]))
	var total time.Duration
	for _, row := range s.rows {
		if !s.cold {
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
	return total / time.Duration(len(s.rows)), nil
}

func median(times []time.Duration) int64 {
	slices.Sort(times)
	return times[len(times)/2].Nanoseconds()
}
