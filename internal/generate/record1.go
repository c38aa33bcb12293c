package generate

import (
	"context"

	"github.com/wasmsample/wasmsample/host"
)

// FollowRecord1 makes a chain pick as it did when records of version 1 were written, so that they
// replay to their own tokens. They were made by the rules of llama.cpp b9222, in which dist drew no
// number for a single candidate, and top_n_sigma sorted. Every stage drew from the chain's seed. The
// chain must not have been primed.
func FollowRecord1(chain *host.Chain) error {
	for range chain.Len() {
		stage, err := chain.Remove(0)
		if err != nil {
			return err
		}
		if drawer, ok := stage.(host.Drawer); ok && drawer.Random() != nil {
			*drawer.Random() = host.NewRandom(chain.Seed())
		}
		if name := stage.Name(); name == "dist" || name == "top_n_sigma" || name == "wasm top_n_sigma" {
			stage = record1Stage{stage}
		}
		if err := chain.Add(stage); err != nil {
			return err
		}
	}
	return nil
}

type record1Stage struct{ host.Stage }

func (s record1Stage) Apply(ctx context.Context, c *host.Candidates) error {
	switch {
	case s.Name() != "dist":
		return s.applyAndSort(ctx, c)
	case c.Len() == 1:
		c.SelectBest()
		return nil
	}
	return s.Stage.Apply(ctx, c)
}

// applyAndSort does not sort if the stage is switched off, which shows in its leaving a selection alone.
func (s record1Stage) applyAndSort(ctx context.Context, c *host.Candidates) error {
	c.SelectBest()
	err := s.Stage.Apply(ctx, c)
	if _, isOff := c.Selected(); !isOff {
		c.Sort()
	}
	c.Deselect()
	return err
}

func (s record1Stage) Clone(ctx context.Context) (host.Stage, error) {
	clone, err := s.Stage.Clone(ctx)
	return record1Stage{clone}, err
}
