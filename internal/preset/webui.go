package preset

import (
	"slices"
	"strings"
)

// webUI follows the transformers loader of text-generation-webui, which has every sampler.
var webUI = source{
	name:     "webui",
	title:    "text-generation-webui",
	defaults: map[string]float64{"repeat_last_n": 1024},
	arrange:  arrangeWebUI,
}

var webUIOrder = strings.Fields(`repetition_penalty presence_penalty frequency_penalty dry top_n_sigma temperature
	dynamic_temperature quadratic_sampling top_k top_p typical_p epsilon_cutoff eta_cutoff tfs top_a min_p adaptive_p
	mirostat xtc encoder_repetition_penalty no_repeat_ngram`)

var webUIKeys = func() map[string][]string {
	keys := map[string][]string{
		"dry":                 {"dry_multiplier"},
		"dynamic_temperature": {"dynamic_temperature", "dynatemp_range"},
		"quadratic_sampling":  {"smoothing_factor"},
		"adaptive_p":          {"adaptive_target"},
		"xtc":                 {"xtc_probability"},
		"no_repeat_ngram":     {"no_repeat_ngram_size"},
	}
	for _, name := range webUIOrder {
		if keys[name] == nil {
			keys[name] = []string{keyOf(name)}
		}
	}
	return keys
}()

func arrangeWebUI(b *builder) {
	window := b.number("repeat_last_n")
	if window == 0 {
		window = -1
	}
	b.offerAll(dialect{penaltyRange: window, dryRange: window, cutoffUnit: 1e-4})
	b.adjust("xtc_probability", param{name: "protect", key: "xtc_probability", value: []any{"\n", "<eos>"}})
	if _, on := b.offered["dry_multiplier"]; on && b.number("dry_penalty_last_n") > 0 {
		b.warn("dry_penalty_last_n", "is left out: %s gives DRY the range of the repetition penalty", b.source.title)
	}

	order := webUIPriority(b)
	b.takeBans()
	if !b.flag("do_sample", true) {
		history := append([]string{"dry_multiplier", "no_repeat_ngram_size"}, penalties...)
		needsSampling := func(key string) bool { return !slices.Contains(history, key) }
		b.take(slices.DeleteFunc(slices.Clone(order), needsSampling)...)
		b.endWithGreedy()
	}
	b.take(order...)
}

// webUIPriority returns the key of every sampler, in order. Those that the preset's list lacks come first.
func webUIPriority(b *builder) []string {
	listed := b.names("sampler_priority")
	if listed == nil {
		listed = webUIOrder
	}
	if b.flag("temperature_last", false) {
		last := []string{"temperature", "dynamic_temperature", "quadratic_sampling"}
		isLast := func(name string) bool { return slices.Contains(last, name) }
		listed = append(slices.DeleteFunc(slices.Clone(listed), isLast), last...)
	}
	keys := b.translate("sampler_priority", listed, webUIKeys)
	order := b.translate("", webUIOrder, webUIKeys)
	slices.SortStableFunc(order, func(x, y string) int { return slices.Index(keys, x) - slices.Index(keys, y) })
	return order
}
