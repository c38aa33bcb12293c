package preset

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/wasmsample/wasmsample/internal/gguf"
	"github.com/wasmsample/wasmsample/internal/yamldoc"
)

// Read tells a preset's kind from its content. If from is one of [Sources], the settings are
// applied as that program would. The path names the file in messages.
//
// With an error that wraps [ErrNotAPreset], it returns what it read, which may be a manifest.
func Read(path string, r io.Reader, from string) (preset *Preset, content []byte, err error) {
	buffered := bufio.NewReader(r)
	start, err := buffered.Peek(len(gguf.Magic))
	if string(start) == gguf.Magic {
		preset, err = importGGUF(path, buffered, findSource(from))
		return preset, nil, err
	}
	if err == nil || errors.Is(err, io.EOF) {
		content, err = io.ReadAll(io.LimitReader(buffered, yamldoc.MaxBytes+1))
	}
	switch {
	case err != nil:
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	case len(content) > yamldoc.MaxBytes:
		return nil, nil, fmt.Errorf("%s: it is over the limit of %d MiB", path, yamldoc.MaxBytes>>20)
	}
	preset, err = importText(path, content, findSource(from))
	return preset, content, err
}

func importGGUF(path string, r io.Reader, from *source) (*Preset, error) {
	s, err := readGGUF(path, r)
	if err != nil {
		return nil, err
	}
	b := newBuilder(s, cmp.Or(from, &llamaCpp))
	if b.title = "a GGUF model's settings, as " + b.source.title + " applies them"; len(s.order) == 0 {
		b.Notes = append(b.Notes, path+" recommends no settings, so these are the defaults")
	}
	return b.build()
}

func readGGUF(path string, r io.Reader) (*settings, error) {
	const prefix = "general.sampling."
	found, err := gguf.ReadMetadata(r, prefix)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	s := new(settings)
	for _, key := range slices.Sorted(maps.Keys(found)) {
		s.set(key, placeIn(path, prefix+key), found[key])
	}
	return s, nil
}

func importText(path string, content []byte, from *source) (*Preset, error) {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(decoded)); modelfileStart.MatchString(text) {
		s, err := parseModelfile(path, text)
		if err != nil {
			return nil, err
		}
		return newBuilder(s, cmp.Or(from, &ollama)).build()
	}
	s, err := parseMap(path, decoded)
	switch {
	case err != nil:
		return nil, err
	case s.spells(sillyTavernKeys) || s.spells("temp rep_pen") && s.spells("sampler_priority samplers do_sample temperature_last"):
		return newSillyTavernBuilder(s, from).build()
	case from == nil:
		if from, err = detect(path, s, yamldoc.IsJSON(decoded)); err != nil {
			return nil, err
		}
	}
	return newBuilder(s, from).build()
}

// notAPreset keeps the message of its cause.
type notAPreset struct{ error }

func (notAPreset) Is(target error) bool { return target == ErrNotAPreset }

func parseMap(path string, text []byte) (*settings, error) {
	doc := &yamldoc.Source{Path: path, Kind: "preset"}
	root, err := doc.Root(text)
	if err != nil {
		return nil, notAPreset{err}
	}
	entries, err := doc.Entries(root, "a preset", 0)
	if err != nil {
		return nil, notAPreset{err}
	}
	if slices.ContainsFunc(entries, func(e yamldoc.Entry) bool {
		return strings.EqualFold(e.Key.Value, "stages") || e.Key.Value == "version"
	}) {
		return nil, notAPreset{fmt.Errorf("%s: it is a manifest already", path)}
	}
	s := new(settings)
	for _, e := range entries {
		value, err := doc.Value(e.Value, 0)
		if _, isNumber := value.(float64); isNumber && keyOf(strings.ToLower(e.Key.Value)) == "seed" {
			value = strings.TrimSuffix(e.Value.Value, ".0") // a float64 would lose digits
		}
		if err = cmp.Or(err, s.add(e.Key.Value, placeIn(fmt.Sprintf("%s:%d", path, e.Key.Line), e.Key.Value), value)); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// Each of these is spelled so by one source only, among those that are not ruled out before it.
const (
	sillyTavernKeys = "freq_pen presence_pen encoder_rep_pen dynatemp min_temp max_temp samplers_priorities grammar_string"
	koboldCppKeys   = "sampler_order rep_pen rep_pen_range rep_pen_slope sampler_seed"
	llamaCppKeys    = "samplers repeat_penalty repeat_last_n"
	webUIOnlyKeys   = "sampler_priority temperature_last repetition_penalty_range dynamic_temperature"
	modelConfigKeys = "transformers_version _from_model_config bos_token_id eos_token_id pad_token_id sequence_bias bad_words_ids"
	generateKeys    = "do_sample repetition_penalty no_repeat_ngram_size num_beams penalty_alpha max_new_tokens min_new_tokens epsilon_cutoff eta_cutoff"
)

func detect(path string, s *settings, isJSON bool) (*source, error) {
	switch {
	case s.spells(koboldCppKeys):
		return &koboldCpp, nil
	case s.spells(llamaCppKeys):
		return &llamaCpp, nil
	case s.spells(webUIOnlyKeys):
		return &webUI, nil
	case s.spells(modelConfigKeys) || isJSON && (s.spells(generateKeys) || strings.HasSuffix(strings.ToLower(path), "generation_config.json")):
		return &huggingFace, nil
	case !s.spells("do_sample") && !slices.ContainsFunc(s.order, isSamplerSetting):
		return nil, notAPreset{fmt.Errorf("%s: it has no sampler setting of any program that is known", path)}
	case !isJSON:
		return &webUI, nil
	}
	return nil, fmt.Errorf("%s: several programs have these settings, and their orders and defaults differ; say which with `manifest import --from %s`",
		path, strings.Join(Sources(), "|"))
}

func isSamplerSetting(key string) bool {
	_, isSwitch := switches[key]
	_, isDetail := details[key]
	return isDetail || isSwitch && key != "seed"
}
