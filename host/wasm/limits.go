package wasm

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/wasmsample/wasmsample/internal/suggest"
)

// Limits bound what a plugin can use. A field that is 0 has its default, from [DefaultLimits].
// docs/security.md explains each, under the name that a manifest gives it.
type Limits struct {
	// Fuel counts work, at about one unit an instruction. It runs out at the same point on any machine.
	Fuel, StartFuel, SequenceFuel int64
	// Timeout is for one call, and StartTimeout for all that start an instance.
	Timeout, StartTimeout time.Duration
	// These are in bytes. Log is for a whole sequence.
	Memory, Stack, State, Log, ModuleSize int64
	// Table is in entries. CompileEffort is in about microseconds, estimated before compiling.
	Table, CompileEffort int64
	// Rewinds is how many tokens may be taken back for each that the sequence has got forward.
	Rewinds int64
}

// DefaultLimits admit a Go plugin that sorts a whole vocabulary for each token.
func DefaultLimits() Limits {
	return Limits{
		Fuel: 1e10, StartFuel: 2e10, SequenceFuel: 1e13, Timeout: time.Second, StartTimeout: 5 * time.Second,
		Memory: 64 << 20, Stack: 4 << 20, State: 4 << 20, Log: 256 << 10, ModuleSize: 32 << 20,
		Table: 100_000, CompileEffort: 60e6, Rewinds: 16,
	}
}

// A unit reads and writes one kind of limit.
type unit struct {
	wanted string
	parse  func(text string) (float64, error)
	format func(value int64) string
}

var (
	count = unit{"a whole number, such as 1e9", func(text string) (float64, error) {
		return strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64)
	}, func(n int64) string { return strconv.FormatInt(n, 10) }}
	duration = unit{"a time, such as 50ms", func(text string) (float64, error) {
		d, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
		return float64(d), err
	}, func(n int64) string { return time.Duration(n).String() }}
	size = unit{"a size, such as 32MiB", func(text string) (float64, error) {
		n, err := humanize.ParseBytes(text)
		if strings.Contains(text, ",") { // which would be dropped, even from 1,5MiB
			n = 0
		}
		return float64(n), err
	}, func(n int64) string { return strings.Replace(humanize.IBytes(uint64(n)), ".0 ", " ", 1) }}
)

type field struct {
	name  string
	value *int64
	unit  *unit
}

func (l *Limits) fields() []field {
	return []field{
		{"fuel", &l.Fuel, &count}, {"start_fuel", &l.StartFuel, &count}, {"sequence_fuel", &l.SequenceFuel, &count},
		{"timeout", (*int64)(&l.Timeout), &duration}, {"start_timeout", (*int64)(&l.StartTimeout), &duration},
		{"memory", &l.Memory, &size}, {"stack", &l.Stack, &size}, {"state", &l.State, &size}, {"log", &l.Log, &size},
		{"module_size", &l.ModuleSize, &size}, {"table", &l.Table, &count}, {"compile_effort", &l.CompileEffort, &count},
		{"rewinds", &l.Rewinds, &count},
	}
}

func (l *Limits) field(name string) (field, error) {
	fields := l.fields()
	if i := slices.IndexFunc(fields, func(f field) bool { return f.name == name }); i >= 0 {
		return fields[i], nil
	}
	var names []string
	for _, f := range fields {
		names = append(names, f.name)
	}
	return field{}, errors.New(suggest.Unknown("limit", name, names))
}

// Set changes one limit, given as in a manifest: Set("memory", "32MiB").
func (l *Limits) Set(name, text string) error {
	f, err := l.field(name)
	if err != nil {
		return err
	}
	value, err := f.unit.parse(strings.TrimSpace(text))
	switch {
	case err != nil || !(value >= 1) || value != math.Trunc(value):
		return fmt.Errorf("%s must be %s, and above 0, but is %.20q", name, f.unit.wanted, text)
	case f.value == &l.Memory && value < pageSize:
		return fmt.Errorf("memory must be at least 64KiB, but is %.20q", text)
	}
	*f.value = int64(min(value, most))
	return nil
}

// most is as good as no limit, and leaves room for sums.
const most = 1 << 60

// Within returns the limits with their defaults, each lowered to its ceiling unless that is 0.
// It also names those that were set, and that a ceiling lowered.
func (l Limits) Within(ceilings Limits) (bounded Limits, lowered []string) {
	defaults := DefaultLimits()
	fallbacks, tops := defaults.fields(), ceilings.fields()
	for i, f := range l.fields() {
		asked, ceiling := *f.value, *tops[i].value
		*f.value = min(asked, most)
		if asked <= 0 {
			*f.value = *fallbacks[i].value
		}
		if ceiling > 0 && *f.value > ceiling {
			*f.value = ceiling
			if asked > 0 {
				lowered = append(lowered, f.name)
			}
		}
	}
	return l, lowered
}

// An overLimit error names the limit that was passed.
type overLimit struct{ limit, message string }

func (e *overLimit) Error() string { return e.message }

// over returns an error that reads "<what> the <name> limit of <its value>".
func (l Limits) over(what, name string) *overLimit {
	f, _ := l.field(name)
	return &overLimit{name, fmt.Sprintf("%s the %s limit of %s", what, name, f.unit.format(*f.value))}
}
