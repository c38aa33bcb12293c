package main

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/internal/devkit/describe"
)

var update = flag.Bool("update", false, "rewrite the generated docs")

// generatedMark ends the part of a page that is written by hand.
const generatedMark = "<!-- The rest is written by `make docs`. -->\n"

func TestGeneratedDocsAreCurrent(t *testing.T) {
	stages, err := describe.Stages(t.Context(), nil)
	require.NoError(t, err)
	flags := commandSections(rootCommand()) + "\n## Sampling flags\n" + flagTable(samplingFlags(nil))
	for name, want := range map[string]string{
		"stages.md":            describe.Markdown(stages),
		"flags.md":             flags,
		"manifest.schema.json": succeed(t, "", "manifest", "schema").stdout,
	} {
		path := "../../docs/" + name
		got, err := os.ReadFile(path)
		require.NoError(t, err)
		if introduction, _, found := strings.Cut(string(got), generatedMark); found {
			want = introduction + generatedMark + want
		}
		if *update {
			require.NoError(t, os.WriteFile(path, []byte(want), 0o644))
		} else {
			assert.Equal(t, want, string(got), "docs/%s is stale; run `make docs`", name)
		}
	}
}

func commandSections(cmd *cobra.Command) string {
	var text string
	if cmd.HasAvailableLocalFlags() || !cmd.HasSubCommands() {
		usage := strings.TrimSuffix(cmd.UseLine(), " [flags]")
		text = fmt.Sprintf("\n## %s\n\n%s.\n%s", usage, cmd.Short, flagTable(cmd.LocalFlags()))
	}
	for _, child := range cmd.Commands() {
		text += commandSections(child)
	}
	return text
}

func flagTable(flags *pflag.FlagSet) string {
	var rows string
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		argument, usage := pflag.UnquoteUsage(f)
		name := strings.TrimSpace("--" + f.Name + " " + argument)
		if f.Shorthand != "" {
			name = "-" + f.Shorthand + ", " + name
		}
		if !slices.Contains([]string{"", "false", "0", "[]"}, f.DefValue) {
			usage += " (default `" + f.DefValue + "`)"
		}
		rows += fmt.Sprintf("| `%s` | %s |\n", name, usage)
	})
	if rows == "" {
		return ""
	}
	return "\n| flag | meaning |\n|---|---|\n" + rows
}
