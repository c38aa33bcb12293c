package wasm_test

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/testenv"
)

const (
	hasSecretKey = `{"params": {"properties": {"key": {"type": "string", "writeOnly": true}}}}`
	importWrite  = `(import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))`
	// $key copies the parameter to the scratch space, and returns its length. $print writes it to
	// standard error, through an iovec at address 1040.
	keyFunctions = `(data (i32.const 1024) "key")
		(func $key (result i32) (call $param_text (i32.const 1024) (i32.const 3) @scratch (i32.const 64)))
		(func $print
			(i32.store (i32.const 1040) @scratch)
			(i32.store (i32.const 1044) (call $key))
			(drop (call $write (i32.const 2) (i32.const 1040) (i32.const 1) (i32.const 1048))))`
)

// everythingShown samples a token with a guest that has a secret key, and returns the error, the
// log and the trace.
func everythingShown(t *testing.T, export, body, key string) string {
	t.Helper()
	g := testenv.Guest{
		Describe: hasSecretKey,
		Bodies:   map[string]string{export: body},
		Imports:  importWrite,
		More:     keyFunctions,
	}
	var log strings.Builder
	env := host.Env{Logger: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))}
	chain := host.NewChain(env, 1)
	chain.SetTracing(true)
	require.NoError(t, chain.Add(start(t, compile(t, g.Code(t)), host.Params{"key": key}, env)))
	_, err := chain.Sample(t.Context(), []float32{1, 2})
	return fmt.Sprint(err, log.String(), chain.Trace(0))
}

func TestASecretIsWithheldFromEachKindOfText(t *testing.T) {
	for name, test := range map[string]struct{ export, body string }{
		"a log line":           {"apply", `(call $log @scratch (call $key))`},
		"a log line from init": {"init", `(call $log @scratch (call $key))`},
		"standard error":       {"apply", `(call $print)`},
		"a gauge's name":       {"apply", `(call $gauge @scratch (call $key) (f64.const 1))`},
		"an error":             {"apply", `(call $error @scratch (call $key)) (return (i32.const 1))`},
		"an error and a trap":  {"apply", `(call $error @scratch (call $key)) unreachable`},
		"output and a trap":    {"apply", `(call $print) unreachable`},
	} {
		t.Run(name, func(t *testing.T) {
			// A tab is shown as a space, and output is split into lines. Neither may hide a key from the search.
			for _, key := range []string{"open sesame", "open\tsesame", "open\nsesame\n", "up\r\nsesame\r\n"} {
				shown := everythingShown(t, test.export, test.body, key)
				assert.Contains(t, shown, "a text that holds a secret parameter")
				assert.NotContains(t, shown, "sesame")
			}
		})
	}
}

func TestAGaugeAllocatesNothing(t *testing.T) {
	stage := guest{describe: onDemand, apply: `(call $show_i32 (i32.const 1))`}.start(t, nil, host.Env{})
	c := row(t)
	assert.Zero(t, testing.AllocsPerRun(100, func() { require.NoError(t, stage.Apply(t.Context(), c)) }))
}
