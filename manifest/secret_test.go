package manifest_test

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/internal/testenv"
	"github.com/wasmsample/wasmsample/manifest"
)

const secretSchema = `{"params": {"type": "object", "properties": {
	"key": {"type": "string", "writeOnly": true, "maxLength": 12}, "pin": {"type": "integer", "writeOnly": true, "maximum": 9},
	"mode": {"enum": ["a"], "writeOnly": true}, "list": {"type": "array", "items": {"type": "integer", "writeOnly": true}}, "late": {}},
	"allOf": [{"properties": {"late": {"const": "a", "writeOnly": true}}}]}}`

func TestNoErrorShowsASecret(t *testing.T) {
	options := serving(testenv.Guest{Describe: strings.Join(strings.Fields(secretSchema), " ")}.Code(t))
	for _, params := range []string{
		"{key: sesame-is-too-long}", "{pin: 31337}", "{mode: sesame}", "{list: [1, sesame]}", "{late: sesame}", "{key: {sesame: .nan}}",
		"{key:sesame}", "{key: open,sesame}", "{key: *sesame}", "{key: !!int sesame}", `{key: "sesame}`, "{key: @sesame}",
		"{key: {sesame: 1, sesame: 2}}", "{}\n  ? key:sesame",
	} {
		_, err := manifest.Parse(t.Context(), "m.yaml", []byte("stages:\n- wasm: p.wasm\n  params: "+params), options)
		require.ErrorContains(t, err, "m.yaml", params)
		assert.NotRegexp(t, "sesame|31337", err.Error())
	}
}

func TestAPluginDoesNotRepeatItsSecretByAccident(t *testing.T) {
	const key = "(i32.const 2048) (call $param_text (i32.const 1024) (i32.const 3) (i32.const 2048) (i32.const 64))"
	for _, ending := range []string{"(return (i32.const 1))", "unreachable"} {
		var log strings.Builder
		options := serving(testenv.Guest{
			Describe: strings.Join(strings.Fields(secretSchema), " "), More: `(data (i32.const 1024) "key")`,
			Bodies: map[string]string{"apply": "(call $log " + key + ") (call $gauge " + key + " (f64.const 1)) (call $error " + key + ")" + ending},
		}.Code(t))
		options.Logger = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
		chain := chainsOf(t, parse(t, "stages: [{wasm: p.wasm, params: {key: sesame}, on_fault: skip}, {native: dist}]", options))(1)
		chain.SetTracing(true)
		sample(t, chain)
		step := chain.Trace(0).Steps[1]
		require.Error(t, step.Skipped)
		assert.Len(t, step.Gauges, 1)
		assert.NotContains(t, step.Gauges, "sesame")
		assert.NotContains(t, log.String()+step.Skipped.Error(), "sesame")
		require.NoError(t, chain.Close())
	}
}
