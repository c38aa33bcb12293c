package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/wasmsample/wasmsample/internal/generate"
	"github.com/wasmsample/wasmsample/internal/inspect/compare"
	"github.com/wasmsample/wasmsample/llama"
	"github.com/wasmsample/wasmsample/manifest"
)

var defaultPrompts = []string{defaultPrompt, "Explain why the sky is blue.", "Suggest some things to do on a rainy day."}

type compareFlags struct {
	modelFlags
	sandbox                     sandboxFlags
	prompts                     []string
	promptsFile                 string
	firstSeed, seeds, maxTokens int
	raw, asJSON                 bool
}

func compareCommand() *cobra.Command {
	f := compareFlags{firstSeed: 1, seeds: 4, maxTokens: 64}
	cmd := &cobra.Command{
		Use:   "compare MANIFEST...",
		Short: "Measure what manifests write, on the same prompts and seeds",
		Long: "Run each manifest or preset on the same prompts and seeds, and tabulate the diversity, repetition,\n" +
			"surprisal and cost of its texts, as their mean and standard deviation.",
		Example: `  wasmsample compare manifests/precise.yaml manifests/creative.yaml`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 || slices.Contains(args, "") {
				return errors.New("give the manifests to compare")
			}
			return nil
		},
		RunE: work(f.run),
	}
	f.add(cmd, "to run", "tokens that the context holds (default: the longest prompt plus --max-tokens, within the model's)")
	f.sandbox.add(cmd)
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.prompts, "prompt", "p", nil, "`TEXT` to answer; may be repeated (default: three built in)")
	flags.Var(nameFlag{&f.promptsFile}, "prompts", "`FILE` with a prompt on each line; - is standard input")
	flags.BoolVar(&f.raw, "raw", false, "continue the prompts as they are, without the chat template")
	flags.VarP(countFlag{&f.firstSeed, 0, math.MaxInt32}, "seed", "s", "the first seed; the others count up from it, through all the prompts")
	flags.Var(countFlag{&f.seeds, 1, 10000}, "seeds", "texts for each prompt; diversity takes two")
	flags.VarP(countFlag{&f.maxTokens, 1, math.MaxInt32}, "max-tokens", "n", "most tokens in a text")
	flags.BoolVar(&f.asJSON, "json", false, "print the figures and the texts as JSON")
	return cmd
}

func (f *compareFlags) run(cmd *cobra.Command, paths []string) error {
	prompts, err := f.readPrompts(cmd)
	if err != nil {
		return err
	}
	f.prompts = prompts
	plans := make([]plan, len(paths))
	for i, path := range paths {
		plans[i], err = readPlan(cmd, path)
		if err != nil {
			return err
		}
		release, err := plans[i].checkEarly(cmd, f.sandbox.options())
		if err != nil {
			return err
		}
		defer release()
	}
	model, _, err := f.load(cmd)
	if err != nil {
		return err
	}
	defer model.Close()
	trial, contextSize, err := f.trial(model, prompts)
	if err != nil {
		return err
	}
	trial.Open = func() (compare.Decoder, error) {
		return model.NewSession(llama.SessionOptions{ContextSize: contextSize, Threads: f.threads})
	}
	options := f.sandbox.options()
	options.Vocab, options.ContextSize, options.CanRewind, options.Logger = model, contextSize, true, logger(cmd)
	return f.compare(cmd, trial, plans, options)
}

func (f *compareFlags) readPrompts(cmd *cobra.Command) ([]string, error) {
	if f.promptsFile == "" && f.prompts == nil {
		return defaultPrompts, nil
	} else if f.promptsFile == "" {
		return f.prompts, nil
	}
	name, r := input(cmd, f.promptsFile)
	text, err := readText(r)
	prompts := f.prompts
	for _, line := range strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		line = strings.TrimSpace(line)
		if line != "" {
			prompts = append(prompts, line)
		}
	}
	if err == nil && len(prompts) == len(f.prompts) {
		err = errors.New("it has no prompts")
	}
	return prompts, about(name, err)
}

func (f *compareFlags) trial(model *llama.Model, prompts []string) (trial compare.Trial, contextSize int, err error) {
	trial = compare.Trial{Vocab: model, MaxTokens: f.maxTokens, TextsEach: f.seeds, FirstSeed: int64(f.firstSeed)}
	for i, text := range prompts {
		size := 0
		tokens, _, err := generate.Prompt(model, text, f.raw)
		if err == nil {
			size, err = generate.ContextSize(f.contextSize, model.ContextSize(), len(tokens), f.maxTokens)
		}
		if err != nil {
			return trial, 0, fmt.Errorf("prompt %d: %w", i+1, err)
		}
		trial.Prompts, contextSize = append(trial.Prompts, tokens), max(contextSize, size)
	}
	return trial, contextSize, nil
}

func (f *compareFlags) compare(cmd *cobra.Command, trial compare.Trial, plans []plan, options manifest.Options) error {
	var entrants []compare.Entrant
	for _, p := range plans {
		recipe, err := p.recipe(cmd, options)
		if err != nil {
			return err
		}
		defer recipe.Close()
		entrants = append(entrants, compare.Entrant{Name: p.name, Recipe: recipe})
	}
	each, output := len(trial.Prompts)*f.seeds, cmd.ErrOrStderr()
	cmd.PrintErrf("writing %d texts with each manifest, of up to %d tokens\n", each, f.maxTokens)
	if !isTerminal(output) {
		output = io.Discard
	}
	bar := progressbar.NewOptions(each*len(plans), progressbar.OptionSetWriter(output), progressbar.OptionShowCount(),
		progressbar.OptionClearOnFinish(), progressbar.OptionSetRenderBlankState(true))
	trial.Progress = func() { _ = bar.Add(1) } // it is only a picture
	results := trial.Run(cmd.Context(), entrants)
	_ = bar.Finish() // likewise
	if err := f.print(cmd, results); err != nil {
		return err
	}
	return errors.Join(cmd.Context().Err(), describeFailures(results))
}

func (f *compareFlags) print(cmd *cobra.Command, results []compare.Result) error {
	if f.asJSON {
		return json.NewEncoder(cmd.OutOrStdout()).Encode(map[string]any{"model": f.model, "prompts": f.prompts, "results": results})
	}
	return compare.WriteTable(cmd.OutOrStdout(), results)
}

func describeFailures(results []compare.Result) error {
	var errs []error
	for _, r := range results {
		if len(r.Failures) > 0 {
			first := r.Failures[0]
			errs = append(errs, fmt.Errorf("%s: %d of %d texts failed, and are not in its figures; the first, on prompt %d with seed %d: %s",
				r.Name, len(r.Failures), len(r.Failures)+len(r.Texts), first.Prompt+1, first.Seed, first.Error))
		}
	}
	return errors.Join(errs...)
}
