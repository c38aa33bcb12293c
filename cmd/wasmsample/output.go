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

// save replaces a file in one step, so that neither a crash nor a watcher finds half of it.
func save(path string, content []byte) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return os.WriteFile(path, content, 0o644)
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		target, err = path, os.MkdirAll(filepath.Dir(path), 0o755)
	}
	if err == nil {
		err = maybe.WriteFile(target, content, 0o644) // a file that is there keeps its mode
	}
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err // its path is a temporary one
	}
	return about(path, err)
}

func saveAndName(cmd *cobra.Command, path string, content []byte) error {
	err := save(path, content)
	if err == nil {
		cmd.Println(path)
	}
	return err
}

// create writes a file that must not exist.
func create(path string, content []byte, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return about(path, errors.Unwrap(err))
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}

// about puts the name of what an error concerns before it.
func about(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", name, err)
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

type readWriter struct {
	io.Reader
	io.Writer
}
