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

// ErrNotRegular is for a folder, a pipe or a device.
var ErrNotRegular = errors.New("it is not a regular file")

// IsBundled reports whether a reference is a bare name.
func IsBundled(reference string) bool { return !strings.ContainsAny(reference, `./\:`) }

// IsOCI reports whether a reference is to a registry.
func IsOCI(reference string) bool {
	return len(reference) >= len(OCIScheme) && strings.EqualFold(reference[:len(OCIScheme)], OCIScheme)
}

// Read reads a regular file, by a path that may be relative to dir, as [ReadFile] does. The caller
// puts the reference in an error, so that names the path only if it differs.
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
	code, err := ReadFile(path, limit)
	if cause := errors.Unwrap(err); cause != nil && path == filepath.Clean(reference) {
		err = cause
	}
	return code, err
}

// ReadFile stops one byte past the limit, which is enough for the reader of content to refuse it.
func ReadFile(path string, limit int64) (content []byte, err error) {
	defer func() {
		if pathError, ok := errors.AsType[*fs.PathError](err); ok {
			err = fmt.Errorf("%s: %w", path, pathError.Err)
		}
	}()
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit+1))
}
