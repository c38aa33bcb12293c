package models

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/wasmsample/wasmsample/internal/cachedir"
	"github.com/wasmsample/wasmsample/internal/convert"
	"github.com/wasmsample/wasmsample/internal/gguf"
)

func cachePath(name string) (string, error) {
	dir, err := cachedir.Path("models")
	return filepath.Join(dir, name), err
}

func convertedPath(name string, matrices gguf.Type) (string, error) {
	return cachePath(fmt.Sprintf("%s-%v.gguf", name, matrices))
}

// convertOnce returns the path of a conversion in the cache, under a name that stands for the checkpoint's content.
func convertOnce(ctx context.Context, plan *convert.Plan, name string, matrices gguf.Type, progress io.Writer) (string, error) {
	path, err := convertedPath(name, matrices)
	if err != nil || exists(path) {
		return path, err
	}
	return path, createOnce(ctx, path, func(w io.Writer) error {
		fmt.Fprintf(progress, "converting to %v, in %s\n", matrices, path)
		return plan.Write(ctx, w, matrices)
	})
}

// createOnce writes a file unless another process already has. A file of that name is always whole.
func createOnce(ctx context.Context, path string, write func(io.Writer) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	lock := flock.New(path + ".lock")
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	if exists(path) {
		return nil
	}
	file, err := os.Create(path + ".incomplete")
	if err != nil {
		return err
	}
	if err := cmp.Or(write(file), file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return os.Rename(file.Name(), path)
}
