package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/engine/schedule"
	"github.com/wasmsample/wasmsample/internal/generate"
	"github.com/wasmsample/wasmsample/internal/inspect/recording"
	"github.com/wasmsample/wasmsample/internal/inspect/trace"
	"github.com/wasmsample/wasmsample/internal/server/openai"
	"github.com/wasmsample/wasmsample/internal/server/problem"
	"github.com/wasmsample/wasmsample/internal/server/tenancy"
	"github.com/wasmsample/wasmsample/llama"
)

// maxTracedTokens counts the forced ones too. Their rows fit the cache for any vocabulary in use.
const maxTracedTokens = 256

type traceRequest struct {
	Prompt    string          `json:"prompt"`
	Raw       bool            `json:"raw"`
	Sampler   string          `json:"sampler"`
	Manifest  json.RawMessage `json:"manifest"`
	Seed      *int64          `json:"seed"`
	Tokens    []host.Token    `json:"tokens"`
	MaxTokens int             `json:"max_tokens"`
	Leaders   int             `json:"leaders"`
}

func (s *Server) readTrace(x *exchange) (r traceRequest, prompt []host.Token, err error) {
	r = traceRequest{MaxTokens: 64, Leaders: trace.Leaders}
	if err := cmp.Or(x.decode(&r), x.caller.AdmitInference()); err != nil {
		return r, nil, err
	}
	if text := new(string); string(r.Manifest) == "null" {
		r.Manifest = nil
	} else if json.Unmarshal(r.Manifest, text) == nil {
		r.Manifest = append([]byte{}, *text...)
	}
	room := s.Schedule.ContextSize
	if s.Recording != nil {
		prompt, room = []host.Token{0}, len(s.Recording.Rows)
	} else if prompt, err = s.tracedPrompt(r); err != nil {
		return r, nil, err
	}
	switch size := s.Schedule.VocabSize; {
	case r.MaxTokens < 1 || r.MaxTokens > maxTracedTokens-len(r.Tokens):
		err = problem.Field("max_tokens", "must be from 1 to %d, less the number of tokens", maxTracedTokens)
	case r.Leaders < 0 || r.Leaders > trace.MaxLeaders:
		err = problem.Field("leaders", "must be from 0 to %d", trace.MaxLeaders)
	case slices.ContainsFunc(r.Tokens, func(t host.Token) bool { return t < 0 || int(t) >= size }):
		err = problem.Field("tokens", "must be from 0 to %d", size-1)
	case len(prompt)+len(r.Tokens) > room:
		err = tooLong("tokens", room-len(prompt))
	}
	return r, prompt, err
}

// tracedPrompt follows `wasmsample run`.
func (s *Server) tracedPrompt(r traceRequest) ([]host.Token, error) {
	input, limit := openai.Input{Text: r.Prompt}, s.Schedule.ContextSize
	if !r.Raw && len(r.Prompt) <= limit*bytesPerToken {
		var err error
		input.Tokens, err = s.Model.Chat([]llama.Message{{Role: "user", Content: r.Prompt}})
		if err != nil && !errors.Is(err, llama.ErrNoChatTemplate) {
			return nil, problem.Field("prompt", "cannot be used: %v", err)
		}
	}
	lists, err := s.tokenize("prompt", []openai.Input{input}, limit)
	return slices.Concat(lists...), err
}

// A tracedToken has the whole characters that it adds to the text.
type tracedToken struct {
	trace.Token
	Output string `json:"output"`
}

func (s *Server) trace(x *exchange) (any, error) {
	r, prompt, err := s.readTrace(x)
	if err != nil {
		return nil, err
	}
	sampler, made, err := s.sampler(x, &openai.Request{Sampler: r.Sampler, Manifest: r.Manifest})
	if err != nil {
		return nil, err
	}
	defer sampler.Close()
	made.Seed = host.NewChain(host.Env{}, *cmp.Or(r.Seed, new(sampler.Seed()))).Seed()
	sequences, err := s.enqueue(&x.caller, prompt)
	if err != nil {
		return nil, err
	}
	// As in a completion, generating never waits for the client.
	events := make(chan any, maxTracedTokens)
	ctx, cancel := context.WithCancel(x.Context())
	defer cancel()
	var result generate.Result
	var failure error
	go func() {
		defer close(events)
		job := generate.Job{Vocab: s.Tenancy.Manifests.Vocab, Prompt: prompt, Forced: r.Tokens, MaxTokens: r.MaxTokens}
		run := traceRun{s, &x.caller, sampler, r.Leaders, events}
		result, failure = run.generate(ctx, job, sequences[0], made.Seed)
	}()
	for event := range events {
		err = cmp.Or(err, x.events(event))
		if err != nil {
			cancel()
		}
	}
	if err := cmp.Or(err, failure); err != nil {
		return nil, err
	}
	stop := map[generate.Stop]string{generate.EndOfText: "end_of_text", generate.TokenLimit: "token_limit", generate.ContextFull: "context_full"}[result.Stop]
	if s.Recording != nil && result.Stop == generate.ContextFull {
		stop = "end_of_recording"
	}
	return nil, x.events(object{"stop": stop, "sampler": made}, "[DONE]")
}

type traceRun struct {
	*Server
	caller  *tenancy.Caller
	sampler *tenancy.Sampler
	leaders int
	events  chan<- any
}

func (t traceRun) generate(ctx context.Context, job generate.Job, sequence *schedule.Sequence, seed int64) (result generate.Result, err error) {
	defer sequence.Close()
	if err := sequence.Wait(ctx); err != nil {
		return result, err
	}
	if err := t.caller.CheckTokens(); err != nil {
		return result, err
	}
	job.Chain, err = t.sampler.NewChain(ctx, seed)
	if err != nil {
		return result, samplerFailure(ctx, err)
	}
	defer job.Chain.Close()
	model := &remembering{model: decoder{sequence}, rows: t.rows, tenant: t.caller.Tenant.ID}
	job.Decoder = model
	if t.Recording != nil {
		job.Decoder = &recording.Player{Recording: t.Recording}
	}
	var pending generate.Pending
	var output strings.Builder
	text := generate.NewTextWriter(&output, job.Vocab)
	job.Chain.SetTracing(true)
	job.Emit, job.OnStep = pending.Next, func(step generate.Step) error {
		if step.Token == generate.NoToken {
			return nil
		}
		return t.sampler.Charge(ctx, func() {
			token := trace.Of(job.Chain, job.Vocab, len(job.Forced)+step.Index, t.leaders)
			pending.Put(step, func() error {
				output.Reset()
				err := text.WriteToken(step.Token)
				t.events <- tracedToken{token, output.String()}
				return err
			})
		})
	}
	result, err = generate.Run(ctx, job)
	t.caller.CountTokens(model.decoded)
	t.metrics.tokens.WithLabelValues(t.caller.Tenant.Name, "traced").Add(float64(model.decoded))
	if err != nil {
		err = samplerFailure(ctx, err)
	}
	return result, err
}
