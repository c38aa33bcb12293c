// Record writes the built-in recording to standard output, from the default model.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"strings"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/inspect/recording"
	"github.com/wasmsample/wasmsample/internal/model/resolve"
	"github.com/wasmsample/wasmsample/llama"
)

const (
	prompt       = "Describe a lighthouse at night."
	rowCount     = 48
	logitsPerRow = 100
)

func main() {
	if err := record(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func record(ctx context.Context) error {
	path, err := resolve.Model(ctx, resolve.DefaultModel, os.Stderr)
	if err != nil {
		return err
	}
	model, err := llama.Load(ctx, path, llama.Options{})
	if err != nil {
		return err
	}
	defer model.Close()
	captured, err := recording.Capture(ctx, model, prompt, rowCount)
	if err != nil {
		return err
	}
	r := recording.Recording{
		Model:     resolve.DefaultModel,
		Prompt:    prompt,
		VocabSize: model.Size(),
		Pieces:    map[host.Token]string{},
	}
	for _, logits := range captured {
		var candidates host.Candidates
		if err := candidates.Reset(logits); err != nil {
			return err
		}
		var row recording.Row
		for _, best := range candidates.Top(logitsPerRow) {
			row.IDs = append(row.IDs, best.ID)
			row.Logits = append(row.Logits, best.Logit)
			if model.Flags(best.ID)&host.Control == 0 {
				r.Pieces[best.ID] = strings.ToValidUTF8(model.Piece(best.ID), "\ufffd")
			}
		}
		r.Rows = append(r.Rows, row)
	}
	return json.NewEncoder(os.Stdout).Encode(r)
}
