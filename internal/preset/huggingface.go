package preset

var huggingFace = source{"huggingface", "Hugging Face transformers", map[string]float64{"top_k": 50}, arrangeHuggingFace}

func arrangeHuggingFace(b *builder) {
	if b.byKey["top_k"] != nil { // a null is off, and not the default
		b.defaults = nil
	}
	b.offerAll(dialect{penaltyRange: -1, dryRange: -1, cutoffUnit: 1})
	held := []param{b.param("n", "min_new_tokens")}
	if ends := b.get("eos_token_id"); ends != nil {
		list, isList := ends.([]any)
		if !isList {
			list = []any{ends}
		}
		held = append(held, param{"tokens", "eos_token_id", list})
	}
	b.offer("min_new_tokens", "min_tokens", held...)

	b.take(biasStep, "repetition_penalty", "no_repeat_ngram_size", "min_new_tokens")
	if !b.flag("do_sample", false) {
		b.greedy()
	}
	b.take("temperature", "top_k", "top_p", "min_p", "typical_p", "epsilon_cutoff", "eta_cutoff")
}
