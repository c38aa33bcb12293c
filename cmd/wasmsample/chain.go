package main

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/model/resolve"
	"github.com/wasmsample/wasmsample/internal/preset"
	"github.com/wasmsample/wasmsample/internal/yamldoc"
	"github.com/wasmsample/wasmsample/manifest"
)

// chainFlags choose the stages, by a file or by llama.cpp's flags, and a seed.
type chainFlags struct {
	manifest string
	sampling preset.Arguments
	seed     seedFlag
	watch    bool
	sandbox  sandboxFlags
	grammar  grammarFlags
}

var manifestExtensions = []string{"yaml", "yml", "json"}

// samplingFlag is one of llama.cpp's.
type samplingFlag struct {
	preset.Flag
	arguments *preset.Arguments
}

func (f samplingFlag) Set(text string) error { return f.arguments.Set(f.Flag, text) }
func (samplingFlag) String() string          { return "" }

func (f samplingFlag) Type() string {
	if f.Argument == "" {
		return "bool"
	}
	return f.Argument
}

func (f *chainFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.VarP(nameFlag{&f.manifest}, "manifest", "f", "`FILE` that lists the stages, or another program's preset (default: llama.cpp's chain, by the sampling flags)")
	flags.VarP(&f.seed, "seed", "s", "seed from which each stage gets its random stream; -1 is random (default: that of a recorded run, or the manifest's, or else random)")
	flags.BoolVar(&f.watch, "watch", false, "when the manifest or a plugin changes, move to the new one between two tokens")
	f.sandbox.add(cmd)
	f.grammar.add(cmd)
	sampling := samplingFlags(&f.sampling)
	cmd.SetUsageTemplate(cmd.UsageTemplate() + "\nSampling flags, as in llama.cpp, in place of --manifest:\n" + sampling.FlagUsages())
	sampling.VisitAll(func(flag *pflag.Flag) { flag.Hidden = true }) // they are listed apart
	flags.AddFlagSet(sampling)
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		name = strings.ReplaceAll(name, "_", "-") // as llama.cpp reads them
		if name == "grammar-file" || name == "json-schema-file" {
			name = strings.TrimSuffix(name, "-file")
		}
		if i := slices.IndexFunc(preset.Flags, func(flag preset.Flag) bool { return flag.Alias == name }); i >= 0 && name != "" {
			name = preset.Flags[i].Name
		}
		return pflag.NormalizedName(name)
	})
}

func samplingFlags(arguments *preset.Arguments) *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SortFlags = false
	for _, flag := range preset.Flags {
		if added := flags.VarPF(samplingFlag{flag, arguments}, flag.Name, flag.Short, flag.Help()); flag.Argument == "" {
			added.NoOptDefVal = "true"
		}
	}
	return flags
}

// checkUsage finds the mistakes that need no file to be read.
func (f *chainFlags) checkUsage() error {
	if f.manifest != "" && f.sampling.Any() {
		return errors.New("give either --manifest or sampling flags; `manifest import` turns a preset into a manifest to edit")
	}
	if f.watch && f.manifest == "" {
		return errors.New("--watch needs --manifest")
	}
	if f.watch && f.grammar.given() {
		return errors.New("with --watch, a grammar must be a stage of the manifest")
	}
	if f.grammar.triggers != nil && !f.grammar.given() {
		return errors.New("--grammar-trigger needs --grammar, --json-schema, --regex or --choice")
	}
	_, err := f.sampling.Preset("")
	return err
}

// A plan is a manifest's text, so that a file or a pipe is read only once.
type plan struct {
	name string
	text []byte
	// generated is set if the user has not seen the text, so that its lines mean nothing.
	generated bool
	// checked has its plugins compiled, or is nil.
	checked *manifest.Recipe
}

// flagPlan takes its defaults from the GGUF file at modelPath, if there is one.
func (f *chainFlags) flagPlan(cmd *cobra.Command, modelPath string) (plan, error) {
	p, err := f.sampling.Preset(modelPath)
	return planOf(cmd, p, err)
}

// planOver takes its defaults from a model's settings, which may be nil.
func (f *chainFlags) planOver(cmd *cobra.Command, settings preset.Defaults) (plan, error) {
	p, err := f.sampling.Over(settings)
	return planOf(cmd, p, err)
}

func planOf(cmd *cobra.Command, p *preset.Preset, err error) (plan, error) {
	if err != nil {
		return plan{}, err
	}
	report(cmd, p)
	return plan{name: "the sampling flags", text: p.Manifest(), generated: true}, nil
}

func readPlan(cmd *cobra.Command, path string) (plan, error) {
	p, content, err := readPreset(cmd, path, "")
	switch {
	case errors.Is(err, preset.ErrNotAPreset):
		return plan{name: path, text: content}, nil
	case err != nil:
		return plan{}, err
	}
	cmd.PrintErrf("note: %s is read as %s\n", path, p.Title)
	report(cmd, p)
	return plan{name: path, text: p.Manifest(), generated: true}, nil
}

// readPreset also takes a model's name, as --model does.
func readPreset(cmd *cobra.Command, path, from string) (p *preset.Preset, content []byte, err error) {
	if strings.HasPrefix(path, "hf:") || strings.HasSuffix(path, ".gguf") {
		path, err = resolve.Model(cmd.Context(), path, cmd.ErrOrStderr())
		if err != nil {
			return nil, nil, err
		}
	}
	name, r := input(cmd, path)
	return preset.Read(name, r, from)
}

func report(cmd *cobra.Command, p *preset.Preset) {
	for _, note := range p.Notes {
		cmd.PrintErrln("note:", note)
	}
	for _, warning := range p.Warnings {
		cmd.PrintErrln("warning:", warning)
	}
}

// recipe refuses a manifest that selects nothing.
func (p *plan) recipe(cmd *cobra.Command, options manifest.Options) (*manifest.Recipe, error) {
	options.Reuse = []*manifest.Recipe{p.checked}
	recipe, err := manifest.Parse(cmd.Context(), p.name, p.text, options)
	if placed, ok := errors.AsType[*yamldoc.Error](err); ok && p.generated {
		return nil, fmt.Errorf("%s: %w", p.name, placed.Cause)
	} else if err != nil {
		return nil, err
	}
	if err := recipe.CheckSelects(); err != nil {
		return nil, errors.Join(err, recipe.Close())
	}
	return recipe, nil
}

// checkEarly finds the mistakes that need no model. Until release, the plugins stay compiled.
func (p *plan) checkEarly(cmd *cobra.Command, options manifest.Options) (release func(), err error) {
	options.CanRewind, options.Logger = true, slog.New(slog.DiscardHandler) // its warnings come again with the chain
	recipe, err := p.recipe(cmd, options)
	p.checked = recipe
	if err == nil {
		return func() { recipe.Close() }, nil
	} else if lacksOnlyAVocab(err) {
		err = nil
	}
	return func() {}, err
}

func (f *chainFlags) newSequence(cmd *cobra.Command, p plan, options manifest.Options) (*sequence, error) {
	if f.watch {
		return f.watchedSequence(cmd, p, options)
	}
	options.Logger = logger(cmd)
	recipe, err := p.recipe(cmd, options)
	if err != nil {
		return nil, err
	}
	defer recipe.Close() // the chain keeps what it needs
	seed := f.seed.or(recipe.Seed())
	chain, err := recipe.NewChain(cmd.Context(), seed)
	if err != nil {
		return nil, err
	}
	if err := f.grammar.constrain(chain, options.Vocab); err != nil {
		return nil, errors.Join(err, chain.Close())
	}
	return &sequence{Chain: chain, randomSeed: seed == host.RandomSeed}, nil
}

func lacksOnlyAVocab(err error) bool {
	return errors.Is(err, host.ErrNoVocab) && !errors.Is(err, host.ErrNoSelection)
}

func adviseOnVocab(err error) error {
	if lacksOnlyAVocab(err) {
		return fmt.Errorf("%w; give one with --model", err)
	}
	return err
}
