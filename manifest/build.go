package manifest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/host/native"
	"github.com/wasmsample/wasmsample/host/wasm"
	"github.com/wasmsample/wasmsample/internal/bundled"
	"github.com/wasmsample/wasmsample/internal/params"
	"github.com/wasmsample/wasmsample/internal/suggest"
	"github.com/wasmsample/wasmsample/internal/yamldoc"
)

type builder struct {
	*document
	options Options
	recipe  *Recipe
	// For a watcher, previous lends the modules that have not changed, and inputs notes what is read.
	previous *Recipe
	inputs   *inputs
}

// A role is what a stage does to the selection.
type role int

const (
	clears role = iota
	maySelect
	mayKeep
)

// A prepared stage is ready to be made for each sequence.
type prepared struct {
	factory host.Factory
	role    role
	// identity is the same for two stages only if they do the same.
	identity string
	spec     stageSpec
	schema   json.RawMessage // of its parameters, or nil
	// streamName is what its random stream is keyed by.
	streamName string
	// isCallers is set for one of [Options.Stages], which knows its stream only by a seed.
	isCallers bool
}

// newStage makes one that draws from that occurrence of its stream.
func (p prepared) newStage(ctx context.Context, seed int64, occurrence int) (host.Stage, error) {
	stream := host.Stream{Seed: seed, Name: p.streamName, Occurrence: occurrence}
	if p.isCallers {
		return p.factory(ctx, stream.OwnSeed())
	}
	stage, err := p.factory(ctx, seed)
	if drawer, ok := stage.(host.Drawer); ok && occurrence > 0 && drawer.Random() != nil {
		*drawer.Random() = stream.Start()
	}
	return stage, err
}

func (b *builder) build(ctx context.Context) (*Recipe, error) {
	o := b.options
	b.recipe = &Recipe{
		path: b.Path, seed: b.seed, modules: map[moduleKey]wasm.Plugin{},
		env: host.Env{Vocab: o.Vocab, VocabSize: o.VocabSize, ContextSize: o.ContextSize, Logger: o.Logger, CanRewind: o.CanRewind},
	}
	// A missing vocabulary is reported last, so that a manifest can be checked without a model.
	var missingVocab error
	for _, spec := range b.stages {
		stage, err := b.prepare(ctx, spec)
		switch {
		case errors.Is(err, host.ErrNoVocab):
			missingVocab = cmp.Or(missingVocab, b.explain(spec, err))
		case err != nil:
			return nil, errors.Join(b.explain(spec, err), b.recipe.Close())
		}
		stage.identity = fmt.Sprintf("%q %s %s", spec.name, stage.identity, params.JSON(map[string]any(spec.params)))
		spec.sha256 = stage.spec.sha256
		stage.spec = spec
		b.recipe.stages = append(b.recipe.stages, stage)
	}
	if err := b.checkSelection(); err != nil {
		return nil, errors.Join(err, b.recipe.Close())
	}
	if missingVocab != nil {
		if b.recipe.noSelection != nil {
			missingVocab = fmt.Errorf("%w; also, %w", missingVocab, b.recipe.noSelection)
		}
		return nil, errors.Join(missingVocab, b.recipe.Close())
	}
	return b.recipe, nil
}

// checkSelection notes whether the chain ends with a selection, and refuses one that would lose
// it if a stage were skipped.
func (b *builder) checkSelection() error {
	var skippableSelector *stageSpec
	for i, stage := range b.recipe.stages {
		switch spec := &b.stages[i]; {
		case stage.role == maySelect && !spec.skip:
			b.recipe.noSelection, skippableSelector = nil, nil
		case stage.role == maySelect && (b.recipe.noSelection != nil || i == 0):
			b.recipe.noSelection, skippableSelector = nil, spec
		case stage.role == clears || i == 0:
			b.recipe.noSelection, skippableSelector = b.ErrorAt(spec.at, "%w", host.ErrNoSelection), nil
		}
	}
	if skippableSelector != nil {
		return b.explain(*skippableSelector, errSkipsSelection)
	}
	return nil
}

var errSkipsSelection = errors.New("on_fault cannot be skip on the stage that selects the token")

// An unknownStage error already names the stage.
type unknownStage struct{ error }

// explain puts the best line that it can on a stage's error.
func (b *builder) explain(spec stageSpec, err error) error {
	if unknown, ok := errors.AsType[unknownStage](err); ok {
		return b.ErrorAt(spec.at, "%w", unknown.error)
	}
	at := spec.at
	if bad, ok := errors.AsType[*params.Error](err); ok && spec.nodes["params"] != nil {
		at = yamldoc.Locate(spec.nodes["params"], bad.Path)
	} else if errors.Is(err, errSkipsSelection) {
		at = spec.nodes["on_fault"]
	}
	name := spec.name
	if quoted := strconv.Quote(name); quoted != `"`+name+`"` {
		name = quoted
	}
	return b.ErrorAt(at, "%s: %w", name, err)
}

func (b *builder) prepare(ctx context.Context, spec stageSpec) (stage prepared, err error) {
	if spec.isPlugin {
		return b.preparePlugin(ctx, spec)
	}
	stage.factory, stage.role, err = b.prepareNative(ctx, spec)
	stage.streamName = spec.name
	if own, ok := b.options.Stages[spec.name]; ok {
		stage.schema, stage.isCallers = own.Params, true
	}
	return stage, err
}

func (b *builder) prepareNative(ctx context.Context, spec stageSpec) (host.Factory, role, error) {
	if own, ok := b.options.Stages[spec.name]; ok {
		factory, err := own.prepare(ctx, spec.params, b.recipe.env)
		if own.Selects {
			return factory, maySelect, err
		}
		return factory, mayKeep, err
	}
	if names := native.Names(); !slices.Contains(names, spec.name) {
		if slices.Contains(bundled.Names(), spec.name) {
			return nil, clears, fmt.Errorf("it is a bundled plugin, so write `wasm: %s`", spec.name)
		}
		names = append(names, slices.Sorted(maps.Keys(b.options.Stages))...)
		return nil, clears, unknownStage{errors.New(suggest.Unknown("stage", spec.name, names))}
	}
	if spec.name == "grammar" {
		factory, err := b.prepareGrammar(ctx, spec)
		return factory, clears, err
	}
	factory, err := native.Prepare(spec.name, spec.params, b.recipe.env)
	switch description, _ := native.Describe(spec.name); {
	case description.Selects:
		return factory, maySelect, err
	case spec.name == "softmax":
		return factory, mayKeep, err
	}
	return factory, clears, err
}

func (s Stage) prepare(ctx context.Context, given host.Params, env host.Env) (factory host.Factory, err error) {
	var schema *params.Schema
	if s.Prepare == nil {
		return nil, errors.New("its Prepare function is nil")
	}
	if s.Params != nil {
		schema, err = params.Parse(s.Params)
		if err != nil {
			return nil, fmt.Errorf("its schema is not valid: %w", err)
		}
	}
	given, err = schema.Validate(given)
	if err != nil {
		return nil, err
	}
	return s.Prepare(ctx, given, env)
}
