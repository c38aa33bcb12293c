package preset

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/host/native"
	"github.com/wasmsample/wasmsample/internal/seed"
	"github.com/wasmsample/wasmsample/internal/suggest"
	"github.com/wasmsample/wasmsample/manifest"
)

// maxOrder bounds a list of samplers, so that its manifest is within the limit on stages.
const maxOrder = 64

// A builder arranges the stages that some settings switch on, as one program would.
type builder struct {
	*settings
	*Preset
	source *source
	stages []manifest.StageSpec
	// offered holds each stage that is switched on, by the key that switches it on.
	offered map[string]manifest.StageSpec
	// taken has the keys of the offered stages that are in the chain.
	taken map[string]bool
	// afterSelection is empty until a stage selects. Then it is the reason that no more stages are taken.
	afterSelection string
	// unused says, by key, when the source does not apply a sampler that it has, as in "with mirostat".
	unused map[string]string
	// fromSillyTavern is set if the source is a back end to which SillyTavern sent the settings.
	fromSillyTavern bool
}

func newBuilder(s *settings, from *source) *builder {
	s.defaults = from.defaults
	return &builder{
		settings: s,
		Preset:   &Preset{Title: from.title + " settings"},
		source:   from,
		offered:  map[string]manifest.StageSpec{},
		taken:    map[string]bool{},
		unused:   map[string]string{},
	}
}

// build arranges a file's settings, and validates the stages, so that an error names the file's line.
func (b *builder) build() (*Preset, error) {
	p, err := b.arrange()
	if err != nil {
		return nil, err
	}
	stages := manifest.Changes{Added: p.Spec.Stages}
	if err := stages.Check(); err != nil {
		return nil, err
	}
	return p, nil
}

// arrange returns the chain that the source program would run.
func (b *builder) arrange() (*Preset, error) {
	b.source.arrange(b)
	if b.afterSelection == "" {
		b.stages = append(b.stages, b.stage("dist"))
	}
	if text, _ := b.get("grammar").(string); strings.TrimSpace(text) != "" {
		grammar := b.stage("grammar", param{name: "gbnf", key: "grammar", value: text})
		b.stages = slices.Insert(b.stages, 0, grammar)
	}
	b.Spec = &manifest.Spec{Path: b.Title, Seed: b.readSeed(), Stages: b.stages}
	b.warnOfTheRest()
	if b.err != nil {
		return nil, b.err
	}
	b.Warnings = b.warnings
	return b.Preset, nil
}

// A param is a parameter of a stage, with the key of the setting that it came from.
type param struct {
	name, key string
	value     any
}

// stage returns a native stage. An error in it that names no parameter is reported at the setting of its
// first parameter.
func (b *builder) stage(name string, params ...param) manifest.StageSpec {
	stage := manifest.StageSpec{Native: name, Params: host.Params{}, ParamFields: map[string]string{}}
	for _, p := range params {
		b.setParam(stage, p)
		stage.Field = cmp.Or(stage.Field, b.place(p.key))
	}
	return stage
}

func (b *builder) setParam(stage manifest.StageSpec, p param) {
	stage.Params[p.name] = p.value
	stage.ParamFields[p.name] = b.place(p.key)
}

// adjust sets a parameter of the stage that is offered at key, if there is one.
func (b *builder) adjust(key string, p param) {
	if stage, isOffered := b.offered[key]; isOffered {
		b.setParam(stage, p)
	}
}

// take appends the stage that is offered at each key, and stops after the first that selects.
func (b *builder) take(keys ...string) {
	for _, key := range keys {
		next, isOffered := b.offered[key]
		if !isOffered || b.afterSelection != "" {
			b.unused[key] = cmp.Or(b.afterSelection, b.unused[key])
			continue
		}
		b.taken[key] = true
		isJoined := b.joinPenalty(key, next)
		if !isJoined {
			b.stages = append(b.stages, next)
		}
		if description, _ := native.Describe(next.Native); description.Selects {
			b.afterSelection = "after " + next.Native
		}
	}
}

// joinPenalty merges a frequency or presence penalty into the previous stage, if that is a penalties stage
// with the same window. It reports whether it did.
func (b *builder) joinPenalty(key string, next manifest.StageSpec) bool {
	isAdditive := key == "frequency_penalty" || key == "presence_penalty"
	if !isAdditive || len(b.stages) == 0 {
		return false
	}
	last := &b.stages[len(b.stages)-1]
	amount := fields()[key].Param
	if last.Native != next.Native || last.Params["last_n"] != next.Params["last_n"] || last.Params[amount] != nil {
		return false
	}
	last.Params = maps.Clone(last.Params) // the offered stage may be taken again
	last.ParamFields = maps.Clone(last.ParamFields)
	b.setParam(*last, param{name: amount, key: key, value: next.Params[amount]})
	return true
}

// endWithGreedy is for a source that was told not to sample.
func (b *builder) endWithGreedy() {
	b.stages = append(b.stages, b.stage("greedy"))
	b.afterSelection = "without do_sample"
}

// explainUnused records why a source's samplers are not applied, for the warning about any that is not taken.
func (b *builder) explainUnused(keysOf map[string][]string, reason string) {
	for _, keys := range keysOf {
		for _, key := range keys {
			b.unused[key] = reason
		}
	}
}

// translate turns the names in a source's list of samplers into keys, and warns of each unknown name.
func (b *builder) translate(listKey string, names []string, keysOf map[string][]string) (keys []string) {
	if len(names) > maxOrder {
		b.refuse(listKey, fmt.Sprintf("a list of at most %d samplers", maxOrder), fmt.Sprint(len(names), " long"))
		return nil
	}
	for _, name := range names {
		if found, ok := keysOf[name]; ok {
			keys = append(keys, found...)
		} else if typo := suggest.Typo(name, slices.Sorted(maps.Keys(keysOf))); typo != "" {
			b.warnOfMistake(listKey, "has an unknown sampler %.60q; did you mean %q?", name, typo)
		} else {
			b.warnOfMistake(listKey, "has an unknown sampler %.60q", name)
		}
	}
	return keys
}

func (b *builder) readSeed() *int64 {
	value := b.get("seed")
	if x, ok := value.(float64); ok {
		value = strconv.FormatFloat(x, 'f', -1, 64)
	}
	if value == nil {
		return nil
	}
	number, err := seed.Parse(fmt.Sprint(value))
	if err != nil {
		b.refuse("seed", "a whole number of at most 64 bits", value)
	}
	if number == host.RandomSeed {
		return nil
	}
	return &number
}

// warnOfTheRest warns of each setting that would have an effect, but is not in the chain.
func (b *builder) warnOfTheRest() {
	const maxWarnings = 100
	for i, key := range b.order {
		s := b.byKey[key]
		_, isOffered := b.offered[key]
		isLeftOut := isOffered && !b.taken[key]
		if len(b.warnings) >= maxWarnings {
			note := fmt.Sprintf("%d more settings were not looked at for warnings", len(b.order)-i)
			b.warnings = append(b.warnings, note)
			return
		}
		needsNoWarning := s.read || isDetail(key) || isOff(key, s.value) || slices.Contains(irrelevant, key)
		if needsNoWarning && !isLeftOut {
			continue
		}
		switch {
		case advice[key] != "":
			b.warn(key, "is not carried over; give %s to run", advice[key])
		case isLeftOut && b.unused[key] != "":
			b.warn(key, "is left out: %s does not apply it %s", b.source.title, b.unused[key])
		case isLeftOut:
			b.warn(key, "is not carried over, since the order of %s has no place for it", b.source.title)
		default:
			b.warnOfUnknown(key)
		}
	}
}

func (b *builder) warnOfUnknown(key string) {
	known := slices.Concat(slices.Sorted(maps.Keys(fields())), slices.Sorted(maps.Keys(foreignSwitches)))
	typo := suggest.Typo(key, known)
	if typo == "" {
		typo = suggest.Typo(key, slices.Sorted(maps.Keys(aliases)))
	}
	if typo != "" && !slices.Contains(known, key) {
		b.warn(key, "is not carried over; did you mean %s?", typo)
	} else {
		b.warn(key, "is not carried over")
	}
}
