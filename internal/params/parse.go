package params

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// The host applies a plugin's schema outside the sandbox, where nothing meters the work. At worst
// each part of the schema is applied to each value, so the product of their sizes is limited.
const (
	maxSchemaSize = 2000
	maxWork       = maxSchemaSize * maxSchemaSize
)

// Parse reads a plugin's JSON Schema for its parameters. It refuses one that could take unbounded
// time or memory to apply.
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
	schema.open = root.AdditionalProperties != nil && keywords["additionalProperties"] != false
	schema.size = size
	return schema, nil
}

// checkTree refuses deep nesting, and references, through which a schema could make validation loop
// for ever.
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

// hasPattern reports whether a schema has a regular expression. Even a short one can take gigabytes.
func hasPattern(s *jsonschema.Schema) bool { return s.Pattern != "" || s.PatternProperties != nil }

// checkWork refuses parameters that are too large to check against a plugin's schema.
func (s *Schema) checkWork(values map[string]any) error {
	if s.size == 0 {
		return nil
	}
	size, limit := sizeOf(values), maxWork/s.size
	if size > limit {
		return fmt.Errorf("the parameters have %d values, over the limit of %d for a schema of this size", size, limit)
	}
	return nil
}

// sizeOf counts JSON values. A long text counts as several.
func sizeOf(value any) int {
	const bytesPerValue = 256
	size := 1
	switch value := value.(type) {
	case string:
		size += len(value) / bytesPerValue
	case []any:
		for _, item := range value {
			size += sizeOf(item)
		}
	case map[string]any:
		for key, item := range value {
			size += len(key)/bytesPerValue + sizeOf(item)
		}
	}
	return size
}
