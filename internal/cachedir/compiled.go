package cachedir

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"
)

// defaultCompiledBytes holds the machine code of about 80 Go plugins.
const defaultCompiledBytes = 1 << 30

// compiledName matches the name of one module's folder. Nothing else is removed, since a program
// can name any folder as its cache.
var compiledName = regexp.MustCompile(`^(extism-)?[0-9a-f]{64}$`)

// MarkUsed records that a module's folder was just used, so that [PruneCompiled] removes it last.
func MarkUsed(dir string) {
	_ = os.Chtimes(dir, time.Time{}, time.Now()) // a cache that is read-only is not pruned either
}

// PruneCompiled removes the least recently used modules' folders, until the rest take at most limit
// bytes. A limit of 0 means the default. It always keeps the newest, and skips what it cannot remove.
func PruneCompiled(root string, limit int64) {
	entries, _ := os.ReadDir(root)
	var found []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.IsDir() && compiledName.MatchString(info.Name()) {
			found = append(found, info)
		}
	}
	slices.SortFunc(found, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	bytesLeft := cmp.Or(limit, defaultCompiledBytes)
	for i, info := range found {
		path := filepath.Join(root, info.Name())
		bytesLeft -= sizeOf(path)
		if bytesLeft < 0 && i > 0 {
			_ = os.RemoveAll(path)
		}
	}
}

func sizeOf(dir string) (bytes int64) {
	_ = filepath.Walk(dir, func(_ string, file fs.FileInfo, err error) error {
		if err == nil && !file.IsDir() {
			bytes += file.Size()
		}
		return nil
	})
	return bytes
}
