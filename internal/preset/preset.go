// Package preset turns other programs' sampler settings into a manifest. docs/presets.md gives
// the rules for each.
//
// A file is read into settings under common names. A builder offers a stage for each sampler that
// they switch on, and the source program takes those that it has, in its order. Whatever is left
// over becomes a warning, so that no setting is lost in silence.
package preset

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/suggest"
)

// ErrNotAPreset means that a file is a manifest, or has no setting that any source knows.
var ErrNotAPreset = errors.New("not a preset")

// A Preset is a chain of native stages.
type Preset struct {
	// Notes say how it was read, and Warnings what was not carried over. Each is one line.
	Notes, Warnings []string
	// Title says what it was taken for.
	Title string

	seed   int64
	stages []stage
}

type stage struct {
	name   string
	params []param
}

// A param remembers the setting that it came from, for errors to name.
type param struct {
	name, key string
	value     any
}

// A source is a program that applies samplers.
type source struct {
	name, title string
	defaults    map[string]float64
	arrange     func(b *builder)
}

var sources = []*source{&huggingFace, &webUI, &koboldCpp, &ollama, &llamaCpp}

// Sources names the programs as which a preset can be read.
func Sources() (names []string) {
	for _, s := range sources {
		names = append(names, s.name)
	}
	return names
}

// CheckSource returns an error if name is not one of [Sources].
func CheckSource(name string) error {
	if findSource(name) == nil {
		return errors.New(suggest.Unknown("program", name, Sources()))
	}
	return nil
}

func findSource(name string) *source {
	if i := slices.IndexFunc(sources, func(s *source) bool { return strings.EqualFold(s.name, name) }); i >= 0 {
		return sources[i]
	}
	return nil
}

// Manifest writes the preset as YAML.
func (p *Preset) Manifest() []byte {
	text := fmt.Appendf(nil, "# From %s.\nversion: 1\n", p.Title)
	if p.seed != host.RandomSeed {
		text = fmt.Appendf(text, "seed: %d\n", p.seed)
	}
	text = append(text, "stages:\n"...)
	for _, s := range p.stages {
		text = fmt.Appendf(text, "  - native: %s\n", s.name)
		if len(s.params) > 0 {
			text = fmt.Appendf(text, "    params: %s\n", flow(s.params))
		}
	}
	return text
}

// flow writes parameters on one line. Texts are quoted, so that none can end that line.
func flow(params []param) []byte {
	object := &yaml.Node{Kind: yaml.MappingNode, Style: yaml.FlowStyle}
	for _, p := range params {
		object.Content = append(object.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: p.name}, node(p.value))
	}
	text, _ := yaml.Marshal(object) // node makes nothing that can fail
	return bytes.TrimSpace(text)
}

func node(value any) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode}
	switch value := value.(type) {
	case string:
		n.Value, n.Style = strings.ToValidUTF8(value, "\uFFFD"), yaml.DoubleQuotedStyle
	case []any:
		n.Kind = yaml.SequenceNode
		for _, item := range value {
			n.Content = append(n.Content, node(item))
		}
	case map[string]any:
		n.Kind = yaml.MappingNode
		for _, key := range slices.Sorted(maps.Keys(value)) {
			n.Content = append(n.Content, node(key), node(value[key]))
		}
	case float64:
		n.Value = strconv.FormatFloat(value, 'f', -1, 64)
	default:
		n.Value = fmt.Sprint(value)
	}
	return n
}
