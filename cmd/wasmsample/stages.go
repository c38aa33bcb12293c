package main

import (
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/wasmsample/wasmsample/internal/devkit/describe"
)

func stagesCommand() *cobra.Command {
	var asJSON bool
	var stages []describe.Stage
	cmd := &cobra.Command{
		Use:       "stages [NAME...]",
		Short:     "Describe the native stages and the bundled plugins, with their parameters",
		Example:   "  wasmsample stages dry xtc",
		ValidArgs: describe.Names(),
		Args: func(cmd *cobra.Command, names []string) (err error) {
			stages, err = describe.Stages(cmd.Context(), names)
			return err
		},
		RunE: commandBody(func(cmd *cobra.Command, _ []string) error {
			if asJSON {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(stages)
			}
			return describe.WriteText(cmd.OutOrStdout(), stages)
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print each stage with the JSON Schema of its parameters")
	return cmd
}
