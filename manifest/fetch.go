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
func (b *builder) fetch(ctx context.Context, spec stageSpec, limit int64) (code, signature []byte, err error) {
	switch {
	case source.IsBundled(spec.name):
		code, err = bundled.Module(spec.name)
		if err != nil {
			return nil, nil, unknownStage{err}
		}
		return code, nil, nil
	case source.IsOCI(spec.name) && b.options.Pull != nil:
		return b.options.Pull(ctx, spec.name, spec.sha256, limit)
	}
	code, err = b.read(ctx, spec.name, limit)
	if err != nil || b.options.Verify == nil {
		return code, nil, err
	}
	signature, err = b.read(ctx, spec.name+source.SignatureSuffix, source.MaxSignatureBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return code, nil, nil
	}
	return code, signature, err
}

func (b *builder) read(ctx context.Context, reference string, limit int64) ([]byte, error) {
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
	case source.IsOCI(reference):
		return nil, errors.New("this host does not pull from registries; give the path of a .wasm file")
	}
	return source.Read(filepath.Dir(manifest), reference, limit)
}
