package preset

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
)

// A Flag is one of the sampling flags of llama.cpp's tools.
type Flag struct {
	Name, Alias, Short string
	Argument           string // empty for a flag that takes none
	Usage              string
}

// Flags lists them in the order of the default chain.
var Flags = []Flag{
	{Name: "samplers", Argument: "NAMES", Usage: "samplers in order, between semicolons; also adaptive_p and infill (default " + llamaOrder + ")"},
	{Name: "sampler-seq", Alias: "sampling-seq", Argument: "LETTERS", Usage: "the same, a letter each (default edskypmxt)"},
	{Name: "logit-bias", Short: "l", Argument: "ID+BIAS", Usage: "add to one token's logit, as in 15043+1 or 15043-inf; may be repeated"},
	{Name: "ignore-eos", Usage: "ban the tokens that end generation"},
	{Name: "repeat-penalty", Argument: "X", Usage: "penalties: repeat"},
	{Name: "frequency-penalty", Argument: "X", Usage: "penalties: frequency"},
	{Name: "presence-penalty", Argument: "X", Usage: "penalties: presence"},
	{Name: "repeat-last-n", Argument: "N", Usage: "penalties: last_n"},
	{Name: "dry-multiplier", Argument: "X", Usage: "dry: multiplier"},
	{Name: "dry-base", Argument: "X", Usage: "dry: base"},
	{Name: "dry-allowed-length", Argument: "N", Usage: "dry: allowed_length"},
	{Name: "dry-penalty-last-n", Argument: "N", Usage: "dry: last_n"},
	{Name: "dry-sequence-breaker", Argument: "TEXT", Usage: "dry: one of the breakers, in place of the default ones, or none; may be repeated"},
	{Name: "top-nsigma", Alias: "top-n-sigma", Argument: "X", Usage: "top_n_sigma: n"},
	{Name: "top-k", Argument: "N", Usage: "top_k: k"},
	{Name: "typical", Alias: "typical-p", Argument: "X", Usage: "typical: p"},
	{Name: "top-p", Argument: "X", Usage: "top_p: p"},
	{Name: "min-p", Argument: "X", Usage: "min_p: p"},
	{Name: "xtc-probability", Argument: "X", Usage: "xtc: probability"},
	{Name: "xtc-threshold", Argument: "X", Usage: "xtc: threshold"},
	{Name: "temp", Alias: "temperature", Argument: "X", Usage: "temperature: t"},
	{Name: "dynatemp-range", Argument: "X", Usage: "temperature: range"},
	{Name: "dynatemp-exp", Argument: "X", Usage: "temperature: exponent"},
	{Name: "adaptive-target", Argument: "X", Usage: "adaptive_p: target; it must also be among the samplers"},
	{Name: "adaptive-decay", Argument: "X", Usage: "adaptive_p: decay"},
	{Name: "mirostat", Argument: "N", Usage: "mirostat: version; it replaces every sampler but the temperature"},
	{Name: "mirostat-ent", Argument: "X", Usage: "mirostat: tau"},
	{Name: "mirostat-lr", Argument: "X", Usage: "mirostat: eta"},
}

// Help is the usage, with the default of a number.
func (f Flag) Help() string {
	if f.Alias != "" {
		f.Usage += "; also --" + f.Alias
	}
	if f.Argument != "X" && f.Argument != "N" {
		return f.Usage
	}
	key := keyOf(strings.ReplaceAll(f.Name, "-", "_"))
	x := (&settings{defaults: llamaCpp.defaults}).number(key)
	if off, isSwitch := switches[key]; isSwitch && x == off {
		return f.Usage + " (default off)"
	} else if isSwitch {
		return fmt.Sprintf("%s; %v is off (default %v)", f.Usage, off, x)
	}
	return fmt.Sprintf("%s (default %v)", f.Usage, x)
}

// Arguments hold the flags that were given. The zero value has none.
type Arguments struct {
	given            settings
	biases, breakers []any
}

// Any reports whether a flag was given.
func (a *Arguments) Any() bool { return len(a.given.order) > 0 }

var (
	biasArgument = regexp.MustCompile(`^(\d+)([+-].+)$`)
	unescape     = strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\t`, "\t", `\"`, `"`, `\'`, `'`, `\\`, `\`)
	letters      = map[rune]string{
		'e': "penalties", 'd': "dry", 's': "top_n_sigma", 'k': "top_k", 'y': "typ_p", 'p': "top_p", 'm': "min_p", 'x': "xtc",
		't': "temperature", 'i': "infill", 'a': "adaptive_p",
	}
)

// Set records one use of a flag.
func (a *Arguments) Set(f Flag, text string) error {
	key, value := f.Name, any(text)
	switch f.Name {
	case "sampler-seq":
		names := []any{}
		for _, letter := range text {
			if letters[letter] == "" {
				return fmt.Errorf("%q stands for no sampler; the letters are edskypmxtia", letter)
			}
			names = append(names, letters[letter])
		}
		key, value = "samplers", names
	case "logit-bias":
		match := biasArgument.FindStringSubmatch(text)
		if match == nil {
			return errors.New("it must be a token id and a signed number, such as 15043+1")
		}
		a.biases = append(a.biases, []any{match[1], match[2]})
		value = a.biases
	case "dry-sequence-breaker":
		a.breakers = append(a.breakers, unescape.Replace(text))
		if text == "none" {
			a.breakers = []any{}
		}
		key, value = "dry_sequence_breakers", a.breakers
	}
	a.given.set(key, "--"+f.Name, value)
	return nil
}

// Preset is the chain that llama.cpp's tools would build: each flag beats the settings of the
// GGUF model, if there is a path to one, and those beat the defaults. A model whose settings are
// not valid can still be run, with a warning.
func (a *Arguments) Preset(model string) (*Preset, error) {
	plain, err := a.over(new(settings))
	if model == "" || err != nil {
		return plain, err
	}
	p, err := a.overModel(model)
	if err != nil {
		p = plain
		p.Warnings = append(p.Warnings, "the model's recommended settings are not used: "+err.Error())
	}
	return p, nil
}

// Over is [Arguments.Preset] for a model whose settings have been read.
func (a *Arguments) Over(d Defaults) (*Preset, error) { return a.over(settingsOf(d)) }

func (a *Arguments) overModel(path string) (*Preset, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	s, err := readGGUF(path, file)
	if err != nil {
		return nil, err
	}
	return a.over(s)
}

func (a *Arguments) over(s *settings) (*Preset, error) {
	b := newBuilder(s, &llamaCpp)
	if len(s.order) > 0 {
		b.Notes = append(b.Notes, "the model's recommended settings are the defaults; manifest import shows them")
	}
	for _, key := range a.given.order {
		s.set(key, a.given.byKey[key].place, a.given.byKey[key].value)
	}
	return b.build()
}
