package preset

import (
	"encoding/json"
	"strconv"
	"strings"
)

var penalties = []string{"repetition_penalty", "frequency_penalty", "presence_penalty"}

// A dialect is what a source means by the numbers that sources disagree on.
type dialect struct {
	penaltyRange, dryRange float64 // as last_n
	cutoffUnit             float64 // of epsilon and eta
}

// offerAll offers a stage for each sampler that is on.
func (b *builder) offerAll(d dialect) {
	b.offerCuts(d.cutoffUnit)
	b.offerPenalties(d.penaltyRange)
	b.offerDRY(d.dryRange)
	b.offerBiases()
	b.offerTemperature()
	b.offer("no_repeat_ngram_size", "no_repeat_ngram", b.param("n", "no_repeat_ngram_size"))
	b.offer("smoothing_factor", "quadratic", b.param("factor", "smoothing_factor"), b.param("curve", "smoothing_curve"))
	b.offer("mirostat_mode", "mirostat", b.param("version", "mirostat_mode"), b.param("tau", "mirostat_tau"), b.param("eta", "mirostat_eta"))
	if b.number("adaptive_target") > 0 {
		b.offer("adaptive_target", "adaptive_p", b.param("target", "adaptive_target"), b.param("decay", "adaptive_decay"))
	}
	for _, key := range banEOS {
		if b.flag(key, false) {
			b.offered[key] = stage{"penalties", []param{{"ignore_eos", key, true}}}
		}
	}
}

var banEOS = []string{"ignore_eos", "ignore_eos_token", "ban_eos_token", "use_default_badwordsids"}

// takeBans takes what every source applies first.
func (b *builder) takeBans() {
	b.take(biasStep)
	b.take(banEOS...)
}

func (b *builder) offerCuts(cutoffUnit float64) {
	keeping := func(params ...param) []param {
		if b.number("min_keep") > 1 {
			return append(params, b.param("min_keep", "min_keep"))
		}
		return params
	}
	b.offer("top_p", "top_p", keeping(b.param("p", "top_p"))...)
	b.offer("min_p", "min_p", keeping(b.param("p", "min_p"))...)
	b.offer("typical_p", "typical", keeping(b.param("p", "typical_p"))...)
	b.offer("tfs", "tail_free", keeping(b.param("z", "tfs"))...)
	b.offer("top_a", "top_a", keeping(b.param("a", "top_a"))...)
	b.offer("xtc_probability", "xtc", keeping(b.param("probability", "xtc_probability"), b.param("threshold", "xtc_threshold"))...)
	for _, name := range []string{"epsilon", "eta"} {
		key := name + "_cutoff"
		b.offer(key, key, param{name, key, tidy(b.number(key) * cutoffUnit)})
	}
	for key, name := range map[string]string{"top_k": "k", "top_n_sigma": "n"} {
		if b.number(key) > 0 {
			b.offer(key, key, b.param(name, key))
		}
	}
}

// tidy rounds the result of arithmetic to the digits that a stage will use.
func tidy(x float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', -1, 32), 64)
	return rounded
}

func (b *builder) offerPenalties(lastN float64) {
	for i, name := range []string{"repeat", "frequency", "presence"} {
		b.offer(penalties[i], "penalties", param{"last_n", "penalty_range", lastN}, b.param(name, penalties[i]))
		b.withdrawIfNoRange(penalties[i], lastN)
	}
}

func (b *builder) withdrawIfNoRange(key string, lastN float64) {
	if _, on := b.offered[key]; on && lastN == 0 {
		delete(b.offered, key)
		b.warn(key, "is left out: %s takes a range of 0 as off", b.source.title)
	}
}

func (b *builder) offerDRY(lastN float64) {
	const key = "dry_sequence_breakers"
	params := []param{
		b.param("multiplier", "dry_multiplier"), b.param("base", "dry_base"), b.param("allowed_length", "dry_allowed_length"),
		{"last_n", "dry_penalty_last_n", lastN},
	}
	breakers := b.get(key)
	if text, ok := breakers.(string); ok && b.number("dry_multiplier") != 0 {
		// The list is kept as JSON within a text, with or without its brackets.
		text = strings.TrimSpace(text)
		if !strings.HasPrefix(text, "[") {
			text = "[" + text + "]"
		}
		if json.Unmarshal([]byte(text), &breakers) != nil {
			b.refuse(key, `a list of quoted texts, such as "\n", ":"`, b.get(key))
		}
	}
	if breakers != nil {
		params = append(params, param{"breakers", key, breakers})
	}
	b.offer("dry_multiplier", "dry", params...)
	b.withdrawIfNoRange("dry_multiplier", lastN)
}

// temperatures are the keys under which a temperature can be offered. A dynamic one replaces the fixed.
var temperatures = []string{"temperature", "dynamic_temperature", "dynatemp_range"}

func (b *builder) offerTemperature() {
	t, exponent := b.param("t", "temperature"), b.param("exponent", "dynatemp_exponent")
	switch {
	case b.flag("dynamic_temperature", false):
		low, high := b.dynamicBounds()
		b.get("dynatemp_range")
		b.offered["dynamic_temperature"] = stage{"temperature", []param{
			{"t", "dynatemp_low", tidy((low + high) / 2)}, {"range", "dynatemp_high", tidy((high - low) / 2)}, exponent,
		}}
	case b.number("dynatemp_range") > 0:
		b.offer("dynatemp_range", "temperature", t, b.param("range", "dynatemp_range"), exponent)
	default:
		b.get("dynamic_temperature_low")
		b.offer("temperature", "temperature", t)
	}
}

func (b *builder) dynamicBounds() (low, high float64) {
	low, high = b.number("dynatemp_low"), b.number("dynatemp_high")
	if b.has("dynamic_temperature_low") && !b.has("dynatemp_low") {
		low, high = b.number("dynamic_temperature_low"), b.number("temperature")
		b.warn("dynamic_temperature_low", "is a retired key; as when it was in use, the temperature runs from it up to %v", high)
	} else if b.has("temperature") && b.number("temperature") != 1 {
		b.warn("temperature", "is left out: the dynamic temperature replaces it")
	}
	if high < low {
		b.refuse("dynatemp_high", "at least the lowest temperature", high)
	}
	return low, high
}
