package server

import (
	_ "embed"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/wasmsample/wasmsample/internal/preset"
)

//go:embed openapi.yaml
var openAPI []byte

type fieldSchema struct {
	Type        []string  `json:"type"`
	Description string    `json:"description"`
	Items       *struct{} `json:"items,omitempty"`
}

// describeRoutes returns openapi.yaml with the sampling fields added, which the stages declare.
func describeRoutes(*exchange) (any, error) {
	var document map[string]any
	if err := yaml.Unmarshal(openAPI, &document); err != nil {
		return nil, err
	}
	properties := document
	for _, key := range []string{"components", "schemas", "Generation", "properties"} {
		properties = properties[key].(map[string]any)
	}
	for _, field := range preset.RequestFields() {
		schema := fieldSchema{Type: field.Types, Description: field.Description}
		if slices.Contains(field.Types, "array") {
			schema.Items = new(struct{})
		}
		properties[field.Name] = schema
	}
	return document, nil
}
