package generate

import (
	"context"
	"io"
	"slices"

	"github.com/wasmsample/wasmsample/llama"
	"github.com/wasmsample/wasmsample/manifest"
)

// Capture returns the rows of logits, at most count, that a model gives as it answers a message
// under the default manifest and a fixed seed.
func Capture(ctx context.Context, model *llama.Model, message string, count int) (rows [][]float32, err error) {
	prompt, _, err := Prompt(model, message, false)
	if err != nil {
		return nil, err
	}
	session, err := model.NewSession(llama.SessionOptions{ContextSize: min(len(prompt)+count, model.ContextSize())})
	if err != nil {
		return nil, err
	}
	defer session.Close()
	recipe, err := manifest.Default(ctx, manifest.Options{})
	if err != nil {
		return nil, err
	}
	defer recipe.Close()
	chain, err := recipe.NewChain(ctx, 1)
	if err != nil {
		return nil, err
	}
	defer chain.Close()
	_, err = Run(ctx, Job{
		Decoder: session, Vocab: model, Chain: chain, Prompt: prompt, MaxTokens: count, Output: io.Discard,
		OnStep: func(step Step) error {
			rows = append(rows, slices.Clone(step.Logits))
			return nil
		},
	})
	return rows, err
}
