// Package native holds the built-in stages. They are built by the names and parameters that a
// manifest uses, which docs/stages.md lists.
//
// Each stage is one file, which registers a [Description]. Flags, request fields, the reference
// pages and the playground are all generated from those descriptions.
package native

import (
	"context"
	"reflect"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/params"
)

// A config builds a stage that has state or scratch space of its own.
//
// A stage's parameters are the fields of a struct, tagged as params.FromTags describes. That struct
// is either a config or a [formula].
type config interface {
	newStage(seed int64) host.Stage
}

// A preparer is a formula or a config with work to do once, before any stage is made from it.
type preparer interface {
	prepare(env host.Env) error
}

// A slowPreparer is a preparer whose work can be stopped.
type slowPreparer interface {
	prepareContext(ctx context.Context, env host.Env) error
}

// New builds one stage. The seed matters only to stages that draw.
func New(name string, given host.Params, env host.Env, seed int64) (host.Stage, error) {
	factory, err := Prepare(name, given, env)
	if err != nil {
		return nil, err
	}
	return factory(context.Background(), seed)
}

// Prepare validates a stage's parameters once, for building it in many sequences.
func Prepare(name string, given host.Params, env host.Env) (host.Factory, error) {
	return PrepareContext(context.Background(), name, given, env)
}

// PrepareContext is [Prepare], and stops slow work, such as compiling a grammar, when the context ends.
func PrepareContext(ctx context.Context, name string, given host.Params, env host.Env) (host.Factory, error) {
	definition, err := lookUp(name)
	if err != nil {
		return nil, err
	}
	values, err := definition.schema().Validate(given)
	if err != nil {
		return nil, err
	}
	parameters := reflect.New(definition.parameters).Interface()
	if err := params.Decode(values, parameters); err != nil {
		return nil, err
	}
	switch p := parameters.(type) {
	case preparer:
		err = p.prepare(env)
	case slowPreparer:
		err = p.prepareContext(ctx, env)
	}
	if err != nil {
		return nil, err
	}
	return func(_ context.Context, seed int64) (host.Stage, error) {
		if formula, ok := parameters.(formula); ok {
			return stateless{name: name, formula: formula}, nil
		}
		return parameters.(config).newStage(seed), nil
	}, nil
}
