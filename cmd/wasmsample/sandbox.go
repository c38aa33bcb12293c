package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/wasmsample/wasmsample/host/extism"
	"github.com/wasmsample/wasmsample/host/wasm"
	"github.com/wasmsample/wasmsample/host/wasm/apart"
	"github.com/wasmsample/wasmsample/internal/cachedir"
	"github.com/wasmsample/wasmsample/internal/plugin/fetch"
	"github.com/wasmsample/wasmsample/internal/plugin/oci"
	"github.com/wasmsample/wasmsample/internal/plugin/signing"
	"github.com/wasmsample/wasmsample/internal/source"
	"github.com/wasmsample/wasmsample/manifest"
)

// sandboxFlags are the operator's settings for plugins: whose to trust, and how much they may use.
type sandboxFlags struct {
	ceilings       ceilingFlag
	keys           keysFlag
	compileTimeout time.Duration
	registry       *oci.Client // shared, so that a tag resolves to the same module throughout a run
}

func (f *sandboxFlags) add(cmd *cobra.Command) {
	f.addFetchFlags(cmd)
	f.addCompileTimeoutFlag(cmd)
}

// addFetchFlags adds the flags for a command that fetches plugins but runs none.
func (f *sandboxFlags) addFetchFlags(cmd *cobra.Command) {
	f.addCeilingFlag(cmd)
	cmd.Flags().Var(&f.keys, "trusted-key", "require every plugin that is not bundled to be signed by this "+
		"public key, given as a file or as the key itself; may be repeated")
	dir, _ := cachedir.Path("oci") // the client also works without a cache
	f.registry = &oci.Client{CacheDir: dir}
}

// addRunFlags adds the flags for a command that runs plugins but fetches none.
func (f *sandboxFlags) addRunFlags(cmd *cobra.Command) {
	f.addCeilingFlag(cmd)
	f.addCompileTimeoutFlag(cmd)
}

func (f *sandboxFlags) addCeilingFlag(cmd *cobra.Command) {
	cmd.Flags().Var(&f.ceilings, "ceiling", "maximum for one of a plugin's limits, whatever the manifest asks for, "+
		"such as memory=32MiB; may be repeated")
}

func (f *sandboxFlags) addCompileTimeoutFlag(cmd *cobra.Command) {
	f.compileTimeout = time.Minute
	cmd.Flags().Var(timeFlag{&f.compileTimeout}, "compile-timeout",
		"time limit for the child process that compiles a plugin; 0 compiles in this process, with no limit")
}

func (f *sandboxFlags) options() manifest.Options {
	options := manifest.Options{
		CacheDir: cachedir.Compiled(),
		Ceilings: wasm.Limits(f.ceilings),
		Pull:     f.registry.Pull,
		Extism:   extism.Compile,
	}
	if len(f.keys) > 0 {
		options.Verify = signing.Keyring(f.keys).Verify
		f.registry.Verify = options.Verify
	}
	if f.compileTimeout != 0 {
		options.Precompile = apart.Compiler{Timeout: f.compileTimeout}.Precompile
	}
	return options
}

func (f *sandboxFlags) finder(dir string) fetch.Finder {
	return fetch.Finder{
		Registry: f.registry,
		Dir:      dir,
		Ceilings: wasm.Limits(f.ceilings),
		Keys:     signing.Keyring(f.keys),
	}
}

func (f *sandboxFlags) find(ctx context.Context, reference string) (oci.Artifact, error) {
	found, err := f.finder("").Find(ctx, reference)
	return found, prefixError(reference, err)
}

// A keysFlag collects public keys. Each value is a key, or else the path of a file that holds one.
type keysFlag signing.Keyring

func (*keysFlag) Type() string   { return "KEY" }
func (*keysFlag) String() string { return "" }

func (f *keysFlag) Set(text string) error {
	keys := (*signing.Keyring)(f)
	if err := keys.Add([]byte(text)); err == nil {
		return nil
	}
	content, err := source.ReadFile(text, source.MaxSignatureBytes)
	if err != nil {
		return err
	}
	return keys.Add(content)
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

// adviseOnLimit adds to the error of a plugin that exceeded a limit how to change that limit.
func adviseOnLimit(err error) error {
	if fault, ok := errors.AsType[*wasm.Fault](err); ok && fault.Limit != "" {
		return fmt.Errorf("%w; the stage's `limits: {%s: …}` sets that limit", err, fault.Limit)
	}
	return err
}
