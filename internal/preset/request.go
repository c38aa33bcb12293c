package preset

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
)

// RequestFields are the sampling fields of a request to llama-server, OpenAI's among them.
var RequestFields = strings.Fields(`temperature top_p top_k min_p typical_p top_n_sigma min_keep dynatemp_range dynatemp_exponent
	repeat_penalty repeat_last_n frequency_penalty presence_penalty dry_multiplier dry_base dry_allowed_length dry_penalty_last_n
	dry_sequence_breakers xtc_probability xtc_threshold mirostat mirostat_tau mirostat_eta adaptive_target adaptive_decay
	samplers logit_bias ignore_eos`)

// Defaults are a model's recommended settings. The zero value has none, which leaves llama.cpp's.
type Defaults map[string]any

// ReadDefaults reads a GGUF file.
func ReadDefaults(path string) (Defaults, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	s, err := readGGUF(path, file)
	if err != nil {
		return nil, err
	}
	d := Defaults{}
	for key, setting := range s.byKey {
		d[key] = setting.value
	}
	if _, err := newBuilder(s, &llamaCpp).build(); err != nil {
		return nil, err
	}
	return d, nil
}

func settingsOf(layers ...map[string]any) *settings {
	s := new(settings)
	for _, layer := range layers {
		for _, key := range slices.Sorted(maps.Keys(layer)) {
			s.set(key, key, layer[key])
		}
	}
	return s
}

// Chain returns the manifest that llama-server would use for some of [RequestFields]. An error starts with its field.
func (d Defaults) Chain(fields map[string]any) ([]byte, error) {
	p, err := buildRequest(settingsOf(d, fields), &llamaCpp)
	if err != nil {
		return nil, err
	}
	return p.Manifest(), nil
}

// Additions returns a manifest with only the stages that the fields switch on, to go before another
// chain, or nil if there are none.
func Additions(fields map[string]any) ([]byte, error) {
	defaults := map[string]float64{"dry_penalty_last_n": llamaDRYRange}
	p, err := buildRequest(settingsOf(fields), &source{title: llamaCpp.title, defaults: defaults, arrange: arrangeLlamaCpp})
	if err != nil {
		return nil, err
	}
	last := p.stages[len(p.stages)-1]
	if last.name != "dist" {
		return nil, fmt.Errorf("%s cannot be added to a chain, which selects the token itself", strings.TrimSuffix(last.params[0].key, "_mode"))
	}
	p.stages = p.stages[:len(p.stages)-1]
	if len(p.stages) == 0 {
		return nil, nil
	}
	return p.Manifest(), nil
}

// buildRequest refuses what a preset is only warned of, unless llama-server passes over it too.
func buildRequest(s *settings, from *source) (*Preset, error) {
	p, err := newBuilder(s, from).build()
	if err != nil {
		return nil, err
	}
	for _, warning := range p.Warnings {
		if strings.Contains(warning, " has ") {
			return nil, errors.New(warning)
		}
	}
	return p, nil
}
