package preset

import (
	"slices"
	"strings"
)

var llamaCpp = source{"llama.cpp", "llama.cpp", map[string]float64{
	"temperature": 0.8, "top_k": 40, "top_p": 0.95, "min_p": 0.05, "dry_penalty_last_n": llamaDRYRange,
}, arrangeLlamaCpp}

// llamaDRYRange is the default of llama.cpp's tools. That of the dry stage is the whole history.
const llamaDRYRange = 64

const llamaOrder = "penalties;dry;top_n_sigma;top_k;typ_p;top_p;min_p;xtc;temperature"

var llamaKeys = map[string][]string{
	"penalties": penalties, "dry": {"dry_multiplier"}, "top_n_sigma": {"top_n_sigma"}, "top_k": {"top_k"},
	"typ_p": {"typical_p"}, "typ": {"typical_p"}, "typical": {"typical_p"}, "typical_p": {"typical_p"},
	"top_p": {"top_p"}, "nucleus": {"top_p"}, "min_p": {"min_p"}, "xtc": {"xtc_probability"},
	"temperature": temperatures, "temp": temperatures, "infill": {"infill"}, "tfs_z": {"tfs"},
	"adaptive_p": nil, // it selects, so it comes last wherever it is listed
}

func offerLlamaCpp(b *builder) {
	b.offerAll(dialect{penaltyRange: b.number("penalty_range"), dryRange: b.number("dry_penalty_last_n"), cutoffUnit: 1})
}

func arrangeLlamaCpp(b *builder) {
	offerLlamaCpp(b)
	order := llamaSamplers(b)
	keys := b.translate("samplers", order, llamaKeys)
	b.takeBans()
	if _, on := b.offered["mirostat_mode"]; on {
		b.offer("temperature", "temperature", b.param("t", "temperature"))
		b.take("temperature", "mirostat_mode")
		b.explain(llamaKeys, "with mirostat")
		return
	}
	b.offered["infill"] = stage{name: "infill"}
	b.take(keys...)
	if slices.Contains(order, "adaptive_p") && b.has("adaptive_target") && b.number("adaptive_target") >= 0 { // 0 is a target here
		b.offered["adaptive_target"] = stage{"adaptive_p", []param{b.param("target", "adaptive_target"), b.param("decay", "adaptive_decay")}}
		b.take("adaptive_target")
	}
	const unlisted = "unless it is in the list of samplers"
	b.explain(llamaKeys, unlisted)
	b.unused["adaptive_target"] = unlisted
}

func llamaSamplers(b *builder) []string {
	order := b.names("samplers")
	if order == nil {
		return strings.Split(llamaOrder, ";")
	}
	for i, name := range order {
		order[i] = strings.ReplaceAll(name, "-", "_")
	}
	if b.fromSillyTavern {
		return updateSillyTavernList(order)
	}
	return order
}
