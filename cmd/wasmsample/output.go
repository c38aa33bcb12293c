package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2/maybe"
	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// saveFile replaces a file atomically, so that neither a crash nor a watcher finds it half written. It follows a
// symbolic link, and creates missing folders.
func saveFile(path string, content []byte) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return os.WriteFile(path, content, 0o644) // a pipe or a device cannot be replaced
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil { // the file is new
		target = path
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return prefixError(path, withoutPath(err))
		}
	}
	err = maybe.WriteFile(target, content, 0o644) // an existing file keeps its mode
	return prefixError(path, withoutPath(err))    // the error's own path is that of a temporary file
}

func saveAndPrintPath(cmd *cobra.Command, path string, content []byte) error {
	if err := saveFile(path, content); err != nil {
		return err
	}
	cmd.Println(path)
	return nil
}

// createFile writes a file that must not exist.
func createFile(path string, content []byte, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return prefixError(path, withoutPath(err))
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}

// prefixError prefixes an error with the name of what it concerns. It returns nil if err is nil.
func prefixError(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", name, err)
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
