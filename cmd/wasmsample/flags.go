package main

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/seed"
	"github.com/wasmsample/wasmsample/internal/yamldoc"
	"github.com/wasmsample/wasmsample/llama"
)

// A seedFlag has a nil value until it is given. No number can mean "not given", because even -1 must override
// a manifest's seed.
type seedFlag struct{ value *int64 }

func (*seedFlag) Type() string   { return "N" }
func (*seedFlag) String() string { return "" }

func (f *seedFlag) Set(text string) error {
	value, err := seed.Parse(text)
	f.value = &value
	return err
}

func (f *seedFlag) or(fallback int64) int64 {
	if f.value == nil {
		return fallback
	}
	return *f.value
}

// A nameFlag is a string that must not be empty. An empty value usually comes from an unset shell variable.
type nameFlag struct{ value *string }

func (nameFlag) Type() string     { return "NAME" }
func (f nameFlag) String() string { return *f.value }

func (f nameFlag) Set(text string) error {
	*f.value = text
	if text == "" {
		return errors.New("it is empty")
	}
	return nil
}

// A onceFlag refuses a second, different value. Taking the last value would silently drop a model or a file.
type onceFlag struct {
	pflag.Value
	given *string
}

var errRepeated = errors.New("it takes one value, and was given two")

func (f *onceFlag) Set(text string) error {
	if f.given != nil && *f.given != text {
		return errRepeated
	}
	f.given = &text
	return f.Value.Set(text)
}

// refuseRepeatedNames wraps in a [onceFlag] each flag that takes a single name or text, in a command and its
// subcommands. For a number, a later value still overrides an earlier one.
func refuseRepeatedNames(cmd *cobra.Command) {
	for _, flags := range []*pflag.FlagSet{cmd.Flags(), cmd.PersistentFlags()} {
		flags.VisitAll(func(flag *pflag.Flag) {
			if _, isName := flag.Value.(nameFlag); isName || flag.Value.Type() == "string" {
				flag.Value = &onceFlag{Value: flag.Value}
			}
		})
	}
	for _, child := range cmd.Commands() {
		refuseRepeatedNames(child)
	}
}

// explainFlagError omits the flag's value from an error if the value may hold a password or a secret parameter.
func explainFlagError(_ *cobra.Command, err error) error {
	bad, ok := errors.AsType[*pflag.InvalidValueError](err)
	if !ok {
		return err
	}
	if _, isParams := bad.GetFlag().Value.(*paramsFlag); isParams || errors.Is(err, errRepeated) {
		return fmt.Errorf("--%s: %w", bad.GetFlag().Name, bad.Unwrap())
	}
	return err
}

// A countFlag is a whole decimal number within bounds.
type countFlag struct {
	value       *int
	least, most int
}

func newCountFlag(value *int, least, most int) countFlag {
	return countFlag{value: value, least: least, most: most}
}

func (countFlag) Type() string     { return "N" }
func (f countFlag) String() string { return strconv.Itoa(*f.value) }

func (f countFlag) Set(text string) error {
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil || int(n) < f.least || int(n) > f.most {
		return fmt.Errorf("must be a whole number from %d to %d", f.least, f.most)
	}
	*f.value = int(n)
	return nil
}

// A timeFlag is a duration that is not negative. Besides Go's units, it accepts whole days, such as 90d.
type timeFlag struct{ value *time.Duration }

func (timeFlag) Type() string     { return "TIME" }
func (f timeFlag) String() string { return f.value.String() }

func (f timeFlag) Set(text string) error {
	if number, isDays := strings.CutSuffix(text, "d"); isDays {
		if days, err := strconv.ParseUint(number, 10, 16); err == nil {
			text = fmt.Sprintf("%dh", 24*days)
		}
	}
	duration, err := time.ParseDuration(text)
	if err != nil || duration < 0 {
		return errors.New("it must be a time, such as 30s, 12h or 90d")
	}
	*f.value = duration
	return nil
}

// A historyFlag is a list of token ids, separated by commas or spaces. Giving the flag again adds to the list.
type historyFlag []host.Token

func (*historyFlag) Type() string   { return "IDS" }
func (*historyFlag) String() string { return "" }

func (f *historyFlag) Set(text string) error {
	for field := range strings.FieldsSeq(strings.ReplaceAll(strings.Trim(text, "[] "), ",", " ")) {
		id, err := strconv.ParseInt(field, 10, 32)
		if err != nil {
			return fmt.Errorf("%.20q is not a token id", field)
		}
		*f = append(*f, host.Token(id))
	}
	return nil
}

// A loraFlag collects adapters, each a path with an optional scale after a colon.
type loraFlag []llama.Adapter

func (*loraFlag) Type() string   { return "FILE[:scale]" }
func (*loraFlag) String() string { return "" }

func (f *loraFlag) Set(text string) error {
	colon := strings.LastIndexByte(text, ':')
	// The colon is part of the path if a separator follows it, or if the whole text names a file.
	if colon <= 0 || strings.ContainsAny(text[colon:], `/\`) || fileExists(text) {
		*f = append(*f, llama.Adapter{Path: text, Scale: 1})
		return nil
	}
	scale, err := strconv.ParseFloat(text[colon+1:], 32)
	if err != nil || math.IsNaN(scale) || math.IsInf(scale, 0) {
		return errors.New("the scale after the colon must be a number, such as 0.5")
	}
	*f = append(*f, llama.Adapter{Path: text[:colon], Scale: float32(scale)})
	return nil
}

func fileExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// A paramsFlag is a map in YAML or JSON. Giving the flag again adds to the map.
type paramsFlag host.Params

func (*paramsFlag) Type() string   { return "MAP" }
func (*paramsFlag) String() string { return "" }

func (f *paramsFlag) Set(text string) error {
	doc := &yamldoc.Source{Path: "its value", Kind: "map"}
	root, err := doc.Root([]byte(text))
	if err != nil {
		return err
	}
	value, err := doc.Value(root, 0)
	if err != nil {
		return err
	}
	given, ok := value.(map[string]any)
	if !ok {
		return errors.New("it must be a map, such as '{p: 0.1}'")
	}
	if *f == nil {
		*f = paramsFlag{}
	}
	maps.Copy(*f, given)
	return nil
}

// markRequired makes a flag mandatory.
func markRequired(cmd *cobra.Command, flag string) {
	_ = cmd.MarkFlagRequired(flag) // fails only for an unknown flag
}

// completeFlagWith offers a fixed list of values for a flag in shell completion.
func completeFlagWith(cmd *cobra.Command, flag string, values []string) {
	complete := cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)
	_ = cmd.RegisterFlagCompletionFunc(flag, complete) // fails only for an unknown flag
}
