//go:build !wasip1

package sdk

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
)

// A paramSchema is the part of a parameter's JSON Schema that the harness checks.
type paramSchema struct {
	Type             string
	Default          any
	Minimum, Maximum *float64
}

// validate returns the parameters with their defaults, in JSON's types. Each item of a list is also
// under a name of its own, such as "list.0".
func validate(sampler Sampler, given map[string]any) (map[string]any, error) {
	var description struct {
		Params struct{ Properties map[string]paramSchema }
	}
	if err := json.Unmarshal(describe(sampler), &description); err != nil {
		return nil, fmt.Errorf("the value of a default, min, max or schema tag is not JSON: %w", err)
	}
	declared := description.Params.Properties
	values, err := inJSONTypes(given)
	if err != nil {
		return nil, err
	}
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if _, ok := declared[name]; !ok {
			errs = append(errs, fmt.Errorf("unknown parameter %q", name))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		schema := declared[name]
		if values[name] == nil {
			values[name] = schema.Default
		}
		if err := schema.check(name, values[name]); err != nil {
			errs = append(errs, err)
		}
		items, _ := values[name].([]any)
		for i, item := range items {
			values[fmt.Sprint(name, ".", i)] = item
		}
	}
	return values, errors.Join(errs...)
}

// inJSONTypes returns a copy in which each number is a float64, and each list is a []any.
func inJSONTypes(given map[string]any) (map[string]any, error) {
	values := map[string]any{}
	if given == nil {
		return values, nil
	}
	text, err := json.Marshal(given)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text, &values); err != nil {
		return nil, err
	}
	return values, nil
}

func (s paramSchema) check(name string, value any) error {
	number, _ := value.(float64)
	switch {
	case value == nil:
		return fmt.Errorf("parameter %q is required", name)
	case !s.hasType(value):
		return fmt.Errorf("parameter %q must be of type %s", name, s.Type)
	case s.Minimum != nil && number < *s.Minimum, s.Maximum != nil && number > *s.Maximum:
		return fmt.Errorf("parameter %q is out of range", name)
	}
	return nil
}

func (s paramSchema) hasType(value any) bool {
	switch value := value.(type) {
	case bool:
		return s.Type == "boolean"
	case float64:
		return s.Type == "number" || s.Type == "integer" && value == math.Trunc(value)
	case string:
		return s.Type == "string"
	case []any:
		return s.Type == "array"
	}
	return false
}
