package main

import (
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/wasmsample/wasmsample/host/native"
	"github.com/wasmsample/wasmsample/internal/describe"
)

func stagesCommand() *cobra.Command {
	var asJSON bool
	var stages []describe.Stage
	cmd := &cobra.Command{
		Use:       "stages [NAME...]",
		Short:     "Describe the built-in stages and their parameters",
		Example:   "  wasmsample stages dry xtc",
		ValidArgs: native.Names(),
		Args: func(_ *cobra.Command, names []string) (err error) {
			stages, err = describe.Stages(names)
			return err
		},
		RunE: work(func(cmd *cobra.Command, _ []string) error {
			if asJSON {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(stages)
			}
			return describe.WriteText(cmd.OutOrStdout(), stages)
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print each stage with the JSON Schema of its parameters")
	return cmd
}
