package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/generate"
)

type sampleFlags struct {
	chainFlags
	rows           rowFlags
	model          string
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
			return errors.Join(f.checkUsage(), cobra.NoArgs(cmd, args))
		},
		RunE: work(func(cmd *cobra.Command, _ []string) error { return f.run(cmd) }),
	}
	f.add(cmd)
	f.rows.add(cmd)
	addModelFlag(cmd, &f.model, "", "that lends its vocabulary")
	flags := cmd.Flags()
	flags.BoolVar(&f.asJSON, "json", false, "print each token with the candidates that it was chosen among")
	flags.BoolVar(&f.asText, "text", false, "print the tokens as text")
	cmd.MarkFlagsMutuallyExclusive("json", "text")
	return cmd
}

func (f *sampleFlags) run(cmd *cobra.Command) error {
	r := replay{chainFlags: &f.chainFlags, rowFlags: f.rows, model: f.model, maxTokens: -1, view: f.print(cmd.OutOrStdout())}
	err := r.run(cmd)
	if f.asText && err == nil {
		cmd.Println()
	}
	return err
}

type candidateJSON struct {
	ID    host.Token `json:"id"`
	Logit float32    `json:"logit"`
	P     float32    `json:"p"`
}

type sampleJSON struct {
	Token      host.Token      `json:"token"`
	Candidates []candidateJSON `json:"candidates"`
}

func (f *sampleFlags) print(w io.Writer) view {
	return func(chain *host.Chain, vocab host.Vocab) (func(generate.Step) func() error, error) {
		if f.asText && vocab == nil {
			return nil, errors.New("--text with these logits needs --model, for the vocabulary")
		}
		text := generate.NewTextWriter(w, vocab)
		return func(step generate.Step) func() error {
			switch {
			case f.asJSON:
				line := sampleJSON{Token: step.Token}
				for _, r := range chain.Survivors() {
					line.Candidates = append(line.Candidates, candidateJSON(r))
				}
				return func() error { return json.NewEncoder(w).Encode(line) }
			case f.asText:
				return func() error { return text.WriteToken(step.Token) }
			}
			return func() error {
				_, err := fmt.Fprintln(w, step.Token)
				return err
			}
		}, nil
	}
}
