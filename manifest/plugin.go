package manifest

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/wasmsample/wasmsample/host/wasm"
	"github.com/wasmsample/wasmsample/internal/bundled"
)

func (b *builder) preparePlugin(ctx context.Context, spec stageSpec) (stage prepared, err error) {
	limits, lowered := spec.limits.Within(b.options.Ceilings)
	if len(lowered) > 0 && b.options.Logger != nil {
		b.options.Logger.WarnContext(ctx, "a ceiling lowers what a stage asks for", "limits", strings.Join(lowered, ","), "manifest", b.Path, "line", spec.nodes["limits"].Line)
	}
	code, err := b.fetch(ctx, spec.name, limits.ModuleSize)
	if err != nil {
		return stage, err
	}
	key := moduleKey{fmt.Sprintf("%x", sha256.Sum256(code)), limits}
	if spec.sha256 != "" && spec.sha256 != key.sha256 && int64(len(code)) <= limits.ModuleSize { // a longer one was not read whole
		return stage, fmt.Errorf("the module's sha256 is %s, but the manifest pins %s", key.sha256, spec.sha256)
	}
	module, err := b.module(ctx, key, code)
	if err != nil {
		return stage, err
	}
	switch selects := module.Describe().Selects; {
	case selects != nil && *selects && spec.skip:
		return stage, errSkipsSelection
	case selects == nil || *selects:
		stage.role = maySelect
	case !isBundled(spec.name):
		stage.role = mayKeep // it may only watch
	}
	stage.identity = fmt.Sprint(key, spec.skip)
	if stage.factory, err = module.Prepare(ctx, spec.params, b.recipe.env); spec.skip {
		stage.factory = skipping(stage.factory, b.options.Logger)
	}
	return stage, err
}

func (b *builder) module(ctx context.Context, key moduleKey, code []byte) (module *wasm.Module, err error) {
	switch {
	case b.recipe.modules[key] != nil:
		return b.recipe.modules[key], nil
	case b.previous != nil && b.previous.modules[key] != nil:
		module, err = b.previous.modules[key].Share()
	default:
		module, err = wasm.Compile(ctx, code, wasm.Options{CacheDir: b.options.CacheDir, Limits: key.limits, Precompile: b.options.Precompile})
	}
	if err == nil {
		b.recipe.modules[key] = module
	}
	return module, err
}

func isBundled(reference string) bool { return !strings.ContainsAny(reference, `./\:`) }

func (b *builder) fetch(ctx context.Context, reference string, limit int64) (code []byte, err error) {
	if isBundled(reference) {
		if code, err = bundled.Module(reference); err != nil {
			return nil, unknownStage{err}
		}
		return code, nil
	}
	read := func(ctx context.Context) ([]byte, error) { return resolve(ctx, b.options, b.Path, reference, limit) }
	if b.inputs != nil {
		return b.inputs.read(ctx, read)
	}
	return read(ctx)
}

func resolve(ctx context.Context, options Options, manifest, reference string, limit int64) ([]byte, error) {
	switch {
	case options.Resolve != nil:
		return options.Resolve(ctx, reference)
	case strings.Contains(reference, "://"):
		return nil, errors.New("URLs are not supported; give the path of a .wasm file")
	}
	path := reference
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(manifest), path)
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() { // opening a pipe can wait for ever
		return nil, errors.New("it is not a regular file")
	}
	code, err := readFile(path, limit)
	if cause := errors.Unwrap(err); cause != nil && path == filepath.Clean(reference) { // the message has that name already
		err = cause
	}
	return code, err
}
