// Package cachedir locates what the command keeps between runs. All of it can be made again.
package cachedir

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// Path returns a folder under $WASMSAMPLE_CACHE, or else under the user's cache. It may not exist yet.
func Path(name string) (string, error) {
	if root := os.Getenv("WASMSAMPLE_CACHE"); root != "" {
		return filepath.Join(root, name), nil
	}
	root, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("no cache folder; set WASMSAMPLE_CACHE: %w", err)
	}
	return filepath.Join(root, "wasmsample", name), nil
}

// Compiled returns the folder for plugins' machine code, or "" to do without.
func Compiled() string {
	dir, _ := Path("compiled")
	return dir
}

// Prune removes the oldest of a folder's entries, until the rest are within a number of bytes.
// What it cannot read or remove it leaves.
func Prune(dir string, limit int64) {
	entries, _ := os.ReadDir(dir)
	var found []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			found = append(found, info)
		}
	}
	slices.SortFunc(found, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, info := range found {
		path := filepath.Join(dir, info.Name())
		_ = filepath.Walk(path, func(_ string, file fs.FileInfo, err error) error {
			if err == nil && !file.IsDir() {
				limit -= file.Size()
			}
			return nil
		})
		if limit < 0 {
			_ = os.RemoveAll(path)
		}
	}
}
