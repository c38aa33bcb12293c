package main

import (
	"cmp"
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

// seedFlag is nil inside until it is given, since -1 must override a manifest's seed too.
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

// nameFlag refuses an empty value, such as an unset shell variable gives.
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

// onceFlag refuses a second, different value, where taking the last would drop a model or a file in silence.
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

// refuseRepeatedNames covers each flag that takes one name or text. A later number still overrides an earlier one.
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

// explainFlagError leaves out a value that may hold a password or a secret parameter.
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

// countFlag is a decimal number within bounds.
type countFlag struct {
	value       *int
	least, most int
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

// timeFlag refuses a negative duration, and also takes whole days.
type timeFlag struct{ value *time.Duration }

func (timeFlag) Type() string     { return "TIME" }
func (f timeFlag) String() string { return f.value.String() }

func (f timeFlag) Set(text string) (err error) {
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		text = fmt.Sprint(24*days, "h")
	}
	*f.value, err = time.ParseDuration(text)
	if err != nil || *f.value < 0 {
		return errors.New("it must be a time, such as 30s, 12h or 90d")
	}
	return nil
}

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

type loraFlag []llama.Adapter

func (*loraFlag) Type() string   { return "FILE[:scale]" }
func (*loraFlag) String() string { return "" }

func (f *loraFlag) Set(text string) error {
	adapter := llama.Adapter{Path: text, Scale: 1}
	// A colon can also be part of a path.
	if _, err := os.Stat(text); err != nil {
		if colon := strings.LastIndexByte(text, ':'); colon > 0 && !strings.ContainsAny(text[colon:], `/\`) {
			scale, err := strconv.ParseFloat(text[colon+1:], 32)
			if err != nil || math.IsNaN(scale) || math.IsInf(scale, 0) {
				return errors.New("the scale after the colon must be a number, such as 0.5")
			}
			adapter = llama.Adapter{Path: text[:colon], Scale: float32(scale)}
		}
	}
	*f = append(*f, adapter)
	return nil
}

// paramsFlag is a map in YAML or JSON. Giving it again adds to it.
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
	given, ok := value.(map[string]any)
	if err != nil || !ok {
		return cmp.Or(err, errors.New("it must be a map, such as '{p: 0.1}'"))
	}
	if *f == nil {
		*f = paramsFlag{}
	}
	maps.Copy(*f, given)
	return nil
}
