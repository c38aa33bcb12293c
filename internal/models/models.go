// Package models turns the name of a model into a GGUF file on disk.
package models

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/wasmsample/wasmsample/internal/cachedir"
	"github.com/wasmsample/wasmsample/internal/convert"
	"github.com/wasmsample/wasmsample/internal/hub"
)

// Default is small enough to fetch on first use, and follows instructions.
const Default = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"

// Resolve takes a path or hf:owner/name[/file]. It downloads and converts only what is not cached,
// and for a split model returns the first part.
func Resolve(ctx context.Context, name string, progress io.Writer) (string, error) {
	reference, onHub := strings.CutPrefix(name, "hf:")
	if !onHub {
		if hub.ValidRepo(name) && !strings.HasSuffix(name, ".gguf") && !exists(filepath.Dir(name)) {
			return "", fmt.Errorf("%s: no such file; for a model on Hugging Face, write hf:%[1]s", name)
		}
		return firstPart(name), nil
	}
	path, err := resolveOnHub(ctx, reference, progress)
	if err != nil {
		return "", fmt.Errorf("%s: %w", name, err)
	}
	return path, nil
}

func resolveOnHub(ctx context.Context, reference string, progress io.Writer) (string, error) {
	owner, rest, _ := strings.Cut(reference, "/")
	name, file, _ := strings.Cut(rest, "/")
	repo := owner + "/" + name
	if !hub.ValidRepo(repo) {
		return "", errors.New("the form is hf:owner/name or hf:owner/name/file.gguf")
	}
	client, err := hub.FromEnvironment(progress)
	if err != nil {
		return "", err
	}
	if cached, ok := client.Cached(repo); ok {
		if parts, err := chooseGGUF(cached.Files, file); err == nil && len(parts) > 0 {
			return filepath.Join(cached.Dir, parts[0]), nil
		}
		if path, err := convertedPath(cached); err == nil && wantsCheckpoint(file) && exists(path) {
			return path, nil
		}
		// Only the hub can say that a checkpoint is whole, unless it may not be asked.
		if client.Offline() && wantsCheckpoint(file) {
			return convertSnapshot(ctx, client, cached, progress)
		}
	}

	snapshot, err := client.Latest(ctx, repo)
	if err != nil {
		return "", err
	}
	if file == "" || !wantsCheckpoint(file) {
		parts, err := chooseGGUF(snapshot.Files, file)
		if err != nil {
			return "", err
		}
		if len(parts) > 0 {
			return filepath.Join(snapshot.Dir, parts[0]), client.Download(ctx, snapshot, parts)
		}
	}
	return convertSnapshot(ctx, client, snapshot, progress)
}

func wantsCheckpoint(file string) bool { return file == "" || file == "model.safetensors" }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// convertedPath has the commit in it, so that a new upload is converted anew.
func convertedPath(snapshot hub.Snapshot) (string, error) {
	dir, err := cachedir.Path("models")
	return filepath.Join(dir, strings.ReplaceAll(snapshot.Repo, "/", "--")+"-"+snapshot.Commit[:12]+".gguf"), err
}

func convertSnapshot(ctx context.Context, client *hub.Client, snapshot hub.Snapshot, progress io.Writer) (string, error) {
	settings, weights := convert.Sources(snapshot.Files)
	if len(weights) == 0 || !slices.Contains(settings, "config.json") {
		return "", errors.New("it has neither a GGUF file nor a safetensors checkpoint")
	}
	if err := client.Download(ctx, snapshot, settings); err != nil {
		return "", err
	}
	plan, err := convert.NewPlan(os.DirFS(snapshot.Dir))
	if err != nil {
		return "", err
	}
	if err := client.Download(ctx, snapshot, weights); err != nil {
		return "", err
	}
	path, err := convertedPath(snapshot)
	if err != nil {
		return "", err
	}
	return path, createOnce(ctx, path, func(w io.Writer) error {
		fmt.Fprintf(progress, "converting %s to %s\n", snapshot.Repo, path)
		return plan.Write(ctx, w, weights)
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
