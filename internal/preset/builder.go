package preset

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/host/native"
	"github.com/wasmsample/wasmsample/internal/params"
	"github.com/wasmsample/wasmsample/internal/seed"
	"github.com/wasmsample/wasmsample/internal/suggest"
)

// maxOrder bounds a list of samplers, so that its manifest is within the limit on stages.
const maxOrder = 64

// A builder holds the stages that the settings switch on, by the key that does so.
type builder struct {
	*settings
	*Preset
	source   *source
	offered  map[string]stage
	taken    map[string]bool
	selector string // once a stage selects, the reason that no more are taken
	// unused says, by key, when the source does not apply a sampler that it has.
	unused map[string]string
	// fromSillyTavern is set if the source is a back end to which it sent the settings.
	fromSillyTavern bool
}

func newBuilder(s *settings, from *source) *builder {
	s.defaults = from.defaults
	return &builder{
		settings: s, Preset: &Preset{Title: from.title + " settings", seed: host.RandomSeed}, source: from,
		offered: map[string]stage{}, taken: map[string]bool{}, unused: map[string]string{},
	}
}

func (b *builder) build() (*Preset, error) {
	b.source.arrange(b)
	if b.selector == "" {
		b.stages = append(b.stages, stage{name: "dist"})
	}
	if text, _ := b.get("grammar").(string); strings.TrimSpace(text) != "" {
		b.stages = slices.Insert(b.stages, 0, stage{"grammar", []param{{"gbnf", "grammar", text}}})
	}
	b.readSeed()
	b.warnOfTheRest()
	if err := cmp.Or(b.err, b.validate()); err != nil {
		return nil, err
	}
	b.Warnings = b.warnings
	return b.Preset, nil
}

func (b *builder) param(name, key string) param { return param{name, key, b.number(key)} }

// offer does nothing if the number at key has the value that switches it off.
func (b *builder) offer(key, name string, params ...param) {
	if b.number(key) != switches[key] {
		b.offered[key] = stage{name, params}
	}
}

// take appends the offered stages among keys, as far as the first that selects.
func (b *builder) take(keys ...string) {
	for _, key := range keys {
		next, ok := b.offered[key]
		if !ok || b.selector != "" {
			b.unused[key] = cmp.Or(b.selector, b.unused[key])
			continue
		}
		b.taken[key] = true
		if len(b.stages) == 0 || !b.stages[len(b.stages)-1].absorb(next) {
			b.stages = append(b.stages, next)
		}
		if description, _ := native.Describe(next.name); description.Selects {
			b.selector = "after " + next.name
		}
	}
}

// absorb joins a frequency or presence penalty to the penalties before it, if they share a window.
func (s *stage) absorb(next stage) bool {
	if s.name != "penalties" || next.name != "penalties" || len(next.params) != 2 || s.params[0] != next.params[0] {
		return false
	}
	amount := next.params[1]
	if amount.name == "repeat" || slices.ContainsFunc(s.params, func(p param) bool { return p.name == amount.name }) {
		return false
	}
	s.params = append(slices.Clone(s.params), amount)
	return true
}

// greedy ends the chain, for a source that was told not to sample.
func (b *builder) greedy() {
	b.stages, b.selector = append(b.stages, stage{name: "greedy"}), "without do_sample"
}

// explain gives the reason that any of a source's samplers was not taken.
func (b *builder) explain(keysOf map[string][]string, reason string) {
	for _, keys := range keysOf {
		for _, key := range keys {
			b.unused[key] = reason
		}
	}
}

// translate turns a source's list of samplers into keys, and warns of the names that it lacks.
func (b *builder) translate(listKey string, names []string, keysOf map[string][]string) (keys []string) {
	if len(names) > maxOrder {
		b.refuse(listKey, fmt.Sprintf("a list of at most %d samplers", maxOrder), fmt.Sprint(len(names), " long"))
		return nil
	}
	for _, name := range names {
		if found, ok := keysOf[name]; ok {
			keys = append(keys, found...)
		} else if typo := suggest.Typo(name, slices.Sorted(maps.Keys(keysOf))); typo != "" {
			b.warn(listKey, "has an unknown sampler %.60q; did you mean %q?", name, typo)
		} else {
			b.warn(listKey, "has an unknown sampler %.60q", name)
		}
	}
	return keys
}

func (b *builder) readSeed() {
	value := b.get("seed")
	if x, ok := value.(float64); ok {
		value = strconv.FormatFloat(x, 'f', -1, 64)
	}
	if value == nil {
		return
	}
	var err error
	b.seed, err = seed.Parse(fmt.Sprint(value))
	if err != nil {
		b.refuse("seed", "a whole number of at most 64 bits", value)
	}
}

func (b *builder) warnOfTheRest() {
	const maxWarnings = 100
	known := slices.Sorted(maps.Keys(switches))
	for i, key := range b.order {
		s := b.byKey[key]
		_, isOffered := b.offered[key]
		_, isDetail := details[key]
		switch {
		case len(b.warnings) >= maxWarnings:
			b.warnings = append(b.warnings, fmt.Sprintf("%d more settings were not looked at for warnings", len(b.order)-i))
			return
		case isOffered && !b.taken[key] && b.unused[key] != "":
			b.warn(key, "is left out: %s does not apply it %s", b.source.title, b.unused[key])
		case isOffered && !b.taken[key]:
			b.warn(key, "is not carried over, since the order of %s has no place for it", b.source.title)
		case s.read || isDetail || isOff(key, s.value) || slices.Contains(irrelevant, key):
		case advice[key] != "":
			b.warn(key, "is not carried over; give %s to run", advice[key])
		case suggest.Typo(key, known) != "":
			b.warn(key, "is not carried over; did you mean %s?", suggest.Typo(key, known))
		default:
			b.warn(key, "is not carried over")
		}
	}
}

// validate builds each stage, so that a bad value is reported at its place in the preset.
func (b *builder) validate() error {
	for _, s := range b.stages {
		given := host.Params{}
		for _, p := range s.params {
			given[p.name] = p.value
		}
		_, err := native.Prepare(s.name, given, host.Env{})
		if err == nil || errors.Is(err, host.ErrNoVocab) {
			continue
		}
		culprit := s.params[0]
		if bad, ok := errors.AsType[*params.Error](err); ok {
			culprit = s.params[max(0, slices.IndexFunc(s.params, func(p param) bool { return p.name == bad.Path[0] }))]
		}
		return fmt.Errorf("%s is not valid for the stage %s: %w", b.place(culprit.key), s.name, err)
	}
	return nil
}
