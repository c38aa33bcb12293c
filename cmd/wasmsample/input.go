package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// interruptible returns a reader of what produce writes. Ctrl-C ends a read that is blocked.
func interruptible(cmd *cobra.Command, produce func(w io.Writer) error) io.Reader {
	r, w := io.Pipe()
	context.AfterFunc(cmd.Context(), func() { w.CloseWithError(context.Canceled) })
	go func() { w.CloseWithError(produce(w)) }()
	return r
}

func stdinReader(cmd *cobra.Command) io.Reader {
	return interruptible(cmd, func(w io.Writer) error {
		_, err := io.Copy(w, cmd.InOrStdin())
		return err
	})
}

// fileReader opens a file in the background, because opening a named pipe can block too. The reader's errors
// leave out the path.
func fileReader(cmd *cobra.Command, path string) io.Reader {
	return interruptible(cmd, func(w io.Writer) error {
		file, err := os.Open(path)
		if err != nil {
			return withoutPath(err)
		}
		defer file.Close()
		_, err = io.Copy(w, file)
		return withoutPath(err)
	})
}

// withoutPath returns the cause of an [fs.PathError], and any other error as it is.
func withoutPath(err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return pathError.Err
	}
	return err
}

// openInput opens a file, or standard input if the path is -. It also returns a name for messages.
func openInput(cmd *cobra.Command, path string) (name string, r io.Reader) {
	if path == "-" {
		return "stdin", stdinReader(cmd)
	}
	return path, fileReader(cmd, path)
}

const maxTextBytes = 16 << 20

// readText reads a text, and removes what an editor adds: a byte order mark, carriage returns and the last newline.
func readText(r io.Reader) (string, error) {
	decoded := transform.NewReader(r, unicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(decoded, maxTextBytes+1))
	if len(text) > maxTextBytes {
		return "", fmt.Errorf("it is over the limit of %d MiB", maxTextBytes>>20)
	}
	return strings.TrimSuffix(strings.ReplaceAll(string(text), "\r\n", "\n"), "\n"), err
}
