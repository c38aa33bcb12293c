package conform

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/params"
)

func (s *suite) checkStart() (detail string, err error) {
	var schema jsonschema.Schema
	if s.about.Params != nil {
		if err := json.Unmarshal(s.about.Params, &schema); err != nil {
			return "", err
		}
	}
	madeUp := host.Params{}
	required := schema.Required
	if one := params.Alternatives(&schema); one != nil && !slices.ContainsFunc(one, func(name string) bool { return s.Params[name] != nil }) {
		required = append(required, one[0])
	}
	for _, name := range required {
		if property := cmp.Or(schema.Properties[name], new(jsonschema.Schema)); s.Params[name] == nil && property.Default == nil {
			madeUp[name] = example(property)
		}
	}
	detail = "it has the ABI's exports, and takes its parameters"
	if len(madeUp) > 0 {
		detail += ", with the made-up " + params.JSON(map[string]any(madeUp))
	}
	maps.Copy(madeUp, s.Params)
	s.Params = madeUp
	s.factory, err = s.Plugin.Prepare(s.ctx, s.Params, s.env(s.Vocab))
	if err != nil {
		return "", fmt.Errorf("with the parameters %s: %w", params.JSON(map[string]any(s.Params)), err)
	}
	return detail, nil
}

// example returns a value that a schema is likely to accept, and that is unlikely to mean "off".
func example(s *jsonschema.Schema) any {
	const most = 1000 // the schema is the plugin's
	atLeastOne := func(n *int) int { return min(max(1, *cmp.Or(n, new(1))), most) }
	switch kind := append(s.Types, s.Type)[0]; {
	case len(s.Examples)+len(s.Enum) > 0:
		return append(s.Examples, s.Enum...)[0]
	case s.Const != nil:
		return *s.Const
	case kind == "boolean":
		return true
	case kind == "string":
		return strings.Repeat("a", atLeastOne(s.MinLength))
	case kind == "array" && s.Items != nil && s.Items.Type != "array":
		return slices.Repeat([]any{example(s.Items)}, atLeastOne(s.MinItems))
	case kind == "array":
		return []any{}
	case kind == "object":
		return map[string]any{}
	case kind == "integer":
		return math.Ceil(within(s, 8))
	}
	return within(s, 1.5)
}

// within returns the wanted number if it lies inside the schema's bounds, and else one that does.
func within(s *jsonschema.Schema, wanted float64) float64 {
	low, high := *cmp.Or(s.Minimum, s.ExclusiveMinimum, new(math.Inf(-1))), *cmp.Or(s.Maximum, s.ExclusiveMaximum, new(math.Inf(1)))
	switch {
	case low < wanted && wanted < high:
		return wanted
	case math.IsInf(high, 1):
		return low + 1
	case math.IsInf(low, -1):
		return high - 1
	}
	return low/2 + high/2
}
