package manifest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/host/native"
	"github.com/wasmsample/wasmsample/host/wasm"
	"github.com/wasmsample/wasmsample/internal/params"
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

// NewChain builds the chain for one sequence; close it when that ends. The seed is
// [Recipe.Seed] to follow the manifest, or [host.RandomSeed] for a random one.
func (r *Recipe) NewChain(ctx context.Context, seed int64) (*host.Chain, error) {
	chain := host.NewChain(r.env, seed)
	for i, occurrence := range r.occurrences(nil) {
		stage, err := r.stages[i].newStage(ctx, chain.Seed(), occurrence)
		if err == nil {
			err = chain.Add(stage)
		}
		if err != nil {
			return nil, errors.Join(fmt.Errorf("stage %d: %w", i+1, err), chain.Close())
		}
	}
	return chain, nil
}

// occurrences numbers the stages of each name from 0, but for those whose numbers are fixed, by index.
// [host.Chain.Add] would number them too, but not a caller's stage, nor one that comes before a fixed one.
func (r *Recipe) occurrences(fixed map[int]int) []int {
	taken := map[host.Stream]bool{}
	for i, occurrence := range fixed {
		taken[host.Stream{Name: r.stages[i].streamName, Occurrence: occurrence}] = true
	}
	numbers := make([]int, len(r.stages))
	for i, stage := range r.stages {
		occurrence, isFixed := fixed[i]
		stream := host.Stream{Name: stage.streamName, Occurrence: occurrence}
		for !isFixed && taken[stream] {
			stream.Occurrence++
		}
		numbers[i], taken[stream] = stream.Occurrence, true
	}
	return numbers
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

// A Resolved stage has its defaults filled in, its plugin pinned and its grammar's file read. As
// JSON it is a stage of a manifest, which does the same whatever those later become.
type Resolved struct {
	Native  string            `json:"native,omitempty"`
	Wasm    string            `json:"wasm,omitempty"`
	SHA256  string            `json:"sha256,omitempty"`
	Params  host.Params       `json:"params,omitempty"`
	Limits  map[string]string `json:"limits,omitempty"`
	OnFault string            `json:"on_fault,omitempty"`
	Trusted bool              `json:"trusted,omitempty"`
	// Schema is that of the parameters, or nil.
	Schema json.RawMessage `json:"-"`
}

// Stages returns a copy of the recipe's stages.
func (r *Recipe) Stages() ([]Resolved, error) {
	stages := make([]Resolved, len(r.stages))
	for i, stage := range r.stages {
		spec := stage.spec
		s := Resolved{Wasm: spec.name, SHA256: spec.sha256, Limits: maps.Clone(spec.asked), Trusted: spec.trusted, Schema: slices.Clone(stage.schema)}
		if !spec.isPlugin {
			s.Native, s.Wasm = spec.name, ""
			if description, err := native.Describe(spec.name); err == nil && s.Schema == nil {
				s.Schema = description.Params
			}
		}
		if spec.skip {
			s.OnFault = "skip"
		}
		var schema *params.Schema
		var err error
		if s.Schema != nil {
			schema, err = params.Parse(s.Schema)
		}
		if err == nil {
			s.Params, err = schema.Validate(spec.params)
		}
		if err != nil {
			return nil, err
		}
		s.Params = params.ForJSON(s.Params, s.Native == "logit_bias")
		stages[i] = s
	}
	return stages, nil
}
