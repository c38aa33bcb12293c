package describe

import (
	"context"
	_ "embed"
	"encoding/json"
	"io"

	"go.yaml.in/yaml/v3"

	"github.com/wasmsample/wasmsample/host/native"
	"github.com/wasmsample/wasmsample/internal/bundled"
)

//go:embed manifest.schema.yaml
var outline []byte

type object = map[string]any

// WriteManifestSchema writes the JSON Schema by which an editor checks and completes a manifest.
func WriteManifestSchema(ctx context.Context, w io.Writer) error {
	stages, err := Stages(ctx, nil)
	if err != nil {
		return err
	}
	var schema object
	if err := yaml.Unmarshal(outline, &schema); err != nil {
		return err
	}
	item := descend(schema, "properties", "stages", "items")
	descend(item, "properties", "native")["enum"] = native.Names()
	descend(item, "properties", "wasm")["examples"] = bundled.Names()
	var rules []object
	for _, s := range stages {
		rule, err := s.rule()
		if err != nil {
			return err
		}
		rules = append(rules, rule)
	}
	item["allOf"] = rules
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(schema)
}

// rule returns the if-then schema that applies a stage's own schema wherever a manifest names the stage.
func (s Stage) rule() (object, error) {
	var params object
	if err := json.Unmarshal(s.Params, &params); err != nil {
		return nil, err
	}
	params["additionalProperties"] = false
	params["type"] = []string{"object", "null"}
	then := object{"properties": object{"params": params}}
	if s.schema.Required != nil || s.schema.AnyOf != nil {
		then["required"] = []string{"params"}
		params["type"] = "object"
	}
	isNamedBy := func(key string) object {
		return object{"required": []string{key}, "properties": object{key: object{"const": s.Name}}}
	}
	var condition object
	switch {
	case s.Native && s.Bundled:
		condition = object{"anyOf": []object{isNamedBy("native"), isNamedBy("wasm")}}
	case s.Native:
		condition = isNamedBy("native")
	default:
		condition = isNamedBy("wasm")
	}
	return object{"if": condition, "then": then}, nil
}

func descend(o object, keys ...string) object {
	for _, key := range keys {
		o = o[key].(object)
	}
	return o
}
