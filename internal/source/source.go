// Package source tells apart the ways to name a plugin, and reads one that is a file.
package source

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const (
	// OCIScheme starts a reference to a registry.
	OCIScheme = "oci://"
	// SignatureSuffix is added to a module's path to give that of its signature.
	SignatureSuffix = ".minisig"
	// MaxSignatureBytes leaves room for long comments.
	MaxSignatureBytes = 16 << 10
)

// ErrNotRegular is the error for a folder, a pipe or a device.
var ErrNotRegular = errors.New("it is not a regular file")

// IsBundled reports whether a reference is a bare name, which stands for a bundled plugin.
func IsBundled(reference string) bool { return !strings.ContainsAny(reference, `./\:`) }

// IsOCI reports whether a reference is to a registry.
func IsOCI(reference string) bool {
	return len(reference) >= len(OCIScheme) && strings.EqualFold(reference[:len(OCIScheme)], OCIScheme)
}

// Read reads a regular file as [ReadFile] does, by a path that may be relative to dir. Callers put
// the reference in their own errors, so its error names the path only where that is different.
func Read(dir, reference string, limit int64) ([]byte, error) {
	if strings.Contains(reference, "://") {
		return nil, errors.New("URLs are not supported; give the path of a .wasm file, or an oci:// reference")
	}
	path := reference
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() { // opening a pipe can wait for ever
		return nil, ErrNotRegular
	}
	content, err := ReadFile(path, limit)
	if cause := errors.Unwrap(err); cause != nil && path == filepath.Clean(reference) {
		return nil, cause
	}
	return content, err
}

// ReadFile reads at most limit+1 bytes. The extra byte lets the caller tell that a file is too large.
func ReadFile(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, withoutOperation(err)
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, limit+1))
	return content, withoutOperation(err)
}

// withoutOperation shortens "open path: cause" to "path: cause".
func withoutOperation(err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("%s: %w", pathError.Path, pathError.Err)
	}
	return err
}
