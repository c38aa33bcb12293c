package native

import (
	"cmp"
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

// A Description says what a built-in stage is.
type Description struct {
	Name    string
	Summary string
	host.Traits
	// Order sorts the stages that flags or request fields add to a chain, the lowest first. It follows
	// the default chain of llama.cpp's tools.
	Order int
	// Settings are the request fields and flags that set its parameters.
	Settings []Setting
	// CacheBytes is the most memory that one prepared stage uses to cache its results.
	CacheBytes int64
	// scratchBytes is what one stage may keep for each token of the vocabulary.
	scratchBytes int64
	// Params is the JSON Schema of its parameters, with the summary as its description.
	Params json.RawMessage
	// ParamNames lists the parameters in the order that the stage declares them.
	ParamNames []string
}

// A Setting is a request field that sets one parameter of a stage. Its flag has the same name, with
// dashes. Several stages may share a field.
type Setting struct {
	Field string
	Param string
	// Flag is llama.cpp's name for the flag, if that differs from the field's name.
	Flag string
	// Off is set if the parameter switches the stage on. A setting without it only tunes a stage.
	Off *Off
	// Default, if not nil, replaces the parameter's own default in a stage that settings add.
	Default any
	// Bans is set if the parameter bans tokens, though the stage as a whole is no mask. Like a mask's
	// setting, it always adds a stage, so that it cannot lift a ban of the chain's.
	Bans bool
}

// Off is the value of a setting at which its stage changes nothing.
type Off struct {
	// Value is a float64 or a bool.
	Value any
	// OrLess is set if every lower number means the same.
	OrLess bool
}

func offAt(value float64) *Off { return &Off{Value: value} }
func offUnlessPositive() *Off  { return &Off{Value: 0.0, OrLess: true} }
func offIfFalse() *Off         { return &Off{Value: false} }

// IsOn reports whether a value of the setting asks for its stage.
func (s Setting) IsOn(value any) bool {
	if s.Off == nil {
		return false
	}
	number, isNumber := params.Number(value)
	off, isOffNumber := s.Off.Value.(float64)
	if !isNumber || !isOffNumber {
		return value != s.Off.Value
	}
	isOff := number == off || number < off && s.Off.OrLess
	return !isOff
}

// minKeepSetting is shared by the cuts to which llama.cpp applies its min_keep.
var minKeepSetting = Setting{Field: "min_keep", Param: "min_keep"}

type definition struct {
	Description
	parameters reflect.Type
	schema     func() *params.Schema
	schemaText func() (json.RawMessage, error)
}

var catalogue = map[string]definition{}

// register adds a stage whose parameters are the fields of P. A stage's file calls it from init.
func register[P any](description Description) {
	parameters := reflect.TypeFor[P]()
	schema := sync.OnceValue(func() *params.Schema { return params.FromTags(parameters, description.Summary) })
	catalogue[description.Name] = definition{
		Description: description,
		parameters:  parameters,
		schema:      schema,
		schemaText:  sync.OnceValues(func() (json.RawMessage, error) { return json.Marshal(schema().Tree()) }),
	}
}

func lookUp(name string) (definition, error) {
	definition, ok := catalogue[name]
	if !ok {
		return definition, errors.New(suggest.Unknown("stage", name, Names()))
	}
	return definition, nil
}

// Names lists the built-in stages in alphabetical order.
func Names() []string { return slices.Sorted(maps.Keys(catalogue)) }

// ScratchBytes is the most memory that one stage keeps for each token of the vocabulary.
func ScratchBytes(name string) int64 { return catalogue[name].scratchBytes }

// Describe looks up a built-in stage.
func Describe(name string) (Description, error) {
	definition, err := lookUp(name)
	if err != nil {
		return Description{}, err
	}
	schema, err := definition.schemaText()
	if err != nil {
		return Description{}, err
	}
	description := definition.Description
	description.Params = slices.Clone(schema)
	description.ParamNames = definition.schema().Names()
	return description, nil
}

// Catalogue describes every built-in stage, sorted by [Description.Order]. It leaves out Params and
// ParamNames, which take time to build. The caller must not change the settings.
func Catalogue() []Description {
	var all []Description
	for _, definition := range catalogue {
		all = append(all, definition.Description)
	}
	slices.SortFunc(all, func(a, b Description) int {
		return cmp.Or(cmp.Compare(a.Order, b.Order), cmp.Compare(a.Name, b.Name))
	})
	return all
}
