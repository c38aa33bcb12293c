package store

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
)

// createTempBeside creates a temporary file, which only its owner can read, in the folder of path.
func createTempBeside(path string) (*os.File, error) {
	return os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*")
}

// commitFile closes a temporary file and renames it to path. After a crash, path never holds a partial file.
func commitFile(file *os.File, path string) error {
	if err := syncAndClose(file); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	if runtime.GOOS == "windows" { // Windows cannot sync a folder
		return nil
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return syncAndClose(folder)
}

func syncAndClose(file *os.File) error {
	err := file.Sync()
	return errors.Join(err, file.Close())
}
