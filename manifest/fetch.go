package manifest

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/wasmsample/wasmsample/internal/bundled"
	"github.com/wasmsample/wasmsample/internal/source"
)

// fetch returns a plugin's code, and its signature if there is one and it will be verified.
func (b *builder) fetch(ctx context.Context, spec StageSpec, limit int64) (code, signature []byte, err error) {
	switch {
	case source.IsBundled(spec.Wasm):
		code, err = bundled.Module(spec.Wasm)
		if err != nil {
			return nil, nil, unknownStageError{err}
		}
		return code, nil, nil
	case source.IsOCI(spec.Wasm) && b.options.Pull != nil:
		return b.options.Pull(ctx, spec.Wasm, spec.SHA256, limit)
	}
	code, err = b.read(ctx, spec.Wasm, limit)
	if err != nil || b.options.Verify == nil {
		return code, nil, err
	}
	signature, err = b.read(ctx, spec.Wasm+source.SignatureSuffix, source.MaxSignatureBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return code, nil, nil
	}
	return code, signature, err
}

// read returns what a reference in the manifest resolves to, and records it for a watcher.
func (b *builder) read(ctx context.Context, reference string, limit int64) ([]byte, error) {
	read := func(ctx context.Context) ([]byte, error) {
		return resolve(ctx, b.options, b.recipe.path, reference, limit)
	}
	if b.inputs != nil {
		return b.inputs.read(ctx, read)
	}
	return read(ctx)
}

func resolve(ctx context.Context, options Options, manifest, reference string, limit int64) ([]byte, error) {
	switch {
	case options.Resolve != nil:
		return options.Resolve(ctx, reference)
	case source.IsOCI(reference):
		return nil, errors.New("this host does not pull from registries; give the path of a .wasm file")
	}
	return source.Read(filepath.Dir(manifest), reference, limit)
}
