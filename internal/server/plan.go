package server

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/engine/schedule"
	"github.com/wasmsample/wasmsample/internal/preset"
	"github.com/wasmsample/wasmsample/internal/server/openai"
	"github.com/wasmsample/wasmsample/internal/server/problem"
	"github.com/wasmsample/wasmsample/internal/server/tenancy"
	"github.com/wasmsample/wasmsample/llama"
)

// chainOf returns what follows the colon of a model's name. There is one model, and clients insist on
// names of their own, so what comes before it is not checked.
func chainOf(model string) string {
	_, chain, _ := strings.Cut(model, ":")
	return chain
}

// sampler composes a request's sampling fields and grammar on the chain that it names or gives.
func (s *Server) sampler(x *exchange, r *openai.Request) (*tenancy.Sampler, openai.Provenance, error) {
	chosen, err := s.chosenChain(x, r)
	if err != nil {
		return nil, openai.Provenance{}, err
	}
	sampling := preset.FromRequest(r.Sampling)
	var plan preset.Plan
	if chosen != nil {
		plan, err = sampling.OverChain()
	} else {
		plan, err = sampling.OverDefaults(s.Defaults)
		chosen = &tenancy.Pick{Base: tenancy.DefaultChain(plan.Spec)}
	}
	if err != nil {
		return nil, openai.Provenance{}, tenancy.ChainProblem(err)
	}
	if r.Grammar != nil {
		plan.Changes.Added = append(plan.Changes.Added, *r.Grammar)
	}
	sampler, err := s.tenants.Sampler(x.Context(), &x.caller, chosen.Base, plan.Changes)
	return sampler, openai.Provenance{Chain: chosen.Chain, Revision: chosen.Revision}, err
}

// chosenChain returns nil if neither the request nor the operator has chosen one.
func (s *Server) chosenChain(x *exchange, r *openai.Request) (*tenancy.Pick, error) {
	inModel := chainOf(r.Model)
	reference := cmp.Or(r.Sampler, inModel)
	switch {
	case reference != "" && r.Manifest != nil, inModel != "" && inModel != reference:
		return nil, problem.Field("sampler",
			"can be chosen only once: by sampler, by manifest, or by a model's name with a colon")
	case r.Manifest != nil:
		return &tenancy.Pick{Base: tenancy.InlineChain(r.Manifest)}, nil
	case reference == "":
		return s.ownChain, nil
	}
	pick, err := s.tenants.Pick(x.Context(), &x.caller, reference, r.User)
	if p, ok := errors.AsType[*problem.Problem](err); ok && r.Sampler == "" {
		p.Param = "model"
		p.Message += "; what follows a colon in the model's name chooses a stored chain"
	}
	return &pick, err
}

// bytesPerToken is more than any real text has, so that one far too long is refused before it is tokenized.
const bytesPerToken = 32

func tooLong(field string, limit int) error {
	p := problem.Field(field, "is longer than the limit of %d tokens", limit)
	p.Code = "context_length_exceeded"
	return p
}

func (s *Server) tokenize(field string, inputs []openai.Input, limit int) (lists [][]host.Token, err error) {
	for _, input := range inputs {
		tokens := input.Tokens
		if len(input.Text) > limit*bytesPerToken {
			return nil, tooLong(field, limit)
		} else if tokens == nil {
			tokens, err = s.Model.RawPrompt(input.Text)
		}
		switch {
		case err != nil:
			return nil, problem.Field(field, "cannot be used: %v", err)
		case len(tokens) > limit:
			return nil, tooLong(field, limit)
		case len(tokens) == 0 || slices.Min(tokens) < 0 || int(slices.Max(tokens)) >= s.Model.Size():
			return nil, problem.Field(field, "must have a token, and only those from 0 to %d", s.Model.Size()-1)
		}
		lists = append(lists, tokens)
	}
	return lists, nil
}

func (s *Server) prompts(r *openai.Request) ([][]host.Token, error) {
	limit, size := s.Schedule.ContextSize, 0
	if r.Messages == nil {
		return s.tokenize("prompt", r.Prompts, limit)
	}
	for _, m := range r.Messages {
		size += len(m.Content) + len(m.Name)
	}
	if size > limit*bytesPerToken {
		return nil, tooLong("messages", limit)
	}
	tokens, err := s.Model.Chat(r.Messages)
	if errors.Is(err, llama.ErrNoChatTemplate) {
		return nil, problem.New(http.StatusBadRequest, "no_chat_template", "%v; use /v1/completions", err)
	} else if err != nil {
		return nil, problem.Field("messages", "cannot be used: %v", err)
	}
	return s.tokenize("messages", []openai.Input{{Tokens: append([]host.Token{}, tokens...)}}, limit)
}

// enqueue gives a tenant at most a quarter of the queue.
func (s *Server) enqueue(c *tenancy.Caller, prompts ...[]host.Token) ([]*schedule.Sequence, error) {
	owner := schedule.Owner{ID: c.Tenant.ID, Running: s.Schedule.Slots, Waiting: s.Schedule.Queue}
	if quota := c.Tenant.Quotas.Concurrency; !c.IsLocal() {
		owner.Running, owner.Waiting = int(min(cmp.Or(quota, int64(owner.Running)), int64(owner.Running))), (owner.Waiting+3)/4
	}
	if most := owner.Running + owner.Waiting; len(prompts) > most {
		return nil, problem.Field("n", "asks for more than the %d sequences that can be under way", most)
	}
	sequences, err := s.scheduler.Enqueue(owner, prompts...)
	if err != nil {
		return nil, problem.Busy("queue_full", time.Second, "too many requests are waiting")
	}
	return sequences, nil
}
