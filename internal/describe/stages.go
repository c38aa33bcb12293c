// Package describe presents the built-in stages, as they declare themselves, to people and editors.
package describe

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/mitchellh/go-wordwrap"
	"go.yaml.in/yaml/v3"

	"github.com/wasmsample/wasmsample/host/native"
	"github.com/wasmsample/wasmsample/internal/bundled"
	"github.com/wasmsample/wasmsample/internal/params"
)

// A Stage is a built-in stage.
type Stage struct {
	Name    string          `json:"name"`
	Selects bool            `json:"selects"`
	Bundled bool            `json:"bundled"` // it is also a plugin
	Params  json.RawMessage `json:"params"`

	schema *jsonschema.Schema
}

// Stages looks up the named stages, or all if there are no names.
func Stages(names []string) (stages []Stage, err error) {
	if len(names) == 0 {
		names = native.Names()
	}
	for _, name := range names {
		description, err := native.Describe(name)
		if err != nil {
			return nil, err
		}
		s := Stage{name, description.Selects, slices.Contains(bundled.Names(), name), description.Params, new(jsonschema.Schema)}
		if err := s.readSchema(); err != nil {
			return nil, err
		}
		stages = append(stages, s)
	}
	return stages, nil
}

// readSchema also recovers the order of the parameters, which encoding/json forgets.
func (s Stage) readSchema() error {
	var ordered struct{ Properties yaml.Node }
	if err := errors.Join(json.Unmarshal(s.Params, s.schema), yaml.Unmarshal(s.Params, &ordered)); err != nil {
		return err
	}
	for pair := range slices.Chunk(ordered.Properties.Content, 2) {
		s.schema.PropertyOrder = append(s.schema.PropertyOrder, pair[0].Value)
	}
	return nil
}

func (s Stage) about(code func(string) string) string {
	text := s.schema.Description
	if one := params.Alternatives(s.schema); one != nil {
		for i := range one {
			one[i] = code(one[i])
		}
		text += " It needs at least one of " + strings.Join(one, ", ") + "."
	}
	if s.Bundled {
		text += " It is also the bundled plugin " + code("wasm: "+s.Name) + "."
	}
	return text
}

// A parameter is one line of a stage's table.
type parameter struct{ name, values, fallback, meaning string }

func (s Stage) parameters(code func(string) string) (list []parameter) {
	for _, name := range s.schema.PropertyOrder {
		property := s.schema.Properties[name]
		p := parameter{code(name), params.Describe(property), "none", property.Description}
		if slices.Contains(s.schema.Required, name) {
			p.fallback = "required"
		} else if len(property.Default) > 0 {
			p.fallback = code(strings.NewReplacer(`\u003c`, "<", `\u003e`, ">").Replace(string(property.Default)))
		}
		list = append(list, p)
	}
	return list
}

const width = 100

func plain(text string) string      { return text }
func backticked(text string) string { return "`" + text + "`" }

func indented(text, indent string) string {
	return indent + strings.ReplaceAll(wordwrap.WrapString(text, uint(width-len(indent))), "\n", "\n"+indent) + "\n"
}

// WriteText writes the stages for a terminal.
func WriteText(w io.Writer, stages []Stage) error {
	var entries []string
	for _, s := range stages {
		entry := s.Name + "\n" + indented(s.about(plain), "  ")
		for _, p := range s.parameters(plain) {
			if p.fallback != "required" {
				p.fallback = "default " + p.fallback
			}
			entry += indented(fmt.Sprintf("%s (%s; %s)", p.name, p.values, p.fallback), "    ") + indented(p.meaning, "        ")
		}
		entries = append(entries, entry)
	}
	_, err := io.WriteString(w, strings.Join(entries, "\n"))
	return err
}

// Markdown returns a section for each stage.
func Markdown(stages []Stage) string {
	var text strings.Builder
	for _, s := range stages {
		fmt.Fprintf(&text, "\n## %s\n\n%s", s.Name, indented(s.about(backticked), ""))
		for i, p := range s.parameters(backticked) {
			if i == 0 {
				text.WriteString("\n| parameter | values | default | meaning |\n|---|---|---|---|\n")
			}
			fmt.Fprintf(&text, "| %s | %s | %s | %s |\n", p.name, p.values, p.fallback, p.meaning)
		}
	}
	return text.String()
}
