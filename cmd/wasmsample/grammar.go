package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/host/native"
	"github.com/wasmsample/wasmsample/internal/grammar"
	"github.com/wasmsample/wasmsample/manifest"
)

func grammarCommand() *cobra.Command {
	var model, root string
	cmd := &cobra.Command{
		Use:   "check GRAMMAR [TEXT_FILE]",
		Short: "Validate a grammar, and a text against it",
		Long: "Validate a grammar, and a text against it. GRAMMAR is a file of GBNF, or if its name ends in .json, a\n" +
			"JSON Schema. Either file may be - for standard input.",
		Example: `  echo '{"age": 7}' | wasmsample grammar check person.json -`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) < 1 || len(args) > 2 || len(args) == 2 && args[0] == "-" && args[1] == "-" {
				return errors.New("give a grammar's file, and then perhaps a text's")
			}
			return nil
		},
		RunE: commandBody(func(cmd *cobra.Command, args []string) error {
			var lent manifest.Options
			release, err := loadVocab(cmd, model, &lent)
			if err != nil {
				return err
			}
			defer release()
			name, text, err := readUpTo(cmd, args[0], grammar.MaxBytes)
			if err != nil {
				return err
			}
			g, err := grammar.Compile(grammar.Source{Kind: grammar.KindOf(name), Text: text, Root: root}, lent.Vocab)
			var note string
			if err == nil && len(args) == 2 {
				name, text, err = readUpTo(cmd, args[1], maxTextBytes)
				if err != nil {
					return err
				}
				note, err = g.Check(cmd.Context(), text)
			}
			if err != nil {
				return adviseOnVocab(grammar.In(name, err))
			}
			if note != "" {
				cmd.PrintErrln("note: it passes only", note)
			}
			cmd.Printf("%s: ok\n", name)
			return nil
		}),
	}
	addModelFlag(cmd, &model, "", "that lends its vocabulary, if the grammar names tokens")
	cmd.Flags().Var(nameFlag{&root}, "root", "`RULE` from which to start (default root)")
	return commandGroup("grammar", "Work with grammars and JSON Schemas", cmd)
}

func readUpTo(cmd *cobra.Command, path string, limit int64) (name, text string, err error) {
	name, r := openInput(cmd, path)
	content, err := io.ReadAll(io.LimitReader(r, limit+1))
	if int64(len(content)) > limit {
		err = fmt.Errorf("it is over the limit of %d MiB", limit>>20)
	}
	return name, string(content), prefixError(name, err)
}

// grammarFlags put a grammar stage before the others.
type grammarFlags struct {
	gbnf, schema, regex string
	choices, triggers   []string

	name   string // of what was given, for errors
	params host.Params
}

func (f *grammarFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Var(nameFlag{&f.gbnf}, "grammar", "`FILE` or text of a GBNF grammar that the output follows; also --grammar-file")
	flags.VarP(nameFlag{&f.schema}, "json-schema", "j", "`FILE` or text of a JSON Schema that the output meets; also --json-schema-file")
	flags.Var(nameFlag{&f.regex}, "regex", "`PATTERN` that the whole output matches")
	flags.StringArrayVar(&f.choices, "choice", nil, "`TEXT` that the output may be; give it once for each")
	flags.StringArrayVar(&f.triggers, "grammar-trigger", nil, "`TEXT` until which any of those four allows everything; may be repeated")
	cmd.MarkFlagsMutuallyExclusive("grammar", "json-schema", "regex", "choice")
}

func (f *grammarFlags) given() bool { return f.gbnf+f.schema+f.regex != "" || f.choices != nil }

// read also finds the mistakes that need no model.
func (f *grammarFlags) read(cmd *cobra.Command) (err error) {
	var text string
	kind := grammar.Schema
	f.params = host.Params{"triggers": f.triggers}
	switch {
	case !f.given():
		return nil
	case f.choices != nil:
		f.name, f.params["choice"] = "--choice", f.choices
	case f.regex != "":
		f.name, f.params["regex"] = "--regex", f.regex
	case strings.Contains(f.gbnf, "::="):
		f.name, f.params["gbnf"] = "--grammar", f.gbnf
	case strings.HasPrefix(strings.TrimSpace(f.schema), "{"):
		f.name, f.params["json_schema"] = "--json-schema", f.schema
	default:
		if f.gbnf != "" {
			kind = grammar.KindOf(f.gbnf)
		}
		f.name, text, err = readUpTo(cmd, f.gbnf+f.schema, grammar.MaxBytes)
		if err != nil {
			return err
		}
		f.params[string(kind)] = text
	}
	_, err = native.Prepare("grammar", f.params, host.Env{})
	if err != nil && !errors.Is(err, host.ErrNoVocab) {
		return grammar.In(f.name, err)
	}
	return nil
}

// stages returns the one that the flags ask for, or none.
func (f *grammarFlags) stages() []manifest.StageSpec {
	if !f.given() {
		return nil
	}
	return []manifest.StageSpec{{Native: "grammar", Params: f.params, Field: f.name}}
}
