package params

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"

	"github.com/google/jsonschema-go/jsonschema"
)

var jsonTypes = map[reflect.Kind]string{
	reflect.Bool:    "boolean",
	reflect.Int:     "integer",
	reflect.Float32: "number",
	reflect.Map:     "object",
	reflect.Slice:   "array",
	reflect.String:  "string",
	reflect.Pointer: "string",
}

// tokenOrText returns the schema of an item that is a token id or a text.
func tokenOrText() *jsonschema.Schema {
	return &jsonschema.Schema{Types: []string{"integer", "string"}}
}

// FromTags makes a schema from the fields of a struct that have a param tag, which names the
// parameter. It panics if a tag is malformed.
//
// The other tags are min, max, above and doc, and default and example, which are JSON. A parameter
// with no default is required, unless it has the tag "enough". The stage then needs at least one of
// the parameters with that tag. A slice holds token ids and texts. A pointer is an optional text.
func FromTags(t reflect.Type, description string) *Schema {
	root := &jsonschema.Schema{Type: "object", Description: description, Properties: map[string]*jsonschema.Schema{}}
	for field := range t.Fields() {
		name := field.Tag.Get("param")
		if name == "" {
			continue
		}
		property := &jsonschema.Schema{
			Type:             jsonTypes[field.Type.Kind()],
			Description:      field.Tag.Get("doc"),
			Minimum:          bound(field, "min"),
			Maximum:          bound(field, "max"),
			ExclusiveMinimum: bound(field, "above"),
			Examples:         examples(field),
		}
		if field.Type.Kind() == reflect.Slice {
			property.Items = tokenOrText()
		}
		text, hasDefault := field.Tag.Lookup("default")
		if hasDefault {
			property.Default = json.RawMessage(text)
		}
		if _, enough := field.Tag.Lookup("enough"); enough {
			root.AnyOf = append(root.AnyOf, &jsonschema.Schema{Required: []string{name}})
		} else if !hasDefault {
			root.Required = append(root.Required, name)
		}
		root.Properties[name] = property
		root.PropertyOrder = append(root.PropertyOrder, name)
	}
	schema, err := compile(root)
	if err != nil {
		panic(fmt.Sprintf("tags of %v: %v", t, err))
	}
	return schema
}

// Names lists the parameters of a schema that [FromTags] made, in the order of their fields.
func (s *Schema) Names() []string { return slices.Clone(s.whole.Schema().PropertyOrder) }

func examples(field reflect.StructField) []any {
	text, ok := field.Tag.Lookup("example")
	if !ok {
		return nil
	}
	var example any
	if err := json.Unmarshal([]byte(text), &example); err != nil {
		panic(fmt.Sprintf("tags of %s: %v", field.Name, err))
	}
	return []any{example}
}

func bound(field reflect.StructField, key string) *float64 {
	text, ok := field.Tag.Lookup(key)
	if !ok {
		return nil
	}
	x, err := strconv.ParseFloat(text, 64)
	if err != nil {
		panic(fmt.Sprintf("tags of %s: %v", field.Name, err))
	}
	return &x
}

// Decode stores values, validated by the struct's own schema, in its tagged fields.
func Decode(values map[string]any, structPointer any) error {
	for field, target := range reflect.ValueOf(structPointer).Elem().Fields() {
		name := field.Tag.Get("param")
		value, ok := values[name]
		if !ok {
			continue
		}
		x, _ := value.(float64)
		switch target.Kind() {
		case reflect.Int:
			// Every whole number is a count of tokens, so clamping it does not change its meaning.
			target.SetInt(int64(max(math.MinInt32, min(x, math.MaxInt32))))
		case reflect.Float32:
			isTooSmall := float32(x) == 0 && field.Tag.Get("above") == "0"
			if isTooSmall || math.Abs(x) > math.MaxFloat32 {
				return Errorf([]string{name}, "must fit a 32-bit float, but is %v", x)
			}
			target.SetFloat(x)
		case reflect.Pointer:
			target.Set(reflect.ValueOf(new(value.(string))))
		default:
			if value != nil {
				target.Set(reflect.ValueOf(value))
			}
		}
	}
	return nil
}
