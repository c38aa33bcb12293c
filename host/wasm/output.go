package wasm

import (
	"bytes"
	"context"
	"log/slog"
	"regexp"
	"slices"

	"github.com/wasmsample/wasmsample/internal/sandbox/contract"
)

// maxOutputBytes bounds standard output and error, in one call.
const maxOutputBytes = 8 << 10

// lineBytes is what a line counts towards the log limit, besides its text.
const lineBytes = 64

// output collects what a guest writes to standard output and error during one call.
type output struct {
	text []byte
	// late is the end of what text had no room for, or else the part in which a panic starts.
	late     []byte
	hasPanic bool
	// held are the lines from before the instance had a sequence.
	held      []string
	heldBytes int
}

func (o *output) write(p []byte) {
	room := min(len(p), maxOutputBytes-len(o.text))
	o.text, p = append(o.text, p[:room]...), p[room:]
	if o.hasPanic {
		return
	}
	o.late = append(o.late, p[max(0, len(p)-maxOutputBytes):]...)
	if len(o.late) > maxOutputBytes {
		o.hasPanic = panicLine.Match(o.late[:len(o.late)-contract.MaxMessageBytes])
		if !o.hasPanic {
			o.late = append(o.late[:0], o.late[len(o.late)-2*contract.MaxMessageBytes:]...)
		}
	}
}

// How the runtimes of Go, Rust and AssemblyScript announce their end.
var panicLine = regexp.MustCompile(`(?m)^(?:(?:panic|fatal error|abort): .*|.*panicked at .*(?:\n.*)?)`)

// panicText returns that announcement, or else the last line.
func (o *output) panicText() string {
	text := bytes.TrimSpace(slices.Concat(o.text, o.late))
	if line := panicLine.Find(text); line != nil {
		return contract.Printable(line)
	}
	return contract.Printable(text[bytes.LastIndexByte(text, '\n')+1:])
}

// shown is what may be shown of a guest's text.
func (in *instance) shown(text []byte) string { return in.secrets.Censor(contract.Printable(text)) }

func (in *instance) flushOutput(ctx context.Context, level slog.Level) {
	for line := range bytes.Lines(in.output.text) {
		in.log(ctx, level, bytes.TrimRight(line, "\r\n"))
	}
	in.output.text, in.output.late, in.output.hasPanic = in.output.text[:0], nil, false
}

// mayLog counts a line that the logger wants against the limit, and says once that it is reached.
func (in *instance) mayLog(ctx context.Context, level slog.Level, text []byte) bool {
	logger, limits := in.env.Logger, &in.module.limits
	if logger == nil || !logger.Enabled(ctx, level) || in.sequence.logged > limits.Log {
		return false
	}
	in.sequence.logged += int64(lineBytes + min(len(text), contract.MaxMessageBytes))
	if in.sequence.logged > limits.Log {
		logger.WarnContext(ctx, limits.over("the rest of this sequence's log is dropped, being over", "log").Error(), "plugin", in.module.name)
		return false
	}
	return true
}

func (in *instance) log(ctx context.Context, level slog.Level, text []byte) {
	switch o := &in.output; {
	case in.sequence == nil:
		o.heldBytes += lineBytes + len(text)
		if level >= slog.LevelInfo && o.heldBytes <= maxOutputBytes {
			o.held = append(o.held, string(text))
		}
	case in.mayLog(ctx, level, text):
		in.env.Logger.Log(ctx, level, "plugin log", "plugin", in.module.name, "text", in.shown(text))
	}
}

func (in *instance) logHeldLines(ctx context.Context) {
	for _, line := range in.output.held {
		in.log(ctx, slog.LevelInfo, []byte(line))
	}
	in.output.held = nil
}
