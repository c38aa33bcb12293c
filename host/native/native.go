// Package native holds the built-in stages. They are built by the names and parameters that a
// manifest uses, which docs/stages.md lists.
package native

import (
	"context"
	"encoding/json"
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
	prepare(env host.Env) error
}

// selecting is embedded by the config of a stage that chooses the token.
type selecting struct{}

func (selecting) selects() {}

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
	"adaptive_p":      define[adaptivePConfig](),
	"dist":            define[distConfig](),
	"dry":             define[dryConfig](),
	"epsilon_cutoff":  define[epsilonCutoff](),
	"eta_cutoff":      define[etaCutoff](),
	"grammar":         define[grammarConfig](),
	"greedy":          define[greedy](),
	"guidance":        define[guidanceConfig](),
	"infill":          define[infillConfig](),
	"logit_bias":      define[logitBias](),
	"min_p":           define[minP](),
	"min_tokens":      define[minTokensConfig](),
	"mirostat":        define[mirostatConfig](),
	"no_repeat_ngram": define[noRepeatNgramConfig](),
	"penalties":       define[penaltiesConfig](),
	"quadratic":       define[quadraticConfig](),
	"softmax":         define[softmax](),
	"tail_free":       define[tailFree](),
	"temperature":     define[temperature](),
	"top_a":           define[topA](),
	"top_k":           define[topK](),
	"top_n_sigma":     define[topNSigma](),
	"top_p":           define[topP](),
	"typical":         define[typicalConfig](),
	"xtc":             define[xtcConfig](),
}

// Names lists the built-in stages in alphabetical order.
func Names() []string { return slices.Sorted(maps.Keys(catalogue)) }

// A Description says what a built-in stage is.
type Description struct {
	// Selects is set if the stage chooses the token.
	Selects bool
	// Params is the JSON Schema of its parameters. Its description is that of the stage.
	Params json.RawMessage
}

// Describe looks up a built-in stage.
func Describe(name string) (Description, error) {
	definition, err := lookUp(name)
	if err != nil {
		return Description{}, err
	}
	schema, err := json.Marshal(definition.schema().Tree())
	return Description{definition.config.Implements(reflect.TypeFor[interface{ selects() }]()), schema}, err
}

func lookUp(name string) (definition, error) {
	definition, ok := catalogue[name]
	if !ok {
		return definition, errors.New(suggest.Unknown("stage", name, Names()))
	}
	return definition, nil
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
	definition, err := lookUp(name)
	if err != nil {
		return nil, err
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
		if err := preparer.prepare(env); err != nil {
			return nil, err
		}
	}
	return func(_ context.Context, seed int64) (host.Stage, error) { return config.newStage(seed), nil }, nil
}
