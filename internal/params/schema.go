// Package params validates a stage's parameters against a JSON Schema and fills in defaults.
// Native stages declare that schema in struct tags, and plugins in sampler_describe.
package params

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// A Schema describes the parameters of one stage. A nil Schema accepts any.
type Schema struct {
	whole      *jsonschema.Resolved
	properties map[string]*jsonschema.Resolved
	open       bool // names other than the properties are allowed
	hasSecrets bool
	size       int // in JSON values, if it came from a plugin
}

func compile(root *jsonschema.Schema) (*Schema, error) {
	whole, err := root.Resolve(nil)
	if err != nil {
		return nil, err
	}
	s := &Schema{whole: whole, properties: map[string]*jsonschema.Resolved{}, hasSecrets: anyPart(root, isWriteOnly)}
	for name, property := range root.Properties {
		s.properties[name], err = property.Resolve(&jsonschema.ResolveOptions{ValidateDefaults: true})
		if err != nil {
			return nil, fmt.Errorf("%q: %w", name, err)
		}
	}
	return s, nil
}

// anyPart reports whether a schema, or one within it, passes a test.
func anyPart(s *jsonschema.Schema, test func(*jsonschema.Schema) bool) bool {
	if s == nil {
		return false
	}
	for field, value := range reflect.ValueOf(s).Elem().Fields() {
		if !field.IsExported() {
			continue
		}
		var children []*jsonschema.Schema
		switch value := value.Interface().(type) {
		case *jsonschema.Schema:
			children = append(children, value)
		case []*jsonschema.Schema:
			children = value
		case map[string]*jsonschema.Schema:
			children = slices.Collect(maps.Values(value))
		}
		if slices.ContainsFunc(children, func(child *jsonschema.Schema) bool { return anyPart(child, test) }) {
			return true
		}
	}
	return test(s)
}

// Tree returns a copy of the JSON Schema.
func (s *Schema) Tree() *jsonschema.Schema { return s.whole.Schema().CloneSchemas() }

// Alternatives lists the parameters of which a schema requires at least one. It returns nil if the
// schema's anyOf says anything else.
func Alternatives(s *jsonschema.Schema) (names []string) {
	for _, option := range s.AnyOf {
		if len(option.Required) != 1 || !reflect.DeepEqual(option, &jsonschema.Schema{Required: option.Required}) {
			return nil
		}
		names = append(names, option.Required[0])
	}
	return names
}

// Validate checks parameters, and returns a copy with defaults that holds only JSON's types. An
// error never shows a secret.
func (s *Schema) Validate(given map[string]any) (map[string]any, error) {
	normalized, err := normalize(given, nil)
	if err != nil {
		if bad, ok := errors.AsType[*Error](err); ok && s.IsSecret(bad.Path[0]) {
			// The full path could show a key of the secret.
			return nil, Errorf(bad.Path[:1], "holds a value that JSON cannot represent")
		}
		return nil, err
	}
	values := normalized.(map[string]any)
	if s == nil {
		return values, nil
	}
	if err := s.checkWork(values); err != nil {
		return nil, err
	}
	if err := s.checkEach(values); err != nil {
		return nil, err
	}
	if err := s.checkAlternatives(values); err != nil {
		return nil, err
	}
	if err := s.fillDefaults(values); err != nil {
		return nil, err
	}
	if err := s.whole.Validate(finite(values)); err != nil {
		return nil, s.explainWhole(err)
	}
	return values, nil
}

// checkEach checks each parameter separately, so that the error can name it and say what is wanted.
func (s *Schema) checkEach(values map[string]any) error {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		property, known := s.properties[name]
		if !known {
			if s.open {
				continue
			}
			return s.explainUnknown(name)
		}
		if err := property.Validate(finite(values[name])); err != nil {
			return s.explainValue(name, values[name], err)
		}
	}
	return nil
}

func (s *Schema) checkAlternatives(values map[string]any) error {
	names := Alternatives(s.whole.Schema())
	isGiven := func(name string) bool { return values[name] != nil }
	if names != nil && !slices.ContainsFunc(names, isGiven) {
		return fmt.Errorf(`one of the parameters "%s" is required`, strings.Join(names, `", "`))
	}
	return nil
}

// fillDefaults gives each absent parameter its default. It fails if a required one has none.
func (s *Schema) fillDefaults(values map[string]any) error {
	for _, name := range s.sortedNames() {
		if _, isGiven := values[name]; isGiven {
			continue
		}
		text := s.properties[name].Schema().Default
		if text == nil {
			if slices.Contains(s.whole.Schema().Required, name) {
				return Errorf([]string{name}, "is required")
			}
			continue
		}
		var value any
		if err := json.Unmarshal(text, &value); err != nil {
			return s.explainWhole(err)
		}
		values[name] = value
	}
	return nil
}

func (s *Schema) sortedNames() []string { return slices.Sorted(maps.Keys(s.properties)) }
