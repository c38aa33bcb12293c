package params_test

import (
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/internal/params"
)

const schemaText = `{"required": ["mode"], "properties": {
	"mode": {"enum": ["fast", "slow"]},
	"words": {"type": "array", "items": {"type": "string"}, "default": ["a"]},
	"gain": {"type": "number", "exclusiveMaximum": 1}}}`

type values = map[string]any

func TestValidateFillsDefaultsAndKeepsInfinities(t *testing.T) {
	schema, err := params.Parse([]byte(schemaText))
	require.NoError(t, err)
	got, err := schema.Validate(values{"mode": "fast", "gain": float32(math.Inf(-1))})
	require.NoError(t, err)
	assert.Equal(t, values{"mode": "fast", "words": []any{"a"}, "gain": math.Inf(-1)}, got)

	for want, given := range map[string]values{
		`parameter "mode" is required`:                        nil,
		`parameter "mode" is not valid`:                       {"mode": "warp"},
		`parameter "words.0" must be a text, but is 1`:        {"mode": "fast", "words": []int{1}},
		`parameter "gain" must be a number below 1, but is 1`: {"mode": "fast", "gain": 1},
		`parameter "words.0" has the unsupported type`:        {"words": []any{t}},
		`unknown parameter "other"`:                           {"mode": "fast", "other": 1},
	} {
		_, err := schema.Validate(given)
		require.ErrorContains(t, err, want)
	}
}

func TestASchemaCanAllowOtherNames(t *testing.T) {
	schema, err := params.Parse([]byte(`{"additionalProperties": {"type": "number"}}`))
	require.NoError(t, err)
	_, err = schema.Validate(values{"any": 1})
	require.NoError(t, err)
	_, err = schema.Validate(values{"any": "text"})
	require.ErrorContains(t, err, "not valid")
}

func TestUnsoundSchemasAreRefused(t *testing.T) {
	for _, text := range []string{
		`{"$ref": "#"}`,
		`{"properties": {"x": {"type": "number", "default": "text"}}}`,
		strings.Repeat(`{"not":`, 40) + "{}" + strings.Repeat("}", 40),
	} {
		_, err := params.Parse([]byte(text))
		require.Error(t, err, text)
	}
}

func FuzzSchema(f *testing.F) {
	f.Add(schemaText)
	f.Add(`{"properties": {"mode": null, "gain": true}, "patternProperties": {"^w": {}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		schema, err := params.Parse([]byte(text))
		if err != nil {
			return
		}
		got, err := schema.Validate(values{"mode": "fast", "gain": 0.5})
		if err == nil {
			require.Equal(t, "fast", got["mode"])
		}
	})
}

func TestTheWorkOfAPluginsSchemaIsBounded(t *testing.T) {
	manyParts := strings.Repeat("{},", 1900) + "{}"
	schema, err := params.Parse([]byte(`{"properties": {"pattern": {"items": {"allOf": [` + manyParts + `]}}}}`))
	require.NoError(t, err)
	_, err = schema.Validate(map[string]any{"pattern": make([]int, 10)})
	require.NoError(t, err)
	_, err = schema.Validate(map[string]any{"pattern": make([]int, 3000)})
	require.ErrorContains(t, err, "for a schema of this size")
}
