package manifest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/host/native"
)

// Changes are what a request or a command line asks of a chain.
type Changes struct {
	// Required stages are added first, each unless the chain has a stage of its kind.
	Required []StageSpec
	// Overrides set parameters.
	Overrides []Override
	// Added stages are always added, as a grammar or a bias is.
	Added []StageSpec
}

// IsZero reports whether there are none.
func (c Changes) IsZero() bool { return len(c.Required)+len(c.Overrides)+len(c.Added) == 0 }

// Check validates the native stages that the changes would add to a chain that has none, as far as that
// needs no vocabulary.
func (c Changes) Check() error {
	for _, stage := range slices.Concat(c.Required, c.Added, stagesFor(c.Overrides)) {
		if stage.Native == "" {
			continue
		}
		_, err := native.Prepare(stage.Native, stage.Params, host.Env{})
		if err != nil && !errors.Is(err, host.ErrNoVocab) {
			return stageError("", stage, err)
		}
	}
	return nil
}

// An Override sets a parameter of the last stage of a kind: a native stage, or a plugin that has that
// name and declares that parameter.
//
// If there is no such stage, the native one is added, unless the value would leave it off. A stage
// that bans tokens is always added and never changed, so that no override lifts a ban. No override
// switches the stage that selects the token on or off.
type Override struct {
	Stage, Param string
	Value        any
	// Field names the request field or flag that asks for it, in errors and in [Recipe.Ignored].
	Field string
}

// Compose returns a recipe with some changes, and leaves this one as it is. Each is closed on its own.
// The two share every stage that has not changed, and no plugin of this one is compiled again. A
// stage that one of the recipes to reuse has is shared too, as by [Options.Reuse].
//
// An added stage that masks or biases tokens goes before the chain's own, after guidance. Any other
// goes just before the stage that selects, so that it leaves a grammar or a watermark all its candidates.
func (r *Recipe) Compose(ctx context.Context, changes Changes, reuse ...*Recipe) (*Recipe, error) {
	c := composition{stages: slices.Clone(r.stages), locked: r.locked}
	if err := c.apply(changes); err != nil {
		return nil, err
	}
	if !r.retain() {
		return nil, errors.New("the recipe is closed")
	}
	b := builder{options: r.options, recipe: newRecipe(r.path, r.options)}
	b.options.Reuse = append([]*Recipe{r}, reuse...)
	b.recipe.base = r
	b.recipe.seed = r.seed
	b.recipe.locked = r.locked
	b.recipe.ignored = c.ignored
	return b.finish(ctx, c.arrange())
}

// Ignored lists the overrides that [Recipe.Compose] left out of this recipe because of a lock.
func (r *Recipe) Ignored() []Override { return slices.Clone(r.ignored) }

// A composition is a chain that is being changed. A stage that has to be prepared has no factory.
type composition struct {
	stages  []prepared
	locked  bool
	ignored []Override
	// added are the new stages, which have no place yet.
	added []prepared
}

func (c *composition) apply(changes Changes) error {
	for _, stage := range changes.Required {
		if !slices.ContainsFunc(c.stages, func(p prepared) bool { return p.Kind == stage.reference() }) {
			if err := c.add(stage); err != nil {
				return err
			}
		}
	}
	// Bans come apart from the other overrides of their stage, which may have a place to go.
	var bans, unplaced []Override
	for _, override := range changes.Overrides {
		if isBan(override) {
			bans = append(bans, override)
			continue
		}
		if !c.override(override) {
			unplaced = append(unplaced, override)
		}
	}
	for _, stage := range slices.Concat(changes.Added, stagesFor(bans), stagesFor(unplaced)) {
		if err := c.add(stage); err != nil {
			return err
		}
	}
	return nil
}

// describe returns what the native stage of an override declares. Of any other, it is the zero value.
func describe(o Override) (stage native.Description, setting native.Setting, isSetting bool) {
	stage, _ = native.Describe(o.Stage)
	i := slices.IndexFunc(stage.Settings, func(s native.Setting) bool { return s.Param == o.Param })
	if i < 0 {
		return stage, setting, false
	}
	return stage, stage.Settings[i], true
}

func isBan(o Override) bool {
	stage, setting, _ := describe(o)
	return stage.Masks || setting.Bans
}

// override reports whether it has dealt with o. If not, o needs a stage of its own.
func (c *composition) override(o Override) bool {
	target := c.lastWith(o.Stage, o.Param)
	description, setting, _ := describe(o)
	switchesOff := setting.Off != nil && !setting.IsOn(o.Value)
	isRequired := slices.ContainsFunc(c.added, func(p prepared) bool { return p.Kind == o.Stage })
	switch {
	case c.locked && !isRequired, target != nil && target.Locked.Has(o.Param):
		c.ignored = append(c.ignored, o)
	case target == nil:
		return false
	case switchesOff && description.Selects:
	case switchesOff:
		target.set(o.Param, setting.Off.Value, o.Field)
	default:
		target.set(o.Param, o.Value, o.Field)
	}
	return true
}

// lastWith finds the last stage of a kind that has a parameter, or nil.
func (c *composition) lastWith(kind, param string) *prepared {
	for _, stages := range [][]prepared{c.stages, c.added} {
		for i := len(stages) - 1; i >= 0; i-- {
			stage := &stages[i]
			isBuiltIn := stage.Native != "" && !stage.isCallers
			if stage.Kind == kind && (isBuiltIn || slices.Contains(stage.paramNames(), param)) {
				return stage
			}
		}
	}
	return nil
}

// set leaves alone the maps that the stage shares with its recipe.
func (p *prepared) set(param string, value any, field string) {
	if number, isNumber := value.(float64); isNumber && p.Params[param] == number {
		return
	}
	p.Params = with(p.Params, param, value)
	p.ParamFields = with(p.ParamFields, param, field)
	p.Field = field
	p.factory = nil
}

func with[M ~map[string]V, V any](original M, key string, value V) M {
	changed := M{}
	maps.Copy(changed, original)
	changed[key] = value
	return changed
}

// stagesFor gathers overrides into one native stage of each kind that any of them switches on.
func stagesFor(overrides []Override) (stages []StageSpec) {
	byKind := map[string]*StageSpec{}
	var kindsOn []string
	for _, o := range overrides {
		description, setting, isSetting := describe(o)
		if byKind[o.Stage] == nil {
			byKind[o.Stage] = neutralStage(o.Stage, description.Settings)
		}
		stage := byKind[o.Stage]
		isOn := !isSetting || setting.IsOn(o.Value)
		if isOn || setting.Off == nil {
			stage.Params[o.Param] = o.Value
			stage.ParamFields[o.Param] = o.Field
		}
		if isOn && !slices.Contains(kindsOn, o.Stage) {
			stage.Field = o.Field
			kindsOn = append(kindsOn, o.Stage)
		}
	}
	for _, kind := range kindsOn {
		stages = append(stages, *byKind[kind])
	}
	return stages
}

// neutralStage returns one that changes nothing until a setting is put in it.
func neutralStage(name string, settings []native.Setting) *StageSpec {
	stage := &StageSpec{Native: name, Params: host.Params{}, ParamFields: map[string]string{}}
	for _, setting := range settings {
		switch {
		case setting.Default != nil:
			stage.Params[setting.Param] = setting.Default
		case setting.Off != nil:
			stage.Params[setting.Param] = setting.Off.Value
		}
	}
	return stage
}

func (c *composition) add(spec StageSpec) error {
	if _, err := spec.check(); err != nil {
		return &Error{Field: spec.Field, Err: err}
	}
	description, _ := native.Describe(spec.reference()) // a bundled twin has the same traits, and other plugins none
	if description.Selects && selectorIndex(c.stages) < len(c.stages) {
		err := fmt.Errorf("cannot add the stage %s to a chain that selects the token itself", spec.reference())
		return &Error{Field: spec.Field, Err: err}
	}
	resolved := Resolved{StageSpec: spec, Kind: spec.reference(), Traits: description.Traits}
	c.added = append(c.added, prepared{Resolved: resolved})
	return nil
}

// arrange returns the whole chain, with each added stage in its place.
func (c *composition) arrange() []prepared {
	order := func(p prepared) int {
		description, _ := native.Describe(p.Kind)
		return description.Order
	}
	slices.SortStableFunc(c.added, func(a, b prepared) int { return cmp.Compare(order(a), order(b)) })
	var guiding, early, late []prepared
	for _, stage := range c.added {
		switch {
		case stage.NeedsNegative:
			guiding = append(guiding, stage)
		case stage.RunsBeforeCuts():
			early = append(early, stage)
		default:
			late = append(late, stage)
		}
	}
	start := 0
	for start < len(c.stages) && c.stages[start].NeedsNegative {
		start++
	}
	selector := max(start, selectorIndex(c.stages))
	return slices.Concat(guiding, c.stages[:start], early, c.stages[start:selector], late, c.stages[selector:])
}
