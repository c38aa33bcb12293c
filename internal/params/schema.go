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
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/wasmsample/wasmsample/internal/suggest"
)

// An Error is about the parameter at Path, so that a manifest can give its line.
type Error struct {
	Path []string
	error
}

func (e *Error) Unwrap() error { return e.error }

// Errorf returns an error that reads "parameter <path> <format>".
func Errorf(path []string, format string, args ...any) error {
	return &Error{slices.Clone(path), fmt.Errorf("parameter %.80q "+format, append([]any{strings.Join(path, ".")}, args...)...)}
}

// A Schema describes the parameters of one stage. A nil Schema accepts any.
type Schema struct {
	whole      *jsonschema.Resolved
	properties map[string]*jsonschema.Resolved
	open       bool // names other than the properties are allowed
	hasSecrets bool
	size       int // in JSON values, if it came from a plugin
}

// A plugin's schema is applied by the host, where nothing meters it. At worst each part of it is
// applied to each value, so that product is bounded.
const (
	maxSchemaSize = 2000
	maxWork       = maxSchemaSize * maxSchemaSize
)

// sizeOf counts JSON values, and a long text as several.
func sizeOf(value any) int {
	size := 1
	switch value := value.(type) {
	case string:
		size += len(value) / 256
	case []any:
		for _, item := range value {
			size += sizeOf(item)
		}
	case map[string]any:
		for key, item := range value {
			size += len(key)/256 + sizeOf(item)
		}
	}
	return size
}

// hasPattern looks for regular expressions, of which a short one can take gigabytes.
func hasPattern(s *jsonschema.Schema) bool { return s.Pattern != "" || s.PatternProperties != nil }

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

// Parse reads a JSON Schema for an object.
func Parse(text []byte) (*Schema, error) {
	var tree any
	if err := json.Unmarshal(text, &tree); err != nil {
		return nil, err
	}
	if err := checkTree(tree, 0); err != nil {
		return nil, err
	}
	size := sizeOf(tree)
	if size > maxSchemaSize {
		return nil, fmt.Errorf("it has %d values, over the limit of %d", size, maxSchemaSize)
	}
	root := new(jsonschema.Schema)
	if err := json.Unmarshal(text, root); err != nil {
		return nil, err
	}
	if anyPart(root, hasPattern) {
		return nil, errors.New("pattern and patternProperties are not supported; check such a text in the plugin")
	}
	schema, err := compile(root)
	if err != nil {
		return nil, err
	}
	keywords, _ := tree.(map[string]any)
	schema.open, schema.size = root.AdditionalProperties != nil && keywords["additionalProperties"] != false, size
	return schema, nil
}

// checkTree refuses references, through which a schema could make validation loop for ever.
func checkTree(tree any, depth int) error {
	if depth > MaxDepth {
		return fmt.Errorf("it is nested more than %d deep", MaxDepth)
	}
	children, _ := tree.([]any)
	if object, ok := tree.(map[string]any); ok {
		for key, child := range object {
			if strings.EqualFold(key, "$ref") || strings.EqualFold(key, "$dynamicRef") {
				return fmt.Errorf("%s is not supported; write the schema out in place", key)
			}
			children = append(children, child)
		}
	}
	for _, child := range children {
		if err := checkTree(child, depth+1); err != nil {
			return err
		}
	}
	return nil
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

// Tree returns a copy of the JSON Schema.
func (s *Schema) Tree() *jsonschema.Schema { return s.whole.Schema().CloneSchemas() }

// Alternatives lists the parameters of which a schema wants at least one, if that is all that its
// anyOf says.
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
	if bad, ok := errors.AsType[*Error](err); ok && s.IsSecret(bad.Path[0]) {
		return nil, Errorf(bad.Path[:1], "holds what JSON cannot") // the path could show a key
	} else if err != nil {
		return nil, err
	}
	values := normalized.(map[string]any)
	if s == nil {
		return values, nil
	}
	if s.size > 0 && sizeOf(values) > maxWork/s.size {
		return nil, fmt.Errorf("the parameters have %d values, over the limit of %d for a schema of this size", sizeOf(values), maxWork/s.size)
	}
	// Each parameter is checked apart, so that the error can name it and say what is wanted.
	names := slices.Sorted(maps.Keys(s.properties))
	for _, name := range slices.Sorted(maps.Keys(values)) {
		property, known := s.properties[name]
		if !known {
			if s.open {
				continue
			}
			return nil, s.explainUnknown(name, names)
		}
		if err := property.Validate(finite(values[name])); err != nil {
			return nil, s.explainValue(name, values[name], err)
		}
	}
	if one := Alternatives(s.whole.Schema()); one != nil && !slices.ContainsFunc(one, func(name string) bool { return values[name] != nil }) {
		return nil, fmt.Errorf("one of the parameters \"%s\" is required", strings.Join(one, `", "`))
	}
	for _, name := range names {
		property := s.properties[name].Schema()
		if _, ok := values[name]; ok {
			continue
		}
		if property.Default != nil {
			var value any
			err = errors.Join(err, json.Unmarshal(property.Default, &value))
			values[name] = value
		} else if slices.Contains(s.whole.Schema().Required, name) {
			return nil, Errorf([]string{name}, "is required")
		}
	}
	err = errors.Join(err, s.whole.Validate(finite(values)))
	if err != nil && s.hasSecrets {
		return nil, errors.New("the parameters do not meet the stage's schema; the reason could show a secret one")
	} else if err != nil {
		return nil, fmt.Errorf("the parameters are not valid: %q", err.Error()) // it can quote a plugin
	}
	return values, nil
}

// explainUnknown leaves out a name that could be part of a secret, as in `{key:value}` or `{key: a,b}`.
func (s *Schema) explainUnknown(name string, known []string) error {
	isSlip := suggest.Typo(name, known) != "" && !strings.ContainsAny(name, ":= ")
	if s.hasSecrets && !isSlip {
		return &Error{[]string{name}, fmt.Errorf("a parameter is unknown, and is not shown in case it is part of a secret; "+
			"check the spaces and quotes (known: %s)", strings.Join(known, ", "))}
	}
	return &Error{[]string{name}, errors.New(suggest.Unknown("parameter", name, known))}
}

func (s *Schema) explainValue(name string, value any, cause error) error {
	property := s.properties[name].Schema()
	wanted := Describe(property)
	switch {
	case s.IsSecret(name) && wanted == "":
		return Errorf([]string{name}, "does not meet its schema; its value is secret")
	case s.IsSecret(name):
		return Errorf([]string{name}, "must be %s; its value is secret", wanted)
	}
	if err := explainList(name, property, value); err != nil {
		return err
	}
	if wanted != "" {
		return Errorf([]string{name}, "must be %s, but is %s", wanted, Show(value))
	}
	return Errorf([]string{name}, "is not valid: %q", cause)
}

// explainList names what is wrong within a list, if it can.
func explainList(name string, s *jsonschema.Schema, value any) error {
	list, isList := value.([]any)
	if isList && (s.MinItems != nil && len(list) < *s.MinItems || s.MaxItems != nil && len(list) > *s.MaxItems) {
		return Errorf([]string{name}, "must have %sitems, but has %d", between(s.MinItems, s.MaxItems), len(list))
	}
	if s.Items == nil || s.PrefixItems != nil || Describe(s.Items) == "" {
		return nil
	}
	items, err := s.Items.Resolve(nil)
	for i, item := range list {
		if err == nil && items.Validate(finite(item)) != nil {
			return Errorf([]string{name, strconv.Itoa(i)}, "must be %s, but is %s", Describe(s.Items), Show(item))
		}
	}
	return nil
}

// Describe says in words what a simple schema wants, or returns "" if that would leave something out.
func Describe(s *jsonschema.Schema) string {
	if s.MultipleOf != nil || s.Const != nil || s.Enum != nil || s.Not != nil || s.If != nil || len(s.AllOf)+len(s.AnyOf)+len(s.OneOf) > 0 {
		return ""
	}
	switch {
	case s.Type == "boolean":
		return "true or false"
	case s.Type == "object" && s.Properties == nil && s.AdditionalProperties == nil && s.Required == nil:
		return "a map"
	case s.Type == "array" && reflect.DeepEqual(s.Items, &jsonschema.Schema{Types: []string{"integer", "string"}}) && s.MinItems == nil && s.MaxItems == nil && !s.UniqueItems:
		return "a list of token ids and texts"
	case s.Type == "array" && reflect.DeepEqual(s.Items, &jsonschema.Schema{Type: "string"}) && !s.UniqueItems:
		return "a list of " + between(s.MinItems, s.MaxItems) + "texts"
	case reflect.DeepEqual(s, &jsonschema.Schema{Types: []string{"integer", "string"}}):
		return "a whole number, or a text in quotes"
	case s.Type == "string" && s.MinLength == nil && s.MaxLength == nil:
		return "a text"
	case s.Type == "string":
		return "a text of " + between(s.MinLength, s.MaxLength) + "characters"
	case s.Type != "number" && s.Type != "integer":
		return ""
	}
	wanted := map[string]string{"number": "a number", "integer": "a whole number"}[s.Type]
	if s.Minimum != nil && s.Maximum != nil {
		return fmt.Sprintf("%s from %v to %v", wanted, *s.Minimum, *s.Maximum)
	}
	var bounds []string
	for i, bound := range []*float64{s.Minimum, s.ExclusiveMinimum, s.Maximum, s.ExclusiveMaximum} {
		if bound != nil {
			bounds = append(bounds, fmt.Sprint([]string{" of at least ", " above ", " of at most ", " below "}[i], *bound))
		}
	}
	return wanted + strings.Join(bounds, " and")
}

func between(least, most *int) string {
	switch {
	case least != nil && most != nil:
		return fmt.Sprintf("%d to %d ", *least, *most)
	case least != nil:
		return fmt.Sprintf("%d or more ", *least)
	case most != nil:
		return fmt.Sprintf("at most %d ", *most)
	}
	return ""
}
