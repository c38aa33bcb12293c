// Package native holds the built-in stages. They are built by the names and parameters that a
// manifest uses, which docs/stages.md lists.
package native

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"sync"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/params"
	"github.com/wasmsample/wasmsample/internal/suggest"
)

// A config holds a stage's parameters, in fields tagged as params.FromTags describes.
type config interface {
	newStage(seed int64) host.Stage
}

// A preparer is a config with work to do once, before any stage is made from it.
type preparer interface {
	prepare(given host.Params, env host.Env) error
}

type definition struct {
	config reflect.Type
	schema func() *params.Schema
}

func define[C any, _ interface {
	*C
	config
}]() definition {
	t := reflect.TypeFor[C]()
	return definition{t, sync.OnceValue(func() *params.Schema { return params.FromTags(t) })}
}

var catalogue = map[string]definition{
	"dist":        define[distConfig](),
	"greedy":      define[greedy](),
	"logit_bias":  define[logitBias](),
	"min_p":       define[minP](),
	"mirostat":    define[mirostatConfig](),
	"penalties":   define[penaltiesConfig](),
	"softmax":     define[softmax](),
	"temperature": define[temperature](),
	"top_k":       define[topK](),
	"top_p":       define[topP](),
	"xtc":         define[xtcConfig](),
}

// Names lists the built-in stages in alphabetical order.
func Names() []string { return slices.Sorted(maps.Keys(catalogue)) }

// Selects reports whether a built-in stage chooses the token.
func Selects(name string) bool { return name == "dist" || name == "greedy" || name == "mirostat" }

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
	definition, ok := catalogue[name]
	if !ok {
		return nil, errors.New(suggest.Unknown("stage", name, Names()))
	}
	values, err := definition.schema().Validate(given)
	if err != nil {
		return nil, err
	}
	config := reflect.New(definition.config).Interface().(config)
	if err := params.Decode(values, config); err != nil {
		return nil, err
	}
	if preparer, ok := config.(preparer); ok {
		if err := preparer.prepare(given, env); err != nil {
			return nil, err
		}
	}
	return func(_ context.Context, seed int64) (host.Stage, error) { return config.newStage(seed), nil }, nil
}
