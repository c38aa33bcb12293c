package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/host/native"
	"github.com/wasmsample/wasmsample/internal/devkit/conform"
	"github.com/wasmsample/wasmsample/manifest"
)

type pluginCheckFlags struct {
	pluginFlags
	params      paramsFlag
	like, model string
	asJSON      bool
}

func pluginCheckCommand() *cobra.Command {
	var f pluginCheckFlags
	cmd := &cobra.Command{
		Use:   "check PLUGIN",
		Short: "Run the conformance suite on a plugin",
		Long: "Run the conformance suite on a plugin: the ABI, determinism, the laws of clone and reset, edge rows,\n" +
			"memory over a long run, and time and fuel per token. Each failure says what to change.",
		Example: `  wasmsample plugin check mine.wasm
  wasmsample plugin check mine.wasm --like min_p --params '{p: 0.1}'`,
		Args: cobra.MatchAll(exactly(pluginArgument), func(*cobra.Command, []string) (err error) {
			if f.like != "" {
				_, err = native.Describe(f.like)
			}
			return err
		}),
		RunE: work(func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) }),
	}
	f.add(cmd)
	addModelFlag(cmd, &f.model, "", "whose vocabulary replaces a made-up one")
	flags := cmd.Flags()
	flags.Var(&f.params, "params", "its parameters, as in a manifest: '{p: 0.1}' (default: its own, and made-up values for those it requires)")
	flags.Var(nameFlag{&f.like}, "like", "native `STAGE` to compare it with, which gets the parameters of the same names")
	flags.BoolVar(&f.asJSON, "json", false, "print a line of JSON for each check")
	_ = cmd.RegisterFlagCompletionFunc("like", cobra.FixedCompletions(native.Names(), cobra.ShellCompDirectiveNoFileComp)) // fails only for an unknown flag
	return cmd
}

func (f *pluginCheckFlags) run(cmd *cobra.Command, reference string) error {
	found, plugin, err := f.open(cmd.Context(), reference)
	if err != nil && found.Code != nil && !errors.Is(err, errUntrusted) && cmd.Context().Err() == nil {
		return errors.Join(f.print(cmd, conform.Unloadable(errors.Unwrap(err))), fmt.Errorf("%s does not load", reference))
	} else if err != nil {
		return err
	}
	defer plugin.Close()
	var lent manifest.Options
	release, err := lendVocab(cmd, f.model, &lent)
	if err != nil {
		return err
	}
	defer release()
	var failed []string
	for result := range conform.Run(cmd.Context(), conform.Subject{Plugin: plugin, Params: host.Params(f.params), Vocab: lent.Vocab, Like: f.like}) {
		if err := f.print(cmd, result); err != nil {
			return err
		}
		if result.Status == conform.Fail {
			failed = append(failed, result.Check)
		}
	}
	if failed != nil {
		return fmt.Errorf("%s fails: %s", reference, strings.Join(failed, ", "))
	}
	return cmd.Context().Err()
}

func (f *pluginCheckFlags) print(cmd *cobra.Command, result conform.Result) error {
	if f.asJSON {
		return json.NewEncoder(cmd.OutOrStdout()).Encode(result)
	}
	text := fmt.Sprintf("%-4s  %-16s %s\n", strings.ReplaceAll(string(result.Status), "fail", "FAIL"), result.Check, result.Detail)
	if result.Advice != "" {
		text += fmt.Sprintf("%23sto fix it: %s\n", "", result.Advice)
	}
	_, err := fmt.Fprint(cmd.OutOrStdout(), text)
	return err
}
