package manifest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/host/native"
	"github.com/wasmsample/wasmsample/internal/bundled"
	"github.com/wasmsample/wasmsample/internal/params"
	"github.com/wasmsample/wasmsample/internal/suggest"
)

func (b *builder) prepareBuiltIn(spec StageSpec) (prepared, error) {
	description, err := native.Describe(spec.Native)
	if err != nil {
		return prepared{}, b.unknownNative(spec.Native)
	}
	stage := prepared{Resolved: Resolved{
		StageSpec:  spec,
		Kind:       spec.Native,
		Traits:     description.Traits,
		Schema:     description.Params,
		CacheBytes: description.CacheBytes,
	}}
	if err := stage.setParams(spec.Params); err != nil {
		return prepared{}, err
	}
	stage.factory = b.findFactory(stage)
	if stage.factory == nil {
		stage.factory, err = native.Prepare(spec.Native, stage.Params, b.recipe.env)
	}
	return stage, err
}

func (b *builder) unknownNative(name string) error {
	if slices.Contains(bundled.Names(), name) {
		return fmt.Errorf("it is a bundled plugin, so write `wasm: %s`", name)
	}
	known := append(native.Names(), slices.Sorted(maps.Keys(b.options.Stages))...)
	return unknownStageError{errors.New(suggest.Unknown("stage", name, known))}
}

// findFactory looks for the same built-in stage among the recipes to reuse. That spares compiling a
// grammar or scanning the vocabulary again.
func (b *builder) findFactory(stage prepared) host.Factory {
	for _, other := range b.options.Reuse {
		if other == nil || !isSameModel(other.env, b.recipe.env) {
			continue
		}
		for _, candidate := range other.stages {
			if candidate.identity == stage.identity && !candidate.isCallers {
				return candidate.factory
			}
		}
	}
	return nil
}

func isSameModel(a, b host.Env) bool {
	if a.Vocab != nil && !reflect.ValueOf(a.Vocab).Comparable() {
		return false
	}
	return a.Vocab == b.Vocab && a.VocabSize == b.VocabSize && a.ContextSize == b.ContextSize
}

func (b *builder) prepareCallers(ctx context.Context, spec StageSpec, own Stage) (prepared, error) {
	if own.Prepare == nil {
		return prepared{}, errors.New("its Prepare function is nil")
	}
	var schema *params.Schema
	if own.Params != nil {
		var err error
		schema, err = params.Parse(own.Params)
		if err != nil {
			return prepared{}, fmt.Errorf("its schema is not valid: %w", err)
		}
	}
	values, err := schema.Validate(spec.Params)
	if err != nil {
		return prepared{}, err
	}
	traits := host.Traits{Selects: own.Selects, KeepsSelection: !own.Selects} // it may only watch
	stage := prepared{
		Resolved:  Resolved{StageSpec: spec, Kind: spec.Native, Traits: traits, Schema: own.Params},
		isCallers: true,
	}
	if err := stage.setParams(spec.Params); err != nil {
		return prepared{}, err
	}
	stage.factory, err = own.Prepare(ctx, values, b.recipe.env)
	return stage, err
}
