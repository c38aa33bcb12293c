package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wasmsample/wasmsample/host/wasm"
	"github.com/wasmsample/wasmsample/internal/devkit/scaffold"
	"github.com/wasmsample/wasmsample/internal/devkit/toolchain"
	"github.com/wasmsample/wasmsample/internal/plugin/oci"
	"github.com/wasmsample/wasmsample/internal/sandbox/contract"
)

func pluginCommand() *cobra.Command {
	return group("plugin", "Write, check, sign and publish plugins",
		pluginNewCommand(), pluginBuildCommand(), pluginInspectCommand(), pluginCheckCommand(),
		pluginKeygenCommand(), pluginSignCommand(), pluginVerifyCommand(), pluginPushCommand(), pluginPullCommand())
}

func pluginNewCommand() *cobra.Command {
	var language string
	cmd := &cobra.Command{
		Use:     "new DIR",
		Short:   "Start a plugin's project, which carries its SDK",
		Example: "  wasmsample plugin new --lang rust my_sampler",
		Args: cobra.MatchAll(exactly("a folder, whose name is the plugin's"), func(*cobra.Command, []string) error {
			language = strings.ToLower(language)
			if !slices.Contains(scaffold.Languages, language) {
				return fmt.Errorf("--lang must be one of %s", strings.Join(scaffold.Languages, ", "))
			}
			return nil
		}),
		RunE: work(func(cmd *cobra.Command, args []string) error {
			err := scaffold.New(language, args[0])
			if err == nil {
				cmd.PrintErrf("%s says how to build and run it\n", filepath.Join(args[0], "README.md"))
			}
			return err
		}),
	}
	cmd.Flags().StringVar(&language, "lang", "", "`LANGUAGE` to write it in: "+strings.Join(scaffold.Languages, ", "))
	_ = cmd.RegisterFlagCompletionFunc("lang", cobra.FixedCompletions(scaffold.Languages, cobra.ShellCompDirectiveNoFileComp)) // fails only for an unknown flag
	return cmd
}

func pluginBuildCommand() *cobra.Command {
	var output string
	cmd := &cobra.Command{
		Use:   "build [DIR]",
		Short: "Compile a project in Go, C or Rust, and print the module's path",
		Args:  cobra.MaximumNArgs(1),
		RunE: work(func(cmd *cobra.Command, args []string) error {
			dir := append(args, ".")[0]
			name, err := scaffold.Name(dir)
			if err != nil {
				return err
			}
			code, err := toolchain.Build(cmd.Context(), dir, cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			return saveAndName(cmd, cmp.Or(output, filepath.Join(dir, name+".wasm")), code)
		}),
	}
	cmd.Flags().VarP(nameFlag{&output}, "output", "o", "`FILE` to write (default: in DIR, under its name)")
	return cmd
}

// pluginFlags are for a command that loads one plugin, outside any manifest.
type pluginFlags struct {
	sandboxFlags
	trusted bool
}

const pluginArgument = "a plugin: a .wasm file, a bundled name or an oci:// reference"

func (f *pluginFlags) add(cmd *cobra.Command) {
	f.sandboxFlags.add(cmd)
	cmd.Flags().BoolVar(&f.trusted, "trusted", false, "run it even if it is an Extism plugin, which can hang this process")
	cmd.ValidArgsFunction = cobra.FixedCompletions([]string{"wasm"}, cobra.ShellCompDirectiveFilterFileExt)
}

var errUntrusted = errors.New(contract.WhyTrust + "; if you trust its author, add --trusted")

// open returns what it found even if that does not compile.
func (f *pluginFlags) open(ctx context.Context, reference string) (found oci.Artifact, plugin wasm.Plugin, err error) {
	found, err = f.find(ctx, reference)
	if err != nil {
		return found, nil, err
	}
	surroundings := f.options()
	options := wasm.Options{CacheDir: surroundings.CacheDir, Precompile: surroundings.Precompile}
	options.Limits, _ = wasm.Limits{}.Within(surroundings.Ceilings)
	switch {
	case !contract.IsExtism(found.Code):
		plugin, err = wasm.Compile(ctx, found.Code, options)
	case f.trusted:
		plugin, err = surroundings.Extism(ctx, found.Code, options)
	default:
		err = errUntrusted
	}
	return found, plugin, about(reference, err)
}
