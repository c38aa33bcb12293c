package preset

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

var koboldCpp = source{"koboldcpp", "KoboldCpp", map[string]float64{
	"temperature": 0.7, "top_k": 100, "top_p": 0.92, "penalty_range": 320,
}, arrangeKoboldCpp}

// recentPenalty is the key under which the recent half's extra penalty is offered.
const recentPenalty = "rep_pen_slope"

var koboldKeys = map[string][]string{
	"0": {"top_k"}, "1": {"top_a"}, "2": {"top_p", "min_p"}, "3": {"tfs"}, "4": {"typical_p"},
	"5": append(slices.Clone(temperatures), "smoothing_factor"),
	"6": {recentPenalty, "repetition_penalty", "presence_penalty"},
}

func arrangeKoboldCpp(b *builder) {
	const firstCut = 5000
	window := cmp.Or(b.number("penalty_range"), 1)
	b.offerAll(dialect{penaltyRange: window, dryRange: cmp.Or(b.number("dry_penalty_last_n"), -1), cutoffUnit: 1})
	offerSlope(b, window)

	order := b.names("sampler_order")
	if order == nil {
		order = []string{"6", "0", "1", "3", "4", "2", "5"}
	}
	keys := append(b.translate("sampler_order", order, koboldKeys), "xtc_probability")
	b.explain(koboldKeys, "unless it is in sampler_order")
	if _, on := b.offered["mirostat_mode"]; on {
		b.explain(koboldKeys, "with mirostat")
		keys = slices.Concat(koboldKeys["6"], koboldKeys["5"], []string{"mirostat_mode"})
	}

	b.takeBans()
	b.take("dry_multiplier")
	b.stages = append(b.stages, stage{"top_k", []param{{name: "k", value: float64(firstCut)}}})
	cut := len(b.stages) - 1
	b.take(keys...)
	if rest := b.stages[cut+1:]; len(rest) > 0 && rest[0].name == "top_k" && b.number("top_k") <= firstCut {
		b.stages = slices.Delete(b.stages, cut, cut+1)
	}
}

// offerSlope splits the repetition penalty in two: a milder one over the whole window, and the
// rest over its recent half.
func offerSlope(b *builder, window float64) {
	whole, slope := b.number("repetition_penalty"), b.number("rep_pen_slope")
	if whole <= 0 || whole == 1 || slope <= 0 || slope >= 1 || window < 2 {
		return
	}
	mild := 1 + (whole-1)*slope
	b.offered["repetition_penalty"].params[1].value = tidy(mild)
	b.offered[recentPenalty] = stage{"penalties", []param{
		{"last_n", "penalty_range", math.Ceil(window / 2)}, {"repeat", "repetition_penalty", tidy(whole / mild)},
	}}
	b.Notes = append(b.Notes, fmt.Sprintf("%s makes two penalties stages, which together give recent tokens %v", b.place("rep_pen_slope"), whole))
}
