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
	prefix, version, err := cacheName(folder, slices.Concat(chosen.settings, plan.Weights))
	if err != nil {
		return "", err
	}
	path, err := convertOnce(ctx, plan, prefix+version, chosen.matrices, progress)
	if err != nil {
		return "", err
	}
	removeOtherVersions(filepath.Dir(path), prefix, version)
	return path, nil
}

// cacheName returns the two halves of a conversion's name. The prefix stands for the folder, and the
// version for the sizes and times of its files.
func cacheName(folder string, files []string) (prefix, version string, err error) {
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
	prefix = fmt.Sprintf("%.40s-%.6x-", filepath.Base(folder), sha256.Sum256([]byte(folder)))
	version = fmt.Sprintf("%.6x", state.Sum(nil))
	return prefix, version, nil
}

// removeOtherVersions keeps the cache from growing each time a checkpoint is saved again.
func removeOtherVersions(cache, prefix, version string) {
	entries, _ := os.ReadDir(cache)
	for _, entry := range entries {
		if rest, ok := strings.CutPrefix(entry.Name(), prefix); ok && !strings.HasPrefix(rest, version) {
			_ = os.Remove(filepath.Join(cache, entry.Name())) // a file that stays only wastes space
		}
	}
}
