// Package preset turns other programs' sampler settings into a chain, be they a file, flags or the
// fields of a request. docs/presets.md gives the rules for each program.
//
// Settings go by the names that the native stages declare. A builder offers a stage for each
// sampler that they switch on, and the source program takes those that it has, in its order. Whatever
// is left over becomes a warning, so that no setting is lost in silence.
package preset

import (
	"errors"
	"slices"
	"strings"

	"github.com/wasmsample/wasmsample/internal/suggest"
	"github.com/wasmsample/wasmsample/manifest"
)

// ErrNotAPreset means that a file is a manifest, or has no setting that any source knows.
var ErrNotAPreset = errors.New("not a preset")

// A Preset is a chain of native stages.
type Preset struct {
	Spec *manifest.Spec
	// Notes say how it was read, and Warnings what was not carried over. Each is one line.
	Notes, Warnings []string
	// Title says what it was taken for.
	Title string
}

// A source is a program that applies samplers.
type source struct {
	name, title string
	defaults    map[string]float64
	arrange     func(b *builder)
}

var sources = []*source{&huggingFace, &webUI, &koboldCpp, &ollama, &llamaCpp}

// Sources names the programs as which a preset can be read.
func Sources() (names []string) {
	for _, s := range sources {
		names = append(names, s.name)
	}
	return names
}

// CheckSource returns an error if name is not one of [Sources].
func CheckSource(name string) error {
	if findSource(name) == nil {
		return errors.New(suggest.Unknown("program", name, Sources()))
	}
	return nil
}

func findSource(name string) *source {
	if i := slices.IndexFunc(sources, func(s *source) bool { return strings.EqualFold(s.name, name) }); i >= 0 {
		return sources[i]
	}
	return nil
}
