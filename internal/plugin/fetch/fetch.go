// Package fetch finds a plugin by any name that a manifest could give it, for the commands that
// work on a single plugin.
package fetch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/wasmsample/wasmsample/host/wasm"
	"github.com/wasmsample/wasmsample/internal/bundled"
	"github.com/wasmsample/wasmsample/internal/plugin/oci"
	"github.com/wasmsample/wasmsample/internal/plugin/signing"
	"github.com/wasmsample/wasmsample/internal/source"
)

// A Finder looks among the bundled plugins, in registries and in files.
type Finder struct {
	Registry *oci.Client
	// Dir is the folder to which paths are relative.
	Dir string
	// Ceilings may lower the greatest size of a module from its default.
	Ceilings wasm.Limits
	// If there are any Keys, one of them must have signed each plugin that is not bundled.
	Keys signing.Keyring
}

// Find returns a plugin with its signature.
func (f Finder) Find(ctx context.Context, reference string) (oci.Artifact, error) {
	if source.IsBundled(reference) {
		code, err := bundled.Module(reference)
		return oci.Artifact{Code: code}, err
	}
	found, err := f.fetch(ctx, reference)
	if err != nil {
		return oci.Artifact{}, err
	}
	if len(f.Keys) > 0 {
		if err := f.Keys.Verify(found.Code, found.Signature); err != nil {
			return oci.Artifact{}, err
		}
	}
	return found, nil
}

func (f Finder) fetch(ctx context.Context, reference string) (oci.Artifact, error) {
	limits, _ := wasm.Limits{}.Within(f.Ceilings) // no limit was asked for, so none is lowered
	if source.IsOCI(reference) {
		return f.Registry.Get(ctx, reference, "", limits.ModuleSize)
	}
	code, err := f.readModule(reference, limits.ModuleSize)
	if err != nil {
		return oci.Artifact{}, err
	}
	signature, err := source.Read(f.Dir, reference+source.SignatureSuffix, source.MaxSignatureBytes)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return oci.Artifact{}, fmt.Errorf("its signature: %w", err)
	}
	return oci.Artifact{Code: code, Signature: signature}, nil
}

func (f Finder) readModule(path string, limit int64) ([]byte, error) {
	code, err := source.Read(f.Dir, path, limit)
	switch {
	case errors.Is(err, source.ErrNotRegular):
		return nil, fmt.Errorf("%w; `plugin build` makes a .wasm file of a project", err)
	case errors.Is(err, fs.ErrNotExist) && strings.Contains(filepath.Base(path), ":"):
		return nil, fmt.Errorf("%w; a reference to a registry starts with oci://", err)
	case err != nil:
		return nil, err
	case !bytes.HasPrefix(code, []byte("\x00asm")):
		return nil, errors.New("not a WebAssembly module in the binary format")
	case int64(len(code)) > limit:
		return nil, fmt.Errorf("the module is over the module_size limit of %d bytes", limit)
	}
	return code, nil
}
