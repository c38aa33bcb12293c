package wasm

import (
	"log/slog"

	"github.com/tetratelabs/wazero/api"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/sandbox/contract"
)

func gauge(in *instance, s stack) error {
	name, err := in.textArgument(s)
	if err != nil || in.sequence == nil {
		return err
	}
	ctx := in.context.Context
	value := api.DecodeF64(s[2])
	host.Gauge(ctx, in.sanitize(name), value)
	if in.countLogLine(ctx, slog.LevelDebug, name) {
		// The logger keeps its arguments, so sharing one string would put every gauge's name on the heap.
		shown := in.sanitize(name)
		in.env.Logger.DebugContext(ctx, "plugin gauge", "plugin", in.module.name, "name", shown, "value", value)
	}
	return nil
}

// textArgument returns the text that the first two arguments locate, cut to the length that is shown.
func (in *instance) textArgument(s stack) ([]byte, error) {
	text, err := view[byte](in, s.u32(0), s.u32(1))
	if err != nil {
		return nil, err
	}
	text = text[:min(len(text), contract.MaxMessageBytes)]
	return text, in.charge(1000 + 20*int64(len(text)))
}

func logLine(in *instance, s stack) error {
	text, err := in.textArgument(s)
	if err != nil {
		return err
	}
	in.log(in.context.Context, slog.LevelInfo, text)
	return nil
}

func setMessage(in *instance, s stack) error {
	text, err := in.textArgument(s)
	if err != nil {
		return err
	}
	in.message = append(in.message[:0], text...)
	return nil
}
