package preset

import (
	"fmt"
	"slices"
)

var huggingFace = source{
	name:     "huggingface",
	title:    "Hugging Face transformers",
	defaults: map[string]float64{"top_k": 50},
	arrange:  arrangeHuggingFace,
}

func arrangeHuggingFace(b *builder) {
	if b.byKey["top_k"] != nil { // a top_k of null means off, and must not get the default
		b.defaults = nil
	}
	ends, isList := b.get("eos_token_id").([]any)
	if !isList && b.has("eos_token_id") {
		ends = []any{b.get("eos_token_id")}
	}
	if words, ok := b.get("bad_words_ids").([]any); ok { // transformers never bans an end of text this way
		isEnd := map[string]bool{}
		for _, end := range ends {
			isEnd[fmt.Sprint([]any{end})] = true
		}
		words = slices.DeleteFunc(words, func(word any) bool { return isEnd[fmt.Sprint(word)] })
		b.byKey["bad_words_ids"].value = words
	}
	b.offerAll(dialect{penaltyRange: -1, dryRange: -1, cutoffUnit: 1})
	if ends != nil {
		b.adjust("min_tokens", param{name: "tokens", key: "eos_token_id", value: ends})
	}

	b.take(biasKey, "repeat_penalty", "no_repeat_ngram_size", "min_tokens")
	if !b.flag("do_sample", false) {
		b.endWithGreedy()
	}
	b.take("temperature", "top_k", "top_p", "min_p", "typical_p", "epsilon_cutoff", "eta_cutoff")
}
