// Package fetch finds a plugin by any name that a manifest could give it, for the commands that
// work on one alone.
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

// A Finder takes paths as relative to Dir.
type Finder struct {
	Registry *oci.Client
	Dir      string
	// Ceilings may lower the greatest size of a module from its default.
	Ceilings wasm.Limits
	// Keys, if there are any, are those by which a plugin that is not bundled must be signed.
	Keys signing.Keyring
}

// Find returns a plugin with its signature.
func (f Finder) Find(ctx context.Context, reference string) (oci.Artifact, error) {
	found, err := f.fetch(ctx, reference)
	if err == nil && len(f.Keys) > 0 && !source.IsBundled(reference) {
		err = f.Keys.Verify(found.Code, found.Signature)
	}
	if err != nil {
		return oci.Artifact{}, err
	}
	return found, nil
}

func (f Finder) fetch(ctx context.Context, reference string) (found oci.Artifact, err error) {
	limits, _ := wasm.Limits{}.Within(f.Ceilings)
	switch {
	case source.IsBundled(reference):
		found.Code, err = bundled.Module(reference)
		return found, err
	case source.IsOCI(reference):
		return f.Registry.Get(ctx, reference, "", limits.ModuleSize)
	}
	found.Code, err = source.Read(f.Dir, reference, limits.ModuleSize)
	switch {
	case errors.Is(err, source.ErrNotRegular):
		return found, fmt.Errorf("%w; `plugin build` makes a .wasm file of a project", err)
	case errors.Is(err, fs.ErrNotExist) && strings.Contains(filepath.Base(reference), ":"):
		return found, fmt.Errorf("%w; a reference to a registry starts with oci://", err)
	case err != nil:
		return found, err
	case !bytes.HasPrefix(found.Code, []byte("\x00asm")):
		return found, errors.New("not a WebAssembly module in the binary format")
	}
	if int64(len(found.Code)) > limits.ModuleSize {
		return found, fmt.Errorf("the module is over the module_size limit of %d bytes", limits.ModuleSize)
	}
	found.Signature, err = source.Read(f.Dir, reference+source.SignatureSuffix, source.MaxSignatureBytes)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return found, fmt.Errorf("its signature: %w", err)
	}
	return found, nil
}
