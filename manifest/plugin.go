package manifest

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/wasmsample/wasmsample/host/wasm"
	"github.com/wasmsample/wasmsample/internal/sandbox/contract"
	"github.com/wasmsample/wasmsample/internal/source"
)

func (b *builder) preparePlugin(ctx context.Context, spec stageSpec) (stage prepared, err error) {
	limits, lowered := spec.limits.Within(b.options.Ceilings)
	if len(lowered) > 0 && b.options.Logger != nil {
		b.options.Logger.WarnContext(ctx, "a ceiling lowers what a stage asks for", "limits", strings.Join(lowered, ","), "manifest", b.Path, "line", spec.nodes["limits"].Line)
	}
	code, signature, err := b.fetch(ctx, spec, limits.ModuleSize)
	if err != nil {
		return stage, err
	}
	key := moduleKey{fmt.Sprintf("%x", sha256.Sum256(code)), limits}
	if int64(len(code)) <= limits.ModuleSize { // a longer one was not read whole, and compiling refuses it
		if err := b.admit(spec, key.sha256, code, signature); err != nil {
			return stage, err
		}
	}
	module, err := b.module(ctx, key, code)
	if err != nil {
		return stage, err
	}
	about := module.Describe()
	switch {
	case about.Selects != nil && *about.Selects && spec.skip:
		return stage, errSkipsSelection
	case about.Selects == nil || *about.Selects:
		stage.role = maySelect
	case !source.IsBundled(spec.name) || about.Rewind > 0:
		stage.role = mayKeep // it may only watch
	}
	stage.identity, stage.spec.sha256, stage.schema = fmt.Sprint(key, spec.skip), key.sha256, about.Params
	stage.streamName = about.Name
	stage.factory, err = module.Prepare(ctx, spec.params, b.recipe.env)
	if spec.skip {
		stage.factory = skipping(stage.factory, b.options.Logger)
	}
	return stage, err
}

// admit decides whether a module may be compiled.
func (b *builder) admit(spec stageSpec, digest string, code, signature []byte) error {
	if spec.sha256 != "" && spec.sha256 != digest {
		return fmt.Errorf("the module's sha256 is %s, but the manifest pins %s", digest, spec.sha256)
	}
	if b.options.Verify != nil && !source.IsBundled(spec.name) {
		if err := b.options.Verify(code, signature); err != nil {
			return err
		}
	}
	switch asked := spec.limits; {
	case !contract.IsExtism(code):
	case b.options.Extism == nil:
		return errors.New(contract.WhyTrust + "; this host runs none")
	case !spec.trusted:
		return errors.New(contract.WhyTrust + "; if you trust its author, add `trusted: true`")
	case max(asked.Fuel, asked.StartFuel, asked.SequenceFuel, asked.Stack, asked.Table, asked.CompileEffort) > 0:
		return errors.New("an Extism plugin is not metered, so no limit on its fuel, stack, table or compile effort can be enforced")
	}
	return nil
}

func (b *builder) module(ctx context.Context, key moduleKey, code []byte) (module wasm.Plugin, err error) {
	if module := b.recipe.modules[key]; module != nil {
		return module, nil
	}
	switch options := (wasm.Options{CacheDir: b.options.CacheDir, CacheBytes: b.options.CacheBytes, Limits: key.limits, Precompile: b.options.Precompile}); {
	case b.reuse(key):
		return b.recipe.modules[key], nil
	case int64(len(code)) <= key.limits.ModuleSize && contract.IsExtism(code):
		module, err = b.options.Extism(ctx, code, options)
	default:
		module, err = wasm.Compile(ctx, code, options)
	}
	if err != nil {
		return nil, err
	}
	b.recipe.modules[key] = module
	return module, nil
}

func (b *builder) reuse(key moduleKey) bool {
	for _, other := range append([]*Recipe{b.previous}, b.options.Reuse...) {
		if other == nil {
			continue
		} else if module, ok := other.modules[key].(*wasm.Module); ok {
			if shared, err := module.Share(); err == nil { // it fails once that recipe is closed
				b.recipe.modules[key] = shared
				return true
			}
		}
	}
	return false
}
