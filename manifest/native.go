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

// findFactory looks for the same built-in stage among the recipes to reuse, to avoid compiling a
// grammar or scanning the vocabulary again. It returns nil if there is none.
func (b *builder) findFactory(stage prepared) host.Factory {
	for _, other := range b.options.Reuse {
		if other == nil || !isSameModel(other.env, b.recipe.env) {
			continue
		}
		for _, candidate := range other.stages {
			if candidate.identity == stage.identity && !candidate.isCustom {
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

// prepareCustom prepares one of [Options.Stages].
func (b *builder) prepareCustom(ctx context.Context, spec StageSpec, custom Stage) (prepared, error) {
	if custom.Prepare == nil {
		return prepared{}, errors.New("its Prepare function is nil")
	}
	var schema *params.Schema
	if custom.Params != nil {
		var err error
		schema, err = params.Parse(custom.Params)
		if err != nil {
			return prepared{}, fmt.Errorf("its schema is not valid: %w", err)
		}
	}
	values, err := schema.Validate(spec.Params)
	if err != nil {
		return prepared{}, err
	}
	// A stage that does not select may only observe, so it is allowed to follow the selection.
	traits := host.Traits{Selects: custom.Selects, KeepsSelection: !custom.Selects}
	stage := prepared{
		Resolved: Resolved{StageSpec: spec, Kind: spec.Native, Traits: traits, Schema: custom.Params},
		isCustom: true,
	}
	if err := stage.setParams(spec.Params); err != nil {
		return prepared{}, err
	}
	stage.factory, err = custom.Prepare(ctx, values, b.recipe.env)
	return stage, err
}
