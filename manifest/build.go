package manifest

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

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
}

// A role is what a stage does to the selection.
type role int

const (
	clears role = iota
	maySelect
	mayKeep
)

func build(ctx context.Context, doc *document, options Options) (*Recipe, error) {
	b := builder{doc, options, &Recipe{
		seed:    doc.seed,
		env:     host.Env{Vocab: options.Vocab, VocabSize: options.VocabSize, ContextSize: options.ContextSize, Logger: options.Logger},
		modules: map[moduleKey]*wasm.Module{},
	}}
	// A missing vocabulary is reported last, so that a manifest can be checked without a model.
	var missingVocab error
	for i, spec := range doc.stages {
		factory, role, err := b.prepare(ctx, spec)
		switch {
		case errors.Is(err, host.ErrNoVocab):
			missingVocab = cmp.Or(missingVocab, b.explain(spec, err))
		case err != nil:
			return nil, errors.Join(b.explain(spec, err), b.recipe.Close())
		}
		b.recipe.factories = append(b.recipe.factories, factory)
		if role == maySelect {
			b.recipe.noSelection = nil
		} else if role == clears || i == 0 {
			b.recipe.noSelection = doc.ErrorAt(spec.at, "%w", host.ErrNoSelection)
		}
	}
	if missingVocab != nil {
		if b.recipe.noSelection != nil {
			missingVocab = fmt.Errorf("%w; also, %w", missingVocab, b.recipe.noSelection)
		}
		return nil, errors.Join(missingVocab, b.recipe.Close())
	}
	return b.recipe, nil
}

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
	}
	name := spec.name
	if quoted := strconv.Quote(name); quoted != `"`+name+`"` {
		name = quoted
	}
	return b.ErrorAt(at, "%s: %w", name, err)
}

func (b *builder) prepare(ctx context.Context, spec stageSpec) (host.Factory, role, error) {
	if spec.isPlugin {
		return b.preparePlugin(ctx, spec)
	}
	if own, ok := b.options.Stages[spec.name]; ok {
		factory, err := own.prepare(ctx, spec.params, b.recipe.env)
		if own.Selects {
			return factory, maySelect, err
		}
		return factory, mayKeep, err
	}
	if names := native.Names(); !slices.Contains(names, spec.name) {
		names = append(names, slices.Sorted(maps.Keys(b.options.Stages))...)
		return nil, clears, unknownStage{errors.New(suggest.Unknown("stage", spec.name, names))}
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
		if schema, err = params.Parse(s.Params); err != nil {
			return nil, fmt.Errorf("its schema is not valid: %w", err)
		}
	}
	if given, err = schema.Validate(given); err != nil {
		return nil, err
	}
	return s.Prepare(ctx, given, env)
}

func (b *builder) preparePlugin(ctx context.Context, spec stageSpec) (host.Factory, role, error) {
	code, err := b.fetch(ctx, spec.name)
	if err != nil {
		return nil, clears, err
	}
	key := moduleKey{fmt.Sprintf("%x", sha256.Sum256(code)), spec.memoryLimit}
	if spec.sha256 != "" && spec.sha256 != key.sha256 {
		return nil, clears, fmt.Errorf("the module's sha256 is %s, but the manifest pins %s", key.sha256, spec.sha256)
	}
	module := b.recipe.modules[key]
	if module == nil {
		if module, err = wasm.Compile(ctx, code, wasm.Options{CacheDir: b.options.CacheDir, MemoryLimit: spec.memoryLimit}); err != nil {
			return nil, clears, err
		}
		b.recipe.modules[key] = module
	}
	factory, err := module.Prepare(ctx, spec.params, b.recipe.env)
	switch selects := module.Describe().Selects; {
	case selects == nil || *selects:
		return factory, maySelect, err
	case isBundled(spec.name):
		return factory, clears, err
	}
	return factory, mayKeep, err // it may only watch
}

func isBundled(reference string) bool { return !strings.ContainsAny(reference, `./\:`) }

func (b *builder) fetch(ctx context.Context, reference string) ([]byte, error) {
	switch {
	case isBundled(reference):
		code, err := bundled.Module(reference)
		if err != nil {
			return nil, unknownStage{err}
		}
		return code, nil
	case b.options.Resolve != nil:
		return b.options.Resolve(ctx, reference)
	case strings.Contains(reference, "://"):
		return nil, errors.New("URLs are not supported; give the path of a .wasm file")
	case !filepath.IsAbs(reference):
		reference = filepath.Join(filepath.Dir(b.Path), reference)
	}
	return readFile(reference, maxModuleBytes)
}
