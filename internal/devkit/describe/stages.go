// Package describe presents stages and plugins, as they declare themselves, to people and editors.
package describe

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/mitchellh/go-wordwrap"
	"go.yaml.in/yaml/v3"

	"github.com/wasmsample/wasmsample/host/native"
	"github.com/wasmsample/wasmsample/host/wasm"
	"github.com/wasmsample/wasmsample/internal/bundled"
	"github.com/wasmsample/wasmsample/internal/params"
	"github.com/wasmsample/wasmsample/internal/sandbox/contract"
	"github.com/wasmsample/wasmsample/internal/suggest"
)

// A Stage is native, a bundled plugin, or both.
type Stage struct {
	Name    string          `json:"name"`
	Selects bool            `json:"selects"`
	Native  bool            `json:"native"`
	Bundled bool            `json:"bundled"`
	Params  json.RawMessage `json:"params"`

	schema *jsonschema.Schema
}

// Names lists the stages in alphabetical order.
func Names() []string {
	return slices.Compact(slices.Sorted(slices.Values(append(native.Names(), bundled.Names()...))))
}

// Stages looks up the named stages, or all if there are no names.
func Stages(ctx context.Context, names []string) (stages []Stage, err error) {
	if len(names) == 0 {
		names = Names()
	}
	for _, name := range names {
		s := Stage{Name: name, Native: slices.Contains(native.Names(), name), Bundled: slices.Contains(bundled.Names(), name)}
		if err := s.lookUp(ctx); err != nil {
			return nil, err
		}
		stages = append(stages, s)
	}
	return stages, nil
}

func (s *Stage) lookUp(ctx context.Context) error {
	if s.Native {
		description, err := native.Describe(s.Name)
		if err == nil {
			s.Selects, s.Params = description.Selects, description.Params
			s.schema, err = readSchema(s.Params)
		}
		return err
	}
	code, err := bundled.Module(s.Name)
	if err != nil {
		return errors.New(suggest.Unknown("stage", s.Name, Names()))
	}
	module, err := wasm.Compile(ctx, code, wasm.Options{})
	if err != nil {
		return err
	}
	defer module.Close()
	description := module.Describe()
	s.Selects, s.Params = *description.Selects, description.Params // the SDKs always say
	s.schema, err = readSchema(s.Params)
	if err == nil {
		s.schema.Description = description.Summary
	}
	return err
}

// readSchema also recovers the order of the parameters, which encoding/json forgets.
func readSchema(text []byte) (*jsonschema.Schema, error) {
	schema := new(jsonschema.Schema)
	if err := json.Unmarshal(text, schema); err != nil {
		return nil, err
	}
	var ordered struct{ Properties yaml.Node }
	if yaml.Unmarshal(text, &ordered) == nil { // YAML lacks some of JSON's escapes
		for pair := range slices.Chunk(ordered.Properties.Content, 2) {
			if schema.Properties[pair[0].Value] != nil {
				schema.PropertyOrder = append(schema.PropertyOrder, pair[0].Value)
			}
		}
	}
	if len(schema.PropertyOrder) != len(schema.Properties) {
		schema.PropertyOrder = slices.Sorted(maps.Keys(schema.Properties))
	}
	return schema, nil
}

func (s Stage) about(code func(string) string) string {
	text := s.schema.Description
	if one := params.Alternatives(s.schema); one != nil {
		for i := range one {
			one[i] = code(one[i])
		}
		text += " It needs at least one of " + strings.Join(one, ", ") + "."
	}
	if s.Bundled && s.Native {
		text += " It is also the bundled plugin " + code("wasm: "+s.Name) + "."
	} else if s.Bundled {
		text += " It is a bundled plugin: " + code("wasm: "+s.Name) + "."
	}
	return text
}

// A parameter is one line of a stage's table.
type parameter struct{ name, values, fallback, meaning string }

func (s Stage) parameters(code func(string) string) (list []parameter) {
	for _, name := range s.schema.PropertyOrder {
		property := cmp.Or(s.schema.Properties[name], new(jsonschema.Schema))
		p := parameter{code(name), cmp.Or(params.Describe(property), property.Type, "any value"), "none", property.Description}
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

func (s Stage) parametersText() (text string) {
	for _, p := range s.parameters(plain) {
		if p.fallback != "required" {
			p.fallback = "default " + p.fallback
		}
		text += indented(contract.Printable(fmt.Sprintf("%s (%s; %s)", p.name, p.values, p.fallback)), "    ")
		if p.meaning != "" {
			text += indented(contract.Printable(p.meaning), "        ")
		}
	}
	return text
}

// WriteText writes the stages for a terminal.
func WriteText(w io.Writer, stages []Stage) error {
	var entries []string
	for _, s := range stages {
		entries = append(entries, s.Name+"\n"+indented(s.about(plain), "  ")+s.parametersText())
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
