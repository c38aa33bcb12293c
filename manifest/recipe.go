package manifest

import (
	"context"
	"errors"
	"fmt"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/host/wasm"
)

// A Recipe is a loaded manifest. It is immutable, and safe for concurrent use.
type Recipe struct {
	path        string
	seed        int64
	env         host.Env
	stages      []prepared
	modules     map[moduleKey]wasm.Plugin
	noSelection error
}

type moduleKey struct {
	sha256 string
	limits wasm.Limits
}

// Seed returns the manifest's seed, or [host.RandomSeed] if it has none.
func (r *Recipe) Seed() int64 { return r.seed }

// NewChain builds the chain for one sequence; close it when that ends. Every stage gets the seed,
// which is [Recipe.Seed] to follow the manifest, or [host.RandomSeed] for a random one.
func (r *Recipe) NewChain(ctx context.Context, seed int64) (*host.Chain, error) {
	chain := host.NewChain(r.env, seed)
	for i, prepared := range r.stages {
		stage, err := prepared.factory(ctx, chain.Seed())
		if err == nil {
			err = chain.Add(stage)
		}
		if err != nil {
			return nil, errors.Join(fmt.Errorf("stage %d: %w", i+1, err), chain.Close())
		}
	}
	return chain, nil
}

// CheckSelects returns [host.ErrNoSelection], with its line, if the stages do not end with a
// selection. Such a manifest still loads, since its chain can be a stage of another.
func (r *Recipe) CheckSelects() error { return r.noSelection }

// Close frees the plugins' machine code, once the chains that use it are closed too.
func (r *Recipe) Close() error {
	var errs []error
	for _, module := range r.modules {
		errs = append(errs, module.Close())
	}
	return errors.Join(errs...)
}
