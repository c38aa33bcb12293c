package resolve

import (
	"bytes"
	"context"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/wasmsample/wasmsample/internal/cachedir"
	"github.com/wasmsample/wasmsample/internal/gguf"
	"github.com/wasmsample/wasmsample/internal/model/convert"
)

func cachePath(name string) (string, error) {
	dir, err := cachedir.Path("models")
	return filepath.Join(dir, name), err
}

func convertedPath(name string, matrices gguf.Type) (string, error) {
	return cachePath(fmt.Sprintf("%s-%v.gguf", name, matrices))
}

// convertOnce returns the path of a conversion in the cache, and converts only if that is missing or
// damaged. The name must change whenever the checkpoint's content does.
func convertOnce(
	ctx context.Context, plan *convert.Plan, name string, matrices gguf.Type, progress io.Writer,
) (string, error) {
	path, err := convertedPath(name, matrices)
	if err != nil || isIntact(path) {
		return path, err
	}
	return path, createOnce(ctx, path, func(w io.Writer) error {
		if exists(path) {
			fmt.Fprintf(progress, "note: %s is damaged, so it is made again\n", path)
		}
		fmt.Fprintf(progress, "converting to %v, in %s\n", matrices, path)
		return plan.Write(ctx, w, matrices)
	})
}

// createOnce writes a file unless another process already has.
func createOnce(ctx context.Context, path string, write func(io.Writer) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	lock := flock.New(path + ".lock")
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	if isIntact(path) {
		return nil
	}
	incomplete := path + ".incomplete"
	checksum, err := writeFile(incomplete, write)
	if err != nil {
		_ = os.Remove(incomplete) // if it stays, the next attempt overwrites it
		return err
	}
	if err := os.WriteFile(checksumPath(path), checksum, 0o644); err != nil {
		return err
	}
	return os.Rename(incomplete, path)
}

func writeFile(path string, write func(io.Writer) error) (checksum []byte, err error) {
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	sum := newChecksum()
	if err := write(io.MultiWriter(file, sum)); err != nil {
		return nil, err
	}
	if err := file.Sync(); err != nil {
		return nil, err
	}
	return sum.Sum(nil), file.Close()
}

func checksumPath(path string) string { return path + ".crc" }
func newChecksum() hash.Hash32        { return crc32.New(crc32.MakeTable(crc32.Castagnoli)) }

// isIntact reads all of a conversion, since llama.cpp would decode with damaged weights and not notice.
// Reading also fills the page cache, which speeds up loading.
func isIntact(path string) bool {
	want, err := os.ReadFile(checksumPath(path))
	if err != nil {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	sum := newChecksum()
	_, err = io.Copy(sum, file)
	return err == nil && bytes.Equal(sum.Sum(nil), want)
}
