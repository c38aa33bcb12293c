package recording

import (
	"context"
	"slices"

	"github.com/wasmsample/wasmsample/internal/engine"
	"github.com/wasmsample/wasmsample/internal/generate"
	"github.com/wasmsample/wasmsample/llama"
	"github.com/wasmsample/wasmsample/manifest"
)

// Capture returns the rows of logits, at most count, that a model gives as it answers a message
// under the default manifest and a fixed seed.
func Capture(ctx context.Context, model *llama.Model, message string, count int) ([][]float32, error) {
	prompt, _, err := generate.Prompt(model, message, false)
	if err != nil {
		return nil, err
	}
	contextSize := min(len(prompt)+count, model.ContextSize())
	session, err := engine.NewSession(model, llama.SessionOptions{ContextSize: contextSize})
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

	var rows [][]float32
	job := generate.Job{Sequence: session, Chain: chain, Vocab: model, Prompt: prompt, MaxTokens: count}
	for event, err := range generate.Generate(ctx, job) {
		if err != nil {
			return nil, err
		}
		if sampled, ok := event.(*generate.Sampled); ok {
			rows = append(rows, slices.Clone(sampled.Logits))
		}
	}
	return rows, nil
}
