package preset

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A Flag is a sampling flag. Those that llama.cpp's tools also have use the same names.
type Flag struct {
	Name, Alias, Short string
	Argument           string // empty for a flag that takes none
	Usage              string

	key string
	// parse turns an argument into the setting's value, given its value from earlier uses of the flag.
	// If parse is nil, the value is the argument.
	parse func(text string, earlier any) (any, error)
}

// Flags lists the sampling flags, in the order of their stages.
func Flags() []Flag {
	flags := []Flag{{
		Name: "samplers", Argument: "NAMES", key: orderKey,
		Usage: "the samplers in order, separated by semicolons; adaptive_p and infill can be listed too " +
			"(default " + llamaOrder + ")",
	}, {
		Name: "sampler-seq", Alias: "sampling-seq", Argument: "LETTERS", key: orderKey, parse: parseLetters,
		Usage: "the samplers in order, as one letter each; also --sampling-seq (default edskypmxt)",
	}, {
		Name: "logit-bias", Short: "l", Argument: "ID+BIAS", key: biasKey, parse: appendBias,
		Usage: "add to one token's logit, as in 15043+1 or 15043-inf; may be repeated",
	}}
	for _, field := range fieldList() {
		flags = append(flags, field.flag())
	}
	return flags
}

func (f declaredField) flag() Flag {
	ownName := strings.ReplaceAll(f.Field, "_", "-")
	flag := Flag{Name: cmp.Or(f.Flag, ownName), Usage: f.summary(), key: f.Field}
	switch f.kind {
	case "boolean": // takes no argument
	case "number":
		flag.Argument = "X"
	case "integer":
		flag.Argument = "N"
	case "array":
		flag.Argument = "TEXT"
		flag.parse = appendText
		flag.Usage += `; repeat the flag for each, or give "none" for an empty list`
	default:
		flag.Argument = "TEXT"
	}
	if flag.Name != ownName && f.kind != "array" { // a list's flag takes one item, so its name is singular
		flag.Alias = ownName
		flag.Usage += "; also --" + ownName
	}
	if f.kind == "number" || f.kind == "integer" {
		flag.Usage += "; default " + f.llamaDefault()
	}
	return flag
}

func (f declaredField) llamaDefault() string {
	unset := settings{defaults: llamaCpp.defaults}
	value := unset.number(f.Field)
	if f.Off != nil && !f.IsOn(value) {
		return "off"
	}
	return fmt.Sprint(value)
}

// Set records one use of a flag.
func (s *Sampling) Set(f Flag, text string) error {
	var value any = text
	if f.parse != nil {
		var err error
		value, err = f.parse(text, s.given.get(f.key))
		if err != nil {
			return err
		}
	}
	s.given.set(f.key, "--"+f.Name, value)
	return nil
}

var llamaLetters = map[rune]string{
	'e': "penalties", 'd': "dry", 's': "top_n_sigma", 'k': "top_k", 'y': "typ_p", 'p': "top_p", 'm': "min_p",
	'x': "xtc", 't': "temperature", 'i': "infill", 'a': "adaptive_p",
}

func parseLetters(text string, _ any) (any, error) {
	names := []any{}
	for _, letter := range text {
		if llamaLetters[letter] == "" {
			return nil, fmt.Errorf("%q stands for no sampler; the letters are edskypmxtia", letter)
		}
		names = append(names, llamaLetters[letter])
	}
	return names, nil
}

var biasArgument = regexp.MustCompile(`^(\d+)([+-].+)$`)

func appendBias(text string, earlier any) (any, error) {
	match := biasArgument.FindStringSubmatch(text)
	if match == nil {
		return nil, errors.New("it must be a token id and a signed number, such as 15043+1")
	}
	pairs, _ := earlier.([]any)
	return append(pairs, []any{match[1], match[2]}), nil
}

var unescape = strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\t`, "\t", `\"`, `"`, `\'`, `'`, `\\`, `\`)

func appendText(text string, earlier any) (any, error) {
	if text == "none" {
		return []any{}, nil
	}
	texts, _ := earlier.([]any)
	return append(slices.Clip(texts), unescape.Replace(text)), nil
}
