package main

import (
	"slices"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/host/native"
	"github.com/wasmsample/wasmsample/manifest"
)

const defaultGuidanceScale = 1.5

// guidanceScale returns the scale of the stage that a negative prompt adds to a chain without guidance.
func (f *chainFlags) guidanceScale() float64 {
	if scale, isGiven := f.sampling.Number("guidance_scale"); isGiven {
		return scale
	}
	return defaultGuidanceScale
}

func guidanceStage(scale float64) []manifest.StageSpec {
	return []manifest.StageSpec{{Native: "guidance", Params: host.Params{"scale": scale}, Field: "the guidance scale"}}
}

// needsNegative reports whether a stage reads the logits of a negative prompt.
func needsNegative(chain *host.Chain) bool {
	return slices.ContainsFunc(chain.Timings(), func(stage host.Timing) bool {
		description, _ := native.Describe(stage.Name) // the zero value for a plugin, which never reads them
		return description.NeedsNegative
	})
}
