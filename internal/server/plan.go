package server

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/host/native"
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

// sampler adds the request's grammar and other fields to a chain that it names or gives.
func (s *Server) sampler(x *exchange, r *openai.Request) (_ *tenancy.Sampler, made openai.Provenance, err error) {
	reference, text := cmp.Or(r.Sampler, chainOf(r.Model)), r.Manifest
	var grammar, additions []byte
	switch {
	case reference != "" && text != nil || chainOf(r.Model) != "" && chainOf(r.Model) != reference:
		return nil, made, problem.Field("sampler", "can be chosen only once: by sampler, by manifest, or by a model's name with a colon")
	case reference != "":
		made.Chain, made.Revision, text, err = s.tenants.Pick(x.Context(), &x.caller, reference, r.User)
		if err != nil {
			if p, ok := errors.AsType[*problem.Problem](err); ok && r.Sampler == "" {
				p.Param, p.Message = "model", p.Message+"; what follows a colon in the model's name chooses a stored chain"
			}
			return nil, made, err
		}
	case text == nil:
		text = s.Manifest
	}
	if text == nil {
		text, err = s.Defaults.Chain(r.Sampling)
	} else {
		additions, err = preset.Additions(r.Sampling)
	}
	if err != nil {
		field, rest, _ := strings.Cut(err.Error(), " ")
		return nil, made, problem.Field(field, "%s", rest)
	}
	if r.Grammar != nil {
		grammar, err = json.Marshal(object{"stages": []object{{"native": "grammar", "params": r.Grammar}}})
		if err != nil {
			return nil, made, err
		}
	}
	sampler, err := s.tenants.Sampler(x.Context(), &x.caller, tenancy.Manifests{Grammar: grammar, Fields: additions, Chain: text, IsStored: reference != ""})
	return sampler, made, blameField(err, r)
}

// blameField rewords an error in a manifest that was made of a request's fields.
func blameField(err error, r *openai.Request) error {
	p, ok := errors.AsType[*problem.Problem](err)
	if !ok || p.Code != "invalid_manifest" {
		return err
	}
	if _, cause, ok := strings.Cut(p.Message, "grammar: parameter "); ok && r.Grammar != nil && strings.HasPrefix(p.Message, "manifest:1: grammar") {
		_, cause, _ = strings.Cut(cause, " ")
		return problem.Field(r.GrammarField, "%s", cause)
	}
	for _, stage := range native.Names() {
		if _, cause, ok := strings.Cut(p.Message, ": "+stage+": "); ok && r.Manifest == nil {
			return problem.Field(stage, "cannot be used: %s", cause)
		}
	}
	return err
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
