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

var secretSchema = strings.Join(strings.Fields(`{"params": {
	"type": "object",
	"properties": {
		"key": {"type": "string", "writeOnly": true, "maxLength": 12},
		"pin": {"type": "integer", "writeOnly": true, "maximum": 9},
		"mode": {"enum": ["a"], "writeOnly": true},
		"list": {"type": "array", "items": {"type": "integer", "writeOnly": true}},
		"late": {}
	},
	"allOf": [{"properties": {"late": {"const": "a", "writeOnly": true}}}]
}}`), " ")

func TestNoErrorShowsASecret(t *testing.T) {
	options := serving(testenv.Guest{Describe: secretSchema}.Code(t))
	for _, params := range []string{
		// These break the schema.
		"{key: sesame-is-too-long}", "{pin: 31337}", "{mode: sesame}", "{list: [1, sesame]}", "{late: sesame}",
		"{key: {sesame: .nan}}",
		// These are mistakes in the YAML.
		"{key:sesame}", "{key: open,sesame}", "{key: *sesame}", "{key: !!int sesame}", `{key: "sesame}`,
		"{key: @sesame}", "{key: {sesame: 1, sesame: 2}}", "{}\n  ? key:sesame",
	} {
		_, err := manifest.Parse(t.Context(), "m.yaml", []byte("stages:\n- wasm: p.wasm\n  params: "+params), options)
		require.ErrorContains(t, err, "m.yaml", params)
		assert.NotRegexp(t, "sesame|31337", err.Error())
	}
}

func TestAPluginDoesNotRepeatItsSecretByAccident(t *testing.T) {
	// key is the address and the length of the secret's value.
	const key = "(i32.const 2048) (call $param_text (i32.const 1024) (i32.const 3) (i32.const 2048) (i32.const 64))"
	const leak = "(call $log " + key + ") (call $gauge " + key + " (f64.const 1)) (call $error " + key + ")"
	const text = "stages: [{wasm: p.wasm, params: {key: sesame}, on_fault: skip}, {native: dist}]"
	for _, ending := range []string{"(return (i32.const 1))", "unreachable"} {
		var log strings.Builder
		options := serving(testenv.Guest{
			Describe: secretSchema,
			More:     `(data (i32.const 1024) "key")`,
			Bodies:   bodies{"apply": leak + ending},
		}.Code(t))
		options.Logger = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
		chain := chainsOf(t, parse(t, text, options))(1)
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
