package preset

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/wasmsample/wasmsample/host/native"
	"github.com/wasmsample/wasmsample/manifest"
)

// llamaCppWithExtras is how flags and request fields are read: as by llama.cpp, but with the extra stages that
// it lacks. The list of samplers may name one of those to place it, and one that is not named still applies.
var llamaCppWithExtras = func() source {
	extended := llamaCpp
	extended.arrange = arrangeWithExtras
	return extended
}()

// llamaStages are those that llama.cpp applies only if its list of samplers has them.
var llamaStages = sync.OnceValue(func() map[string]bool {
	return stagesOfSamplers(append(strings.Split(llamaOrder, ";"), "adaptive_p"))
})

// extraSwitches are the settings that switch on the extra stages.
var extraSwitches = sync.OnceValue(func() []declaredField {
	return slices.DeleteFunc(slices.Clone(fieldList()), func(field declaredField) bool {
		return field.Off == nil || llamaStages()[field.stages[0].Name]
	})
})

// keysWithExtras is llamaKeys with the names of the extra stages.
var keysWithExtras = sync.OnceValue(func() map[string][]string {
	keys := maps.Clone(llamaKeys)
	for _, field := range extraSwitches() {
		if stage := field.stages[0]; !stage.Selects {
			keys[stage.Name] = append(keys[stage.Name], field.Field)
		}
	}
	return keys
})

func arrangeWithExtras(b *builder) {
	arrangeByList(b, keysWithExtras())
	for _, field := range extraSwitches() {
		stage, isOffered := b.offered[field.Field]
		switch {
		case !isOffered || b.taken[field.Field]:
		case field.stages[0].Selects:
			b.take(field.Field)
		default:
			b.taken[field.Field] = true
			b.insertByOrder(stage)
		}
	}
}

// insertByOrder puts a stage before the first that would follow it in the default order.
func (b *builder) insertByOrder(stage manifest.StageSpec) {
	added, _ := native.Describe(stage.Native) // it has been offered, so it is in the catalogue
	place := slices.IndexFunc(b.stages, func(other manifest.StageSpec) bool {
		description, _ := native.Describe(other.Native)
		return description.Order > added.Order || description.Selects
	})
	if place < 0 {
		place = len(b.stages)
	}
	b.stages = slices.Insert(b.stages, place, stage)
}

// stagesOfSamplers returns the native stages that some names in llama.cpp's list stand for.
func stagesOfSamplers(names []string) map[string]bool {
	stages := map[string]bool{}
	for _, name := range names {
		stages[name] = true
		for _, key := range llamaKeys[name] {
			for _, stage := range fields()[key].stages {
				stages[stage.Name] = true
			}
		}
	}
	return stages
}

// unlistedStages returns those of llama.cpp's stages that the given list of samplers, or the default, leaves out.
func (b *builder) unlistedStages() map[string]bool {
	order := llamaSamplers(b)
	b.translate(orderKey, order, keysWithExtras()) // only for its warnings
	unlisted := maps.Clone(llamaStages())
	for stage := range stagesOfSamplers(order) {
		delete(unlisted, stage)
	}
	return unlisted
}
