package resolve

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/wasmsample/wasmsample/internal/model/convert"
)

// resolveFolder chooses in a folder as in a repository. It converts a checkpoint again once its files change.
func resolveFolder(ctx context.Context, folder, quantisation string, progress io.Writer) (string, error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return "", err
	}
	var files []string
	for _, entry := range entries {
		files = append(files, entry.Name())
	}
	chosen, err := choose(files, "", quantisation)
	if err != nil {
		return "", err
	}
	if chosen.parts != nil {
		return filepath.Join(folder, chosen.parts[0]), nil
	}
	plan, err := convert.NewPlan(os.DirFS(folder), chosen.settings)
	if err != nil {
		return "", err
	}
	place, version, err := identify(folder, slices.Concat(chosen.settings, plan.Weights))
	if err != nil {
		return "", err
	}
	path, err := convertOnce(ctx, plan, place+version, chosen.matrices, progress)
	if err == nil {
		removeOtherVersions(filepath.Dir(path), place, version)
	}
	return path, err
}

// identify returns the two halves of a name in the cache: one for the folder, and one for the state of its files.
func identify(folder string, files []string) (place, version string, err error) {
	folder, err = filepath.Abs(folder)
	if err != nil {
		return "", "", err
	}
	state := sha256.New()
	for _, name := range files {
		info, err := os.Stat(filepath.Join(folder, name))
		if err != nil {
			return "", "", err
		}
		fmt.Fprintln(state, name, info.Size(), info.ModTime().UnixNano())
	}
	return fmt.Sprintf("%.40s-%.6x-", filepath.Base(folder), sha256.Sum256([]byte(folder))), fmt.Sprintf("%.6x", state.Sum(nil)), nil
}

// removeOtherVersions keeps a folder that is saved to again and again from filling the cache.
func removeOtherVersions(cache, place, version string) {
	entries, _ := os.ReadDir(cache)
	for _, entry := range entries {
		if rest, ok := strings.CutPrefix(entry.Name(), place); ok && !strings.HasPrefix(rest, version) {
			_ = os.Remove(filepath.Join(cache, entry.Name())) // what stays only takes room
		}
	}
}
