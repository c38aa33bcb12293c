package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/generate"
	"github.com/wasmsample/wasmsample/internal/logits"
	"github.com/wasmsample/wasmsample/internal/recording"
	"github.com/wasmsample/wasmsample/manifest"
)

type sampleFlags struct {
	chainFlags
	logits, model  string
	history        historyFlag
	asJSON, asText bool
}

func sampleCommand() *cobra.Command {
	var f sampleFlags
	cmd := &cobra.Command{
		Use:   "sample",
		Short: "Pick a token from each row of logits",
		Long:  "Print one token id a line for each row of logits, accepting each token in turn.",
		Example: `  echo '[1, 3, 2, 0]' | wasmsample sample --logits - --seed 42 --json
  wasmsample sample --manifest manifests/creative.yaml --text`,
		Args: func(cmd *cobra.Command, args []string) error {
			if f.asText && f.logits != "" && f.model == "" {
				return errors.New("--text with --logits needs --model, for the vocabulary")
			}
			return errors.Join(f.checkUsage(), cobra.NoArgs(cmd, args))
		},
		RunE: work(func(cmd *cobra.Command, _ []string) error { return f.run(cmd) }),
	}
	f.add(cmd)
	addModelFlag(cmd, &f.model, "", "that lends its vocabulary")
	flags := cmd.Flags()
	flags.Var(nameFlag{&f.logits}, "logits", "`FILE` of rows, as .npy or JSON lines; - is standard input (default: a built-in recording)")
	flags.Var(&f.history, "history", "tokens to accept first, as a prompt, such as 1,2,3")
	flags.BoolVar(&f.asJSON, "json", false, "print each token with the candidates that it was chosen among")
	flags.BoolVar(&f.asText, "text", false, "print the tokens as text")
	cmd.MarkFlagsMutuallyExclusive("json", "text")
	return cmd
}

func (f *sampleFlags) run(cmd *cobra.Command) error {
	if err := f.grammar.read(cmd); err != nil {
		return err
	}
	options := f.sandbox.options()
	release, err := lendVocab(cmd, f.model, &options)
	if err != nil {
		return err
	}
	defer release()

	// A manifest's mistakes are reported before waiting for a row.
	p, err := f.plan(cmd)
	if err != nil {
		return err
	}
	options.Logger = slog.New(slog.DiscardHandler) // its warnings come again with the chain
	recipe, err := p.recipe(cmd, options)
	if err != nil {
		return adviseOnVocab(err)
	}
	defer recipe.Close()

	var chain *sequence
	var generated []host.Token // kept only for --watch
	output := f.printer(cmd.OutOrStdout(), options.Vocab)
	for row, err := range f.rows(cmd) {
		if err != nil {
			return err
		}
		if chain == nil { // only now is the size of the vocabulary known
			options.VocabSize = len(row.Logits)
			if chain, err = f.start(cmd, p, options); err != nil {
				return err
			}
			defer chain.Close()
		}
		if f.watch {
			chain.follow(cmd.Context(), f.history, generated)
		}
		token, err := step(cmd, chain.Chain, row.Logits, output)
		if err != nil {
			return fmt.Errorf("%s: %w", row.Place, err)
		}
		if f.watch {
			generated = append(generated, token)
		}
	}
	if f.asText {
		cmd.Println()
	}
	return nil
}

func (f *sampleFlags) plan(cmd *cobra.Command) (plan, error) {
	if f.manifest == "" {
		return f.flagPlan(cmd, "")
	}
	return readPlan(cmd, f.manifest)
}

func (f *sampleFlags) start(cmd *cobra.Command, p plan, options manifest.Options) (*sequence, error) {
	chain, err := f.newSequence(cmd, p, options)
	if err != nil {
		return nil, err
	}
	if err := chain.Prime(cmd.Context(), f.history); err != nil {
		return nil, errors.Join(fmt.Errorf("--history: %w", err), chain.Close())
	}
	if chain.randomSeed {
		cmd.PrintErrln("seed", chain.Seed())
	}
	return chain, nil
}

func step(cmd *cobra.Command, chain *host.Chain, row []float32, output printer) (host.Token, error) {
	token, err := chain.Sample(cmd.Context(), row)
	if err == nil {
		err = chain.Accept(cmd.Context(), token)
	}
	if err == nil {
		err = output(token, chain)
	}
	return token, err
}

func (f *sampleFlags) rows(cmd *cobra.Command) iter.Seq2[logits.Row, error] {
	if f.logits == "" {
		return recordedRows(cmd)
	}
	return logits.Read(input(cmd, f.logits))
}

func recordedRows(cmd *cobra.Command) iter.Seq2[logits.Row, error] {
	return func(yield func(logits.Row, error) bool) {
		r := recording.BuiltIn()
		cmd.PrintErrf("sampling a recording of %s answering %q; each row follows that answer, not the tokens picked here\n", r.Model, r.Prompt)
		for i, row := range r.Logits() {
			if !yield(logits.Row{Logits: row, Place: fmt.Sprintf("the recording: row %d", i+1)}, nil) {
				return
			}
		}
	}
}

// A printer shows the token that a chain has just sampled.
type printer func(token host.Token, chain *host.Chain) error

type candidateJSON struct {
	ID    host.Token `json:"id"`
	Logit float32    `json:"logit"`
	P     float32    `json:"p"`
}

func (f *sampleFlags) printer(w io.Writer, vocab host.Vocab) printer {
	switch {
	case f.asJSON:
		return func(token host.Token, chain *host.Chain) error {
			line := struct {
				Token      host.Token      `json:"token"`
				Candidates []candidateJSON `json:"candidates"`
			}{Token: token}
			for _, r := range chain.Survivors() {
				line.Candidates = append(line.Candidates, candidateJSON(r))
			}
			return json.NewEncoder(w).Encode(line)
		}
	case f.asText && vocab != nil:
		text := generate.NewTextWriter(w, vocab)
		return func(token host.Token, _ *host.Chain) error { return text.WriteToken(token) }
	case f.asText:
		return func(token host.Token, _ *host.Chain) error {
			_, err := io.WriteString(w, recording.BuiltIn().Pieces[token])
			return err
		}
	}
	return func(token host.Token, _ *host.Chain) error {
		_, err := fmt.Fprintln(w, token)
		return err
	}
}
