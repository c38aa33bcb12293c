//go:build !wasip1

package sdk

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// A Setup is the surroundings of a sampler in a test. The zero value is fine.
type Setup struct {
	// Params are as in a manifest. The harness fills in defaults, and checks names, types, min and max.
	Params map[string]any
	// Seed makes draws repeat. They are not those that the runtime makes from that seed.
	Seed uint64
	// Pieces are the text of each token. Of them, "</s>" ends generation. With none there is no model.
	Pieces []string
}

// A Harness runs a sampler as ordinary Go, on a plain stand-in for the host.
type Harness struct {
	// Logged holds the lines that the sampler has logged, and Gauges the last value of each gauge.
	Logged []string
	Gauges map[string]float64

	sampler Sampler
	pieces  []string
	params  map[string]any
	random  *rand.PCG

	row              *plainRow // only during Apply
	mayDraw          bool
	mayRewind, taken int
}

// An Outcome is what a sampler left of a row of logits.
type Outcome struct {
	// Records are the unbanned candidates, in their order.
	Records []Record
	// Selected is the chosen token, or -1.
	Selected int32
}

// IDs lists the tokens of the records.
func (o Outcome) IDs() (ids []int32) {
	for _, r := range o.Records {
		ids = append(ids, r.ID)
	}
	return ids
}

// The SDK's functions find their host here, so harnesses take turns.
var (
	turn    sync.Mutex
	current *Harness
)

// A fault is a breach of the ABI. It travels as a panic, as it would end a plugin's call.
type fault struct{ error }

func refuse(format string, args ...any) { panic(fault{fmt.Errorf(format, args...)}) }

func (h *Harness) run(call func() error) (err error) {
	turn.Lock()
	defer turn.Unlock()
	defer func() {
		current, h.row, h.mayDraw, h.mayRewind = nil, nil, false, 0
		switch r := recover().(type) {
		case nil:
		case fault:
			err = r.error
		default:
			panic(r)
		}
	}()
	current = h
	return call()
}

// NewHarness sets the parameters of sampler, a pointer to a struct, and starts a sequence.
func NewHarness(sampler Sampler, setup Setup) (h *Harness, err error) {
	if err := checkMethods(sampler); err != nil {
		return nil, err
	}
	h = &Harness{Gauges: map[string]float64{}, sampler: sampler, pieces: setup.Pieces, random: rand.NewPCG(setup.Seed, 0)}
	if h.params, err = validate(sampler, setup.Params); err != nil {
		return nil, err
	}
	return h, h.run(func() error {
		err := start(sampler)
		if stateful, ok := sampler.(Stateful); ok && err == nil {
			stateful.Reset()
		}
		return err
	})
}

// validate returns the parameters with their defaults, in JSON's types.
func validate(sampler Sampler, given map[string]any) (map[string]any, error) {
	var description struct {
		Params struct {
			Properties map[string]struct {
				Type             string
				Default          any
				Minimum, Maximum *float64
			}
		}
	}
	if err := json.Unmarshal(describe(sampler), &description); err != nil {
		return nil, fmt.Errorf("the value of a default, min, max or schema tag is not JSON: %w", err)
	}
	declared, values := description.Params.Properties, map[string]any{}
	text, err := json.Marshal(given)
	if err == nil && given != nil {
		err = json.Unmarshal(text, &values)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if _, ok := declared[name]; !ok {
			err = errors.Join(err, fmt.Errorf("unknown parameter %q", name))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		schema := declared[name]
		if values[name] == nil {
			values[name] = schema.Default
		}
		kinds := map[string]reflect.Kind{"boolean": reflect.Bool, "integer": reflect.Float64, "number": reflect.Float64, "string": reflect.String, "array": reflect.Slice}
		switch x, _ := values[name].(float64); {
		case values[name] == nil:
			err = errors.Join(err, fmt.Errorf("parameter %q is required", name))
		case reflect.TypeOf(values[name]).Kind() != kinds[schema.Type] || schema.Type == "integer" && x != math.Trunc(x):
			err = errors.Join(err, fmt.Errorf("parameter %q must be of type %s", name, schema.Type))
		case schema.Minimum != nil && x < *schema.Minimum || schema.Maximum != nil && x > *schema.Maximum:
			err = errors.Join(err, fmt.Errorf("parameter %q is out of range", name))
		}
		items, _ := values[name].([]any)
		for i, item := range items {
			values[fmt.Sprint(name, ".", i)] = item
		}
	}
	return values, err
}

// Apply runs the sampler on a row of logits, whose indices are the tokens. Its answer is checked
// as the runtime would check it.
func (h *Harness) Apply(logits ...float32) (outcome Outcome, err error) {
	err = h.run(func() error {
		h.row, h.mayDraw = newPlainRow(logits), true
		if err := h.sampler.Apply(&Candidates{array: &h.row.shared}); err != nil {
			return err
		}
		h.row.takeBack()
		outcome = Outcome{h.row.unbanned(), h.row.selected}
		return nil
	})
	return outcome, err
}

// Prime tells the sampler of the tokens of a prompt.
func (h *Harness) Prime(prompt ...int32) error {
	for _, token := range prompt {
		if err := h.accept(token, true); err != nil {
			return err
		}
	}
	return nil
}

// Accept tells the sampler of a generated token, and returns how many tokens it asks to take back.
// The harness takes none back.
func (h *Harness) Accept(token int32) (takeBack int, err error) {
	h.taken = 0
	err = h.accept(token, false)
	return h.taken, err
}

func (h *Harness) accept(token int32, fromPrompt bool) error {
	accepter, ok := h.sampler.(Accepter)
	if !ok {
		return nil
	}
	return h.run(func() error {
		if h.mayDraw = true; !fromPrompt {
			h.mayRewind = infoOf(h.sampler).Rewind
		}
		return accepter.Accept(token, fromPrompt)
	})
}

// split takes the longest piece that fits at each step.
func (h *Harness) split(text string) (tokens []int32) {
	for text != "" {
		best := -1
		for id, piece := range h.pieces {
			if piece != "" && strings.HasPrefix(text, piece) && (best < 0 || len(piece) > len(h.pieces[best])) {
				best = id
			}
		}
		if best < 0 {
			refuse("no piece starts %q", text)
		}
		tokens, text = append(tokens, int32(best)), text[len(h.pieces[best]):]
	}
	return tokens
}
