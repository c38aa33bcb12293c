package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/wasmsample/wasmsample/manifest"
)

func checkCommand() *cobra.Command {
	var model string
	cmd := &cobra.Command{
		Use:   "check FILE",
		Short: "Validate a manifest",
		Long:  "Validate a manifest: its stages and parameters, that its plugins start, and that it selects a token.",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return errors.New("give one manifest file")
			}
			return nil
		},
		ValidArgsFunction: cobra.FixedCompletions(manifestExtensions, cobra.ShellCompDirectiveFilterFileExt),
		RunE: work(func(cmd *cobra.Command, args []string) error {
			var options manifest.Options
			release, err := lendVocab(cmd, model, &options)
			if err != nil {
				return err
			}
			defer release()
			recipe, err := loadRecipe(cmd, args[0], options)
			if lacksOnlyAVocab(err) && model == "" {
				cmd.PrintErrf("%v; give one with --model to finish the check\n", err)
				cmd.Printf("%s: ok, as far as can be told without a model\n", args[0])
				return nil
			} else if err != nil {
				return err
			}
			cmd.Printf("%s: ok\n", args[0])
			return recipe.Close()
		}),
	}
	addModelFlag(cmd, &model, "", "that lends its vocabulary")
	return cmd
}
