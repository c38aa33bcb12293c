package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/wasmsample/wasmsample/host/wasm"
	"github.com/wasmsample/wasmsample/host/wasm/apart"
	"github.com/wasmsample/wasmsample/internal/cachedir"
	"github.com/wasmsample/wasmsample/manifest"
)

// sandboxFlags are the operator's say over plugins.
type sandboxFlags struct {
	ceilings       ceilingFlag
	compileTimeout time.Duration
}

func (f *sandboxFlags) add(cmd *cobra.Command) {
	cmd.Flags().Var(&f.ceilings, "ceiling", "most that a plugin gets of a limit, whatever the manifest asks, as in memory=32MiB; may be repeated")
	f.compileTimeout = time.Minute
	cmd.Flags().Var(timeFlag{&f.compileTimeout}, "compile-timeout", "when to kill the child process that compiles a plugin; 0 compiles in this one")
}

func (f *sandboxFlags) options() manifest.Options {
	options := manifest.Options{CacheDir: cachedir.Compiled(), Ceilings: wasm.Limits(f.ceilings)}
	if f.compileTimeout != 0 {
		options.Precompile = apart.Compiler{Timeout: f.compileTimeout}.Precompile
	}
	return options
}

type ceilingFlag wasm.Limits

func (*ceilingFlag) Type() string   { return "LIMIT=VALUE" }
func (*ceilingFlag) String() string { return "" }

func (f *ceilingFlag) Set(text string) error {
	name, value, ok := strings.Cut(text, "=")
	if !ok {
		return errors.New("it must be a limit and its value, as in memory=32MiB")
	}
	return (*wasm.Limits)(f).Set(name, value)
}

// adviseOnLimit says where a limit that a plugin ran into is set.
func adviseOnLimit(err error) error {
	if fault, ok := errors.AsType[*wasm.Fault](err); ok && fault.Limit != "" {
		return fmt.Errorf("%w; the stage's `limits: {%s: …}` sets that", err, fault.Limit)
	}
	return err
}
