package main

import (
	"context"
	"io"

	"github.com/spf13/cobra"
)

// stdin returns standard input, such that Ctrl-C ends a read that is waiting.
func stdin(cmd *cobra.Command) io.Reader {
	r, w := io.Pipe()
	context.AfterFunc(cmd.Context(), func() { w.CloseWithError(context.Canceled) })
	go func() {
		_, err := io.Copy(w, cmd.InOrStdin())
		w.CloseWithError(err)
	}()
	return r
}
