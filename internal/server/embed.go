package server

import (
	"cmp"
	"sync"

	"github.com/wasmsample/wasmsample/internal/server/openai"
)

// embed takes one turn on the model for each input, so that a long list does not hold up other requests.
func (s *Server) embed(x *exchange) (any, error) {
	r, err := readInference(x, openai.ParseEmbeddings)
	if err != nil {
		return nil, err
	}
	inputs, err := s.tokenize(x, "input", r.Inputs, s.EmbeddingTokens)
	if err != nil {
		return nil, err
	}
	sequences, err := s.enqueue(&x.caller, nil)
	if err != nil {
		return nil, err
	}
	sequence := sequences[0]
	defer sequence.Close()

	// The quota is checked again when the request leaves the queue, and that answer holds for every input.
	checkQuota := sync.OnceValue(x.caller.CheckTokens)
	ctx := x.Context()
	vectors := make([][]float32, len(inputs))
	total := 0
	for i, tokens := range inputs {
		embedInput := func() (err error) {
			if err := checkQuota(); err != nil {
				return err
			}
			vectors[i], err = s.Embed(ctx, tokens)
			return err
		}
		if err := sequence.Run(ctx, embedInput); err != nil {
			return nil, err
		}
		total += len(tokens)
		x.caller.CountTokens(len(tokens))
		s.metrics.countTokens(x.caller.Tenant.Name, "embedding", len(tokens))
	}
	return openai.NewEmbeddings(r, cmp.Or(r.Model, s.ModelName), vectors, total), nil
}
