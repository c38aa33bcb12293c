package manifest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/synthetic"
)

// smokeTest takes a chain through all that an engine does with one, on made-up logits.
func (r *Recipe) smokeTest(ctx context.Context) error {
	if err := r.CheckSelects(); err != nil {
		return err
	}
	chain, err := r.NewChain(ctx, 0)
	if err == nil {
		const largestVocab = 1 << 18
		err = cmp.Or(exercise(ctx, chain, cmp.Or(r.env.Tokens(), largestVocab)), chain.Skipped())
		err = errors.Join(err, chain.Close())
	}
	if err != nil {
		return fmt.Errorf("%s: it fails a trial run: %w", r.path, err)
	}
	return nil
}

func exercise(ctx context.Context, chain *host.Chain, vocabSize int) error {
	row := synthetic.Zipf(rand.New(rand.NewPCG(1, 1)), vocabSize)
	step := func() error {
		chain.SetNegative(row)
		token, err := chain.Sample(ctx, row)
		if err != nil {
			return err
		}
		defer chain.TakeBack() // a trial has no text to keep clean
		return chain.Accept(ctx, token)
	}
	var snapshot host.Snapshot
	defer snapshot.Close()
	// A chain that has failed repeats its error, so each call can be made whatever the last did.
	return cmp.Or(chain.Prime(ctx, []host.Token{0}), step(), chain.Snapshot(ctx, &snapshot), step(), chain.Restore(ctx, &snapshot), chain.Reset(ctx))
}
