package recording

import (
	"context"

	"github.com/wasmsample/wasmsample/host"
)

// FollowVersion1 makes a chain pick by the rules under which records of version 1 were written, so that they
// replay to their own tokens. Those are the rules of llama.cpp b9222: dist draws no number for a single candidate,
// top_n_sigma sorts, and every stage draws from the chain's seed. The chain must not have been primed.
func FollowVersion1(chain *host.Chain) error {
	for range chain.Len() {
		stage, err := chain.Remove(0)
		if err != nil {
			return err
		}
		if drawer, ok := stage.(host.Drawer); ok && drawer.Random() != nil {
			*drawer.Random() = host.NewRandom(chain.Seed())
		}
		if name := stage.Name(); name == "dist" || name == "top_n_sigma" || name == "wasm top_n_sigma" {
			stage = version1Stage{stage}
		}
		if err := chain.Add(stage); err != nil {
			return err
		}
	}
	return nil
}

// A version1Stage is a dist or a top_n_sigma that follows those rules.
type version1Stage struct{ host.Stage }

func (s version1Stage) Apply(ctx context.Context, c *host.Candidates) error {
	switch {
	case s.Name() != "dist":
		return s.applyAndSort(ctx, c)
	case c.Len() == 1:
		c.SelectBest()
		return nil
	}
	return s.Stage.Apply(ctx, c)
}

// applyAndSort does not sort after a stage that is switched off. To detect that, it selects a candidate first:
// only a stage that does nothing leaves the selection in place.
func (s version1Stage) applyAndSort(ctx context.Context, c *host.Candidates) error {
	c.SelectBest()
	err := s.Stage.Apply(ctx, c)
	if _, isOff := c.Selected(); !isOff {
		c.Sort()
	}
	c.Deselect()
	return err
}

func (s version1Stage) Clone(ctx context.Context) (host.Stage, error) {
	clone, err := s.Stage.Clone(ctx)
	return version1Stage{clone}, err
}
