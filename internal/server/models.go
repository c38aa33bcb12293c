package server

import (
	"cmp"
	"net/http"
	"sync"

	"github.com/wasmsample/wasmsample/internal/server/openai"
	"github.com/wasmsample/wasmsample/internal/server/problem"
)

func list[T any](items []T, err error) (any, error) {
	return object{"object": "list", "data": items}, err
}

func (s *Server) withModel(handle func(*exchange) (any, error)) func(*exchange) (any, error) {
	if s.Recording == nil {
		return handle
	}
	return func(*exchange) (any, error) {
		return nil, problem.New(http.StatusNotFound, "model_not_found", "this server has no model, and only traces a recording")
	}
}

// models lists the model, and it with each of the caller's chains.
func (s *Server) models(x *exchange) (models []object, err error) {
	chains, err := s.Store.Chains(x.Context(), x.caller.Tenant.ID)
	names := []string{s.ModelName}
	for _, chain := range chains {
		if len(chain.Traffic) > 0 {
			names = append(names, s.ModelName+":"+chain.Name)
		}
	}
	for _, name := range names {
		models = append(models, object{"id": name, "object": "model", "created": s.started.Unix(), "owned_by": "wasmsample"})
	}
	return models, err
}

func (s *Server) listModels(x *exchange) (any, error) { return list(s.models(x)) }

func (s *Server) getModel(x *exchange) (any, error) {
	models, err := s.models(x)
	for _, model := range models {
		if model["id"] == x.PathValue("model") {
			return model, err
		}
	}
	return nil, cmp.Or[error](err, problem.NotFound("model", x.PathValue("model")))
}

func (s *Server) embed(x *exchange) (any, error) {
	var r *openai.EmbeddingRequest
	body, err := x.body(maxBodyBytes)
	if err == nil {
		r, err = openai.ParseEmbeddings(body)
	}
	if err := cmp.Or(err, x.caller.AdmitInference()); err != nil {
		return nil, err
	}
	inputs, err := s.tokenize("input", r.Inputs, s.EmbeddingTokens)
	if err != nil {
		return nil, err
	}
	sequences, err := s.enqueue(&x.caller, nil)
	if err != nil {
		return nil, err
	}
	defer sequences[0].Close()
	ctx, vectors, total := x.Context(), make([][]float32, len(inputs)), 0
	admit := sync.OnceValue(x.caller.CheckTokens) // as for a completion
	for i, tokens := range inputs {
		if err := sequences[0].Run(ctx, func() (err error) {
			if err := admit(); err != nil {
				return err
			}
			vectors[i], err = s.Embed(ctx, tokens)
			return err
		}); err != nil {
			return nil, err
		}
		total += len(tokens)
		x.caller.CountTokens(len(tokens))
		s.metrics.tokens.WithLabelValues(x.caller.Tenant.Name, "embedding").Add(float64(len(tokens)))
	}
	return openai.NewEmbeddings(r, cmp.Or(r.Model, s.ModelName), vectors, total), nil
}
