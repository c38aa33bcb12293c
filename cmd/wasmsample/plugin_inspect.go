package main

import (
	"encoding/json"
	"errors"

	"github.com/spf13/cobra"

	"github.com/wasmsample/wasmsample/internal/devkit/describe"
)

func pluginInspectCommand() *cobra.Command {
	var f pluginFlags
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "inspect PLUGIN",
		Short: "Show a plugin's name, digest, parameters and imports",
		Args:  exactArgs(pluginArgument),
		RunE: commandBody(func(cmd *cobra.Command, args []string) error {
			found, plugin, err := f.open(cmd.Context(), args[0])
			report := describe.NewPlugin(found.Code, found.Signature)
			switch {
			case errors.Is(err, errUntrusted):
				cmd.PrintErrln("note: the plugin must run to give its name and parameters, but", errUntrusted)
			case err != nil:
				return err
			default:
				defer plugin.Close()
				report.Learn(plugin.Describe())
			}
			if asJSON {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(report)
			}
			return report.WriteText(cmd.OutOrStdout())
		}),
	}
	f.add(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the report as JSON, with the schema of the plugin's parameters")
	return cmd
}
