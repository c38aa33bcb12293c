package manifest

import (
	"context"
	"errors"
	"maps"

	"go.yaml.in/yaml/v3"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/grammar"
	"github.com/wasmsample/wasmsample/internal/params"
)

// The grammar stage is the only one whose parameter is a document. A manifest can keep that document in
// a file, or write it as YAML. The code here turns either into the text that the stage takes.
const (
	grammarStage = "grammar"
	schemaParam  = string(grammar.Schema)
)

// A schemaText is a JSON Schema that a manifest wrote as a map. A Go map would lose the order of its
// properties, which is the order in which a model must write them.
type schemaText string

// keepSchemaOrder replaces a schema that was written as a map with a schemaText.
func (p parser) keepSchemaOrder(node *yaml.Node, given host.Params) error {
	if _, isMap := given[schemaParam].(map[string]any); !isMap {
		return nil
	}
	entries, err := p.Entries(node, "params", 0)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.Key.Value == schemaParam {
			text, err := p.JSON(entry.Value)
			given[schemaParam] = schemaText(text)
			return err
		}
	}
	return nil
}

// prepareGrammar reads the stage's file, since a stage cannot open files. The text replaces the path in
// the parameters, so that a watcher sees it change and a stored revision keeps it.
func (b *builder) prepareGrammar(ctx context.Context, spec StageSpec) (prepared, error) {
	file, _ := spec.Params["file"].(string)
	kind := string(grammar.KindOf(file))
	_, wasMap := spec.Params[schemaParam].(schemaText)
	if file != "" && spec.Params[kind] == nil {
		text, err := b.read(ctx, file, grammar.MaxBytes)
		if err != nil {
			return prepared{}, params.Errorf([]string{"file"}, "cannot be read: %.200q: %w", file, err)
		}
		spec.Params = maps.Clone(spec.Params)
		delete(spec.Params, "file")
		spec.Params[kind] = string(text)
	}
	stage, err := b.prepareBuiltIn(ctx, spec)
	bad, ok := errors.AsType[*grammar.Error](err)
	switch {
	case ok && file != "":
		err = grammar.In(file, bad)
	case ok && wasMap: // the error's line and column are in generated JSON, so they would mislead
		err = params.Errorf([]string{schemaParam}, "cannot be used: %w", bad.Err)
	}
	return stage, err
}
