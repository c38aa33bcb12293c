// Package compare runs several manifests over the same prompts and seeds, and measures what they write.
package compare

import (
	"context"
	"fmt"
	"io"
	"math"
	"strings"
	"text/tabwriter"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/generate"
	"github.com/wasmsample/wasmsample/internal/sandbox/contract"
	"github.com/wasmsample/wasmsample/manifest"
)

// An Entrant is a manifest, by its name.
type Entrant struct {
	Name   string
	Recipe *manifest.Recipe
}

// A Decoder serves one text.
type Decoder interface {
	generate.Decoder
	io.Closer
}

// A Trial is what every entrant gets.
type Trial struct {
	// Open returns an empty sequence of the model.
	Open    func() (Decoder, error)
	Vocab   host.Vocab
	Prompts [][]host.Token
	// TextsEach is how many answer each prompt. Their seeds count up from FirstSeed, through all the prompts.
	TextsEach int
	FirstSeed int64
	MaxTokens int
	// Progress is called after each text.
	Progress func()
}

// Run has the entrants take turns, so that a change in the machine's speed falls on all alike. A text that
// fails is noted, and left out of the figures. If ctx ends, the results are those of the texts so far.
func (t Trial) Run(ctx context.Context, entrants []Entrant) []Result {
	results := make([]Result, len(entrants))
	for i, entrant := range entrants {
		results[i] = Result{Name: entrant.Name, Texts: []Text{}}
	}
	// Each prompt has seeds of its own, or its texts would draw the same numbers as another's.
	for n := 0; n < len(t.Prompts)*t.TextsEach && ctx.Err() == nil; n++ {
		for i, entrant := range entrants {
			text := Text{Prompt: n / t.TextsEach, Seed: t.FirstSeed + int64(n)}
			switch err := t.write(ctx, entrant.Recipe, &text); {
			case err == nil:
				results[i].Texts = append(results[i].Texts, text)
			case ctx.Err() == nil:
				results[i].Failures = append(results[i].Failures, Failure{text.Prompt, text.Seed, err.Error()})
			}
			t.Progress()
		}
	}
	for i := range results {
		results[i].measure()
	}
	return results
}

func (t Trial) write(ctx context.Context, recipe *manifest.Recipe, text *Text) error {
	chain, err := recipe.NewChain(ctx, text.Seed)
	if err != nil {
		return err
	}
	defer chain.Close()
	decoder, err := t.Open()
	if err != nil {
		return err
	}
	defer decoder.Close()
	var output strings.Builder
	var row host.Candidates
	if _, err := generate.Run(ctx, generate.Job{
		Decoder: decoder, Vocab: t.Vocab, Chain: chain, Prompt: t.Prompts[text.Prompt], MaxTokens: t.MaxTokens, Output: &output,
		OnStep: func(step generate.Step) error {
			if step.Token == generate.NoToken {
				return nil
			}
			err := row.Reset(step.Logits)
			bits := (row.Stats().LogSumExp - float64(step.Logits[step.Token])) / math.Ln2
			text.tokens, text.surprisals = append(text.tokens[:step.Index], step.Token), append(text.surprisals[:step.Index], bits)
			return err
		},
	}); err != nil {
		return err
	}
	for _, timing := range chain.Timings() {
		text.sampling += timing.Elapsed
	}
	text.Text = output.String()
	if err := chain.Skipped(); err != nil {
		text.Skipped = err.Error()
	}
	return nil
}

// WriteTable writes a line for each result.
func WriteTable(w io.Writer, results []Result) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "manifest\tdiversity, %\trepetition, %\tsurprisal, bits\tµs a token\ttokens")
	for _, r := range results {
		fmt.Fprintln(table, strings.Join([]string{
			contract.Printable(r.Name), r.Diversity.text(100, 1), r.Repetition.text(100, 1), r.Surprisal.text(1, 2), r.Cost.text(1, 1), r.Length.text(1, 0),
		}, "\t"))
	}
	return table.Flush()
}

func (f Figure) text(scale float64, decimals int) string {
	switch f.Count {
	case 0:
		return "-"
	case 1:
		return fmt.Sprintf("%.*f", decimals, scale*f.Mean)
	}
	return fmt.Sprintf("%.*f ± %.*f", decimals, scale*f.Mean, decimals, scale*f.Spread)
}
