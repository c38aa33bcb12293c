package main

import (
	"cmp"
	"errors"
	"fmt"
	"iter"

	"github.com/spf13/cobra"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/generate"
	"github.com/wasmsample/wasmsample/internal/inspect/logits"
	"github.com/wasmsample/wasmsample/internal/inspect/recording"
	"github.com/wasmsample/wasmsample/llama"
	"github.com/wasmsample/wasmsample/manifest"
)

// rowFlags are for a command that samples rows of logits.
type rowFlags struct {
	logits  string
	history historyFlag
}

func (f *rowFlags) add(cmd *cobra.Command) {
	cmd.Flags().Var(nameFlag{&f.logits}, "logits", "`FILE` of rows: .npy, JSON lines or what run --record wrote; - is standard input (default: a built-in recording)")
	cmd.Flags().Var(&f.history, "history", "tokens to accept first, as a prompt, such as 1,2,3")
}

// A view prepares to show a chain's tokens, as [generate.NewReplay] wants. The vocabulary may be nil.
type view func(chain *host.Chain, vocab host.Vocab) (describe func(generate.Step) (show func() error), err error)

// A replay is what sample and trace do with rows.
type replay struct {
	*chainFlags
	rowFlags
	model     string
	maxTokens int // negative: no limit
	view      view

	sequence *sequence
	player   *generate.Replay
	// strayed is the place at which a pick first differed from a record's.
	strayed string
}

func (r *replay) run(cmd *cobra.Command) (err error) {
	if err := r.grammar.read(cmd); err != nil {
		return err
	}
	options := r.sandbox.options()
	release, err := lendVocab(cmd, r.model, &options)
	if err != nil {
		return err
	}
	defer release()
	var p plan
	if r.manifest != "" { // its mistakes are reported before waiting for a row
		p, err = readPlan(cmd, r.manifest)
		if err != nil {
			return err
		}
		release, err := p.checkEarly(cmd, options)
		if err != nil {
			return err
		}
		defer release()
	}
	defer func() { err = cmp.Or(err, r.close(cmd)) }()
	for row, err := range r.rows(cmd) {
		if err == nil && r.player == nil { // only now is the vocabulary known
			err = adviseOnVocab(r.start(cmd, p, options, row))
		}
		if err != nil || r.maxTokens == 0 {
			return err
		}
		if err := r.step(cmd, row); err != nil || len(r.player.Tokens()) == r.maxTokens {
			return about(row.Place, err)
		}
	}
	return nil
}

func (r *replay) close(cmd *cobra.Command) (err error) {
	if r.player != nil {
		err = r.player.Close()
	}
	if r.strayed != "" {
		cmd.PrintErrf("\nnote: %s: the run picked another token, as it would with other stages or another seed; later rows follow its text\n", r.strayed)
	}
	if r.sequence != nil {
		err = errors.Join(err, r.sequence.Close())
	}
	return err
}

func (r *replay) rows(cmd *cobra.Command) iter.Seq2[logits.Row, error] {
	if r.logits != "" {
		return logits.Read(input(cmd, r.logits))
	}
	return func(yield func(logits.Row, error) bool) {
		for i, row := range recording.BuiltIn().Logits() {
			if !yield(logits.Row{Logits: row, Place: fmt.Sprintf("the recording: row %d", i+1)}, nil) {
				return
			}
		}
	}
}

// A recordedModel suppresses the tokens that a run did, which for a record of version 1 is none.
type recordedModel struct {
	*llama.Model
	run *logits.Run
}

func (m recordedModel) Suppressed() []host.Token { return m.run.Suppressed() }

// adopt takes from a record whatever the flags leave open.
func (r *replay) adopt(run *logits.Run, options *manifest.Options) {
	options.ContextSize, options.CanRewind = run.ContextSize, true
	if options.Vocab == nil {
		options.Vocab = run
	} else if model, ok := options.Vocab.(*llama.Model); ok {
		options.Vocab = recordedModel{model, run}
	}
	r.seed.value = cmp.Or(r.seed.value, &run.Seed)
	if r.history == nil {
		r.history = run.Prompt
	}
}

func (r *replay) start(cmd *cobra.Command, p plan, options manifest.Options, first logits.Row) (err error) {
	run := new(logits.Run)
	options.VocabSize = len(first.Logits)
	if first.Recorded != nil {
		run = first.Recorded.Run
		r.adopt(run, &options)
	}
	if r.manifest == "" {
		// When version 1 was written, this flag's default was the whole history.
		if dryRange := cmd.Flag("dry-penalty-last-n"); run.Version == 1 && !dryRange.Changed {
			if err := dryRange.Value.Set("-1"); err != nil {
				return err
			}
		}
		p, err = r.planOver(cmd, run.Settings)
		if err != nil {
			return err
		}
	}
	r.sequence, err = r.newSequence(cmd, p, options)
	if err != nil {
		return err
	}
	chain, vocab := r.sequence.Chain, options.Vocab
	if run.Guidance != nil && !generate.IsGuided(chain) {
		if err := generate.Guide(chain, host.Params{"scale": *run.Guidance}); err != nil {
			return about(first.Place, err)
		}
	}
	if run.Version == 1 {
		if err := generate.FollowRecord1(chain); err != nil {
			return err
		}
	}
	if err := chain.Prime(cmd.Context(), r.history); err != nil {
		return about("--history", err)
	}
	if builtIn := recording.BuiltIn; r.logits == "" {
		cmd.PrintErrf("sampling a recording of %s answering %q; each row follows that answer, not the tokens picked here\n", builtIn().Model, builtIn().Prompt)
		vocab = cmp.Or[host.Vocab](vocab, builtIn())
	}
	describe, err := r.view(chain, vocab)
	if err != nil {
		return err
	}
	r.player = generate.NewReplay(chain, describe)
	if r.sequence.randomSeed {
		cmd.PrintErrln("seed", chain.Seed())
	}
	return nil
}

func (r *replay) step(cmd *cobra.Command, row logits.Row) error {
	if r.watch {
		r.sequence.follow(cmd.Context(), r.history, r.player.Tokens())
	}
	was := row.Recorded
	if was == nil {
		_, err := r.player.Step(cmd.Context(), row.Logits, nil)
		return err
	}
	if have := len(r.player.Tokens()); have != int(was.Index) {
		return fmt.Errorf("the run had %d tokens here, and this chain has %d; where tokens are taken back, only the run's own stages and seed can follow", was.Index, have)
	}
	step, err := r.player.Step(cmd.Context(), row.Logits, was.Negative)
	if err == nil && step.Token != was.Token {
		r.strayed = cmp.Or(r.strayed, row.Place)
	}
	return err
}
