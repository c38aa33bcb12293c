package preset

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/wasmsample/wasmsample/host/native"
	"github.com/wasmsample/wasmsample/manifest"
)

// Manifest writes the preset as YAML, for a person to edit.
func (p *Preset) Manifest() []byte {
	text := fmt.Appendf(nil, "# From %s.\nversion: 1\n", p.Title)
	if p.Spec.Seed != nil {
		text = fmt.Appendf(text, "seed: %d\n", *p.Spec.Seed)
	}
	text = append(text, "stages:\n"...)
	for _, stage := range p.Spec.Stages {
		text = fmt.Appendf(text, "  - native: %s\n", stage.Native)
		if len(stage.Params) > 0 {
			text = fmt.Appendf(text, "    params: %s\n", paramsLine(stage))
		}
	}
	return text
}

// paramsLine writes parameters in the order that their stage declares them. Texts are quoted, so that
// none can end the line.
func paramsLine(stage manifest.StageSpec) []byte {
	object := &yaml.Node{Kind: yaml.MappingNode, Style: yaml.FlowStyle}
	description, _ := native.Describe(stage.Native) // the preset has been validated
	for _, name := range description.ParamNames {
		if value, ok := stage.Params[name]; ok {
			object.Content = append(object.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: name}, nodeOf(value))
		}
	}
	text, _ := yaml.Marshal(object) // cannot fail on the nodes that nodeOf makes
	return bytes.TrimSpace(text)
}

func nodeOf(value any) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode}
	switch value := value.(type) {
	case string:
		node.Value = strings.ToValidUTF8(value, "\uFFFD")
		node.Style = yaml.DoubleQuotedStyle
	case []any:
		node.Kind = yaml.SequenceNode
		for _, item := range value {
			node.Content = append(node.Content, nodeOf(item))
		}
	case map[string]any:
		node.Kind = yaml.MappingNode
		for _, key := range slices.Sorted(maps.Keys(value)) {
			node.Content = append(node.Content, nodeOf(key), nodeOf(value[key]))
		}
	case float64:
		node.Value = strconv.FormatFloat(value, 'f', -1, 64)
	default:
		node.Value = fmt.Sprint(value)
	}
	return node
}
