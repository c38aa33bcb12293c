// Package cachedir locates what the command keeps between runs. All of it can be rebuilt or
// downloaded again.
package cachedir

import (
	"fmt"
	"os"
	"path/filepath"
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

// Compiled returns the folder for plugins' machine code, or "" if there is no cache folder.
func Compiled() string {
	dir, _ := Path("compiled")
	return dir
}
