package manifest

import (
	"context"
	"errors"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/host/native"
	"github.com/wasmsample/wasmsample/internal/grammar"
	"github.com/wasmsample/wasmsample/internal/params"
)

// prepareGrammar gives the stage its source as text: a file's, since a stage opens none, or a
// schema's, since a map would lose the order of its properties. That text is left in the
// parameters, so that a watcher sees it change.
func (b *builder) prepareGrammar(ctx context.Context, spec stageSpec) (host.Factory, error) {
	file, _ := spec.params["file"].(string)
	kind := string(grammar.KindOf(file))
	_, isMap := spec.params[string(grammar.Schema)].(map[string]any)
	switch {
	case file != "" && spec.params[kind] == nil:
		text, err := b.read(ctx, file, grammar.MaxBytes)
		if err != nil {
			return nil, params.Errorf([]string{"file"}, "cannot be read: %.200q: %w", file, err)
		}
		delete(spec.params, "file")
		spec.params[kind] = string(text)
	case isMap:
		entries, err := b.Entries(spec.nodes["params"], "params", 0)
		for _, e := range entries {
			if e.Key.Value == string(grammar.Schema) {
				spec.params[e.Key.Value], err = b.JSON(e.Value)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	factory, err := native.Prepare(spec.name, spec.params, b.recipe.env)
	switch bad, ok := errors.AsType[*grammar.Error](err); {
	case ok && file != "":
		err = grammar.In(file, bad)
	case ok && isMap: // its place is in a text that nobody wrote
		err = params.Errorf([]string{string(grammar.Schema)}, "cannot be used: %w", bad.Err)
	}
	return factory, err
}
