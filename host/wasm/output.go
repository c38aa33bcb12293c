package wasm

import (
	"bytes"
	"context"
	"log/slog"
	"strings"
)

const (
	maxOutputBytes  = 8 << 10 // of standard output and error, in one call
	maxMessageBytes = 1 << 10 // of a log line or an error message
)

// output collects what a guest writes to standard output and error during one call.
type output struct{ text []byte }

func (o *output) Write(p []byte) (int, error) {
	o.text = append(o.text, p[:min(len(p), maxOutputBytes-len(o.text))]...)
	return len(p), nil
}

// firstLine is where a guest's runtime says why it panicked.
func (o *output) firstLine() []byte {
	line, _, _ := bytes.Cut(bytes.TrimSpace(o.text), []byte("\n"))
	return line
}

func (in *instance) flushOutput(ctx context.Context, level slog.Level) {
	for line := range bytes.Lines(in.output.text) {
		in.log(ctx, level, bytes.TrimRight(line, "\r\n"))
	}
	in.output.text = in.output.text[:0]
}

func (in *instance) logs(ctx context.Context, level slog.Level) bool {
	return in.env.Logger != nil && in.env.Logger.Enabled(ctx, level)
}

func (in *instance) log(ctx context.Context, level slog.Level, text []byte) {
	if in.logs(ctx, level) {
		in.env.Logger.Log(ctx, level, "plugin log", "plugin", in.module.name, "text", printable(text))
	}
}

// printable shortens a guest's text, and replaces whatever could act on a terminal or forge a line.
func printable(text []byte) string {
	return strings.Map(func(r rune) rune {
		if notPrintable(r) {
			return ' '
		}
		return r
	}, string(text[:min(len(text), maxMessageBytes)]))
}

// summary drops the stack trace from one of wazero's errors, which can quote the module's names.
func summary(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return printable([]byte(strings.TrimSuffix(line, " (recovered by wazero)")))
}
