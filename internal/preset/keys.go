package preset

import "strings"

// byWord leads from each word of the values back to its key.
func byWord(lists map[string]string) map[string]string {
	keys := map[string]string{}
	for key, words := range lists {
		for word := range strings.FieldsSeq(words) {
			keys[word] = key
		}
	}
	return keys
}

// aliases lead from each source's spelling of a setting to the one used here.
var aliases = byWord(map[string]string{
	"temperature":        "temp",
	"typical_p":          "typical typ_p",
	"tfs":                "tfs_z",
	"top_n_sigma":        "nsigma top_nsigma",
	"repetition_penalty": "rep_pen repeat_penalty penalty_repeat",
	"penalty_range":      "repetition_penalty_range rep_pen_range repeat_last_n penalty_last_n",
	"frequency_penalty":  "freq_pen",
	"presence_penalty":   "presence_pen",

	"dynamic_temperature": "dynatemp",
	"dynatemp_low":        "min_temp",
	"dynatemp_high":       "max_temp",
	"dynatemp_exponent":   "dynatemp_exp",
	"mirostat_mode":       "mirostat",
	"mirostat_tau":        "mirostat_ent",
	"mirostat_eta":        "mirostat_lr",

	"encoder_repetition_penalty": "encoder_rep_pen",
	"grammar":                    "grammar_string",
	"samplers":                   "sequence",
	"seed":                       "sampler_seed",
})

// switches are the numbers that turn something on, with the value at which it is off.
var switches = map[string]float64{
	"temperature": 1, "top_k": 0, "top_p": 1, "min_p": 0, "typical_p": 1, "tfs": 1, "top_a": 0, "top_n_sigma": 0,
	"epsilon_cutoff": 0, "eta_cutoff": 0, "smoothing_factor": 0, "xtc_probability": 0, "dynatemp_range": 0,
	"repetition_penalty": 1, "frequency_penalty": 0, "presence_penalty": 0, "dry_multiplier": 0, "no_repeat_ngram_size": 0,
	"min_new_tokens": 0, "mirostat_mode": 0, "adaptive_target": 0, "min_keep": 0, "rep_pen_slope": 1, "seed": -1,

	// No stage does these.
	"num_beams": 1, "num_beam_groups": 1, "num_return_sequences": 1, "encoder_repetition_penalty": 1, "guidance_scale": 1,
	"num_predict": -1, "n_predict": -1, "n": 1,
}

// details matter only if their sampler is on. These are their usual defaults.
var details = map[string]float64{
	"penalty_range": 64, "xtc_threshold": 0.1, "smoothing_curve": 1, "mirostat_tau": 5, "mirostat_eta": 0.1,
	"dry_base": 1.75, "dry_allowed_length": 2, "dry_penalty_last_n": -1, "adaptive_decay": 0.9,
	"dynatemp_low": 1, "dynatemp_high": 1, "dynatemp_exponent": 1,
}

// irrelevant settings have no bearing on which token is picked, or only on something that is warned of.
var irrelevant = strings.Fields(`
	_from_model_config _commit_hash transformers_version bos_token_id eos_token_id pad_token_id decoder_start_token_id
	use_cache cache_implementation cache_config compile_config chat_format trust_remote_code attn_implementation
	output_attentions output_hidden_states output_scores output_logits return_dict_in_generate renormalize_logits
	length_penalty early_stopping negative_prompt json_schema_allow_empty rep_pen_size send_banned_tokens
	include_reasoning trim_stop num_assistant_tokens num_assistant_tokens_schedule assistant_confidence_threshold
	assistant_lookbehind target_lookbehind is_assistant
	add_bos_token skip_special_tokens spaces_between_special_tokens speculative_ngram streaming stream
	name preset prompt extensions truncation_length max_context_length
	num_keep num_batch num_gpu main_gpu num_thread use_mmap use_mlock low_vram numa f16_kv`)

// advice says how to get what a manifest cannot hold.
var advice = byWord(map[string]string{
	"--max-tokens":                           "max_new_tokens max_length num_predict n_predict genamt",
	"--context-size":                         "num_ctx",
	"--guidance-scale and --negative-prompt": "guidance_scale",
})
