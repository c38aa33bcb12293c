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

// interruptible returns what produce writes, such that Ctrl-C ends a read that is waiting.
func interruptible(cmd *cobra.Command, produce func(w io.Writer) error) io.Reader {
	r, w := io.Pipe()
	context.AfterFunc(cmd.Context(), func() { w.CloseWithError(context.Canceled) })
	go func() { w.CloseWithError(produce(w)) }()
	return r
}

func stdin(cmd *cobra.Command) io.Reader {
	return interruptible(cmd, func(w io.Writer) error {
		_, err := io.Copy(w, cmd.InOrStdin())
		return err
	})
}

// fileReader also suits a named pipe, whose opening can wait too. Its errors leave out the path.
func fileReader(cmd *cobra.Command, path string) io.Reader {
	return interruptible(cmd, func(w io.Writer) error {
		file, err := os.Open(path)
		if err == nil {
			defer file.Close()
			_, err = io.Copy(w, file)
		}
		if pathError, ok := errors.AsType[*fs.PathError](err); ok {
			return pathError.Err
		}
		return err
	})
}

// input opens a file, or standard input for -, and says what to call it.
func input(cmd *cobra.Command, path string) (name string, r io.Reader) {
	if path == "-" {
		return "stdin", stdin(cmd)
	}
	return path, fileReader(cmd, path)
}

const maxTextBytes = 16 << 20

// readText drops what an editor adds: a byte-order mark, carriage returns and the last newline.
func readText(r io.Reader) (string, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxTextBytes+1))
	if len(text) > maxTextBytes {
		return "", fmt.Errorf("it is over the limit of %d MiB", maxTextBytes>>20)
	}
	return strings.TrimSuffix(strings.ReplaceAll(string(text), "\r\n", "\n"), "\n"), err
}
