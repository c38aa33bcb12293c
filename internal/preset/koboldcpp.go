package preset

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

var koboldCpp = source{
	name:     "koboldcpp",
	title:    "KoboldCpp",
	defaults: map[string]float64{"temperature": 0.7, "top_k": 100, "top_p": 0.92, "repeat_last_n": 320},
	arrange:  arrangeKoboldCpp,
}

// recentPenalty is the key under which the recent half's extra penalty is offered.
const recentPenalty = "rep_pen_slope"

var koboldKeys = map[string][]string{
	"0": {"top_k"}, "1": {"top_a"}, "2": {"top_p", "min_p"}, "3": {"tfs_z"}, "4": {"typical_p"},
	"5": append(slices.Clone(temperatures), "smoothing_factor"),
	"6": {recentPenalty, "repeat_penalty", "presence_penalty"},
}

func arrangeKoboldCpp(b *builder) {
	const firstCut = 5000 // KoboldCpp keeps this many candidates before it runs its samplers
	window := cmp.Or(b.number("repeat_last_n"), 1)
	dryRange := cmp.Or(b.number("dry_penalty_last_n"), -1)
	b.offerAll(dialect{penaltyRange: window, dryRange: dryRange, cutoffUnit: 1})
	offerSlope(b, window)

	order := b.names("sampler_order")
	if order == nil {
		order = []string{"6", "0", "1", "3", "4", "2", "5"}
	}
	keys := append(b.translate("sampler_order", order, koboldKeys), "xtc_probability")
	b.explainUnused(koboldKeys, "unless it is in sampler_order")
	if _, on := b.offered["mirostat"]; on {
		b.explainUnused(koboldKeys, "with mirostat")
		keys = slices.Concat(koboldKeys["6"], koboldKeys["5"], []string{"mirostat"})
	}

	b.takeBans()
	b.take("dry_multiplier")
	b.stages = append(b.stages, b.stage("top_k", param{name: "k", value: float64(firstCut)}))
	cut := len(b.stages) - 1
	b.take(keys...)
	// The first cut is redundant if the preset's own top_k comes next, and keeps no more.
	if rest := b.stages[cut+1:]; len(rest) > 0 && rest[0].Native == "top_k" && b.number("top_k") <= firstCut {
		b.stages = slices.Delete(b.stages, cut, cut+1)
	}
}

// offerSlope splits the repetition penalty in two: a milder one over the whole window, and the
// rest over its recent half.
func offerSlope(b *builder, window float64) {
	whole, slope := b.number("repeat_penalty"), b.number("rep_pen_slope")
	if whole <= 0 || whole == 1 || slope <= 0 || slope >= 1 || window < 2 {
		return
	}
	mild := 1 + (whole-1)*slope
	b.adjust("repeat_penalty", param{name: "repeat", key: "repeat_penalty", value: roundToFloat32(mild)})
	b.offered[recentPenalty] = b.stage("penalties",
		param{name: "last_n", key: "repeat_last_n", value: math.Ceil(window / 2)},
		param{name: "repeat", key: "repeat_penalty", value: roundToFloat32(whole / mild)})
	b.Notes = append(b.Notes, fmt.Sprintf("%s makes two penalties stages, which together give recent tokens %v",
		b.place("rep_pen_slope"), whole))
}
