package server

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/engine/schedule"
	"github.com/wasmsample/wasmsample/internal/generate"
	"github.com/wasmsample/wasmsample/internal/server/openai"
	"github.com/wasmsample/wasmsample/internal/server/problem"
	"github.com/wasmsample/wasmsample/internal/server/tenancy"
)

func (s *Server) chat(x *exchange) (any, error)     { return s.answer(x, openai.ParseChat) }
func (s *Server) complete(x *exchange) (any, error) { return s.answer(x, openai.ParseCompletion) }

// A completion is a request under way. Its choices never wait for the client: what they write is
// kept until it can be sent, and is bounded by the size of the context.
type completion struct {
	*Server
	request *openai.Request
	caller  *tenancy.Caller
	sampler *tenancy.Sampler
	start   time.Time
	news    chan struct{}
	// admit checks the quota again when the first choice leaves the queue. Its answer holds for them all.
	admit func() error

	mu     sync.Mutex
	deltas []openai.Delta
	usage  openai.Usage
}

func (s *Server) answer(x *exchange, parse func([]byte) (*openai.Request, error)) (any, error) {
	c := &completion{Server: s, caller: &x.caller, start: time.Now(), news: make(chan struct{}, 1), admit: sync.OnceValue(x.caller.CheckTokens)}
	body, err := x.body(maxBodyBytes)
	if err == nil {
		c.request, err = parse(body)
	}
	if err := cmp.Or(err, x.caller.AdmitInference()); err != nil {
		return nil, err
	}
	distinct, err := s.prompts(c.request)
	if err != nil {
		return nil, err
	}
	var made openai.Provenance
	c.sampler, made, err = s.sampler(x, c.request)
	if err != nil {
		return nil, err
	}
	defer c.sampler.Close()
	made.Seed = host.NewChain(host.Env{}, *cmp.Or(c.request.Seed, new(c.sampler.Seed()))).Seed()
	var prompts [][]host.Token
	for _, prompt := range distinct {
		prompts = append(prompts, slices.Repeat([][]host.Token{prompt}, c.request.N)...)
	}
	sequences, err := s.enqueue(&x.caller, prompts...)
	if err != nil {
		return nil, err
	}

	ctx, cancel := context.WithCancelCause(x.Context())
	var running sync.WaitGroup
	for i, sequence := range sequences {
		running.Go(func() {
			if err := c.choose(ctx, i, sequence, prompts[i], seedFor(made.Seed, i%c.request.N)); err != nil {
				cancel(err)
			}
		})
	}
	defer func() {
		cancel(nil)
		running.Wait()
		x.notes = append(x.notes, "chain", made.Chain, "revision", made.Revision, "prompt_tokens", c.usage.Prompt, "completion_tokens", c.usage.Completion)
	}()
	return c.relay(ctx, x, openai.NewAnswer(c.request, cmp.Or(c.request.Model, s.ModelName), made), len(sequences))
}

// seedFor counts up from the first choice's, past the one that means random.
func seedFor(seed int64, choice int) int64 {
	if seed < host.RandomSeed && seed+int64(choice) >= host.RandomSeed {
		seed++
	}
	return seed + int64(choice)
}

// relay sends nothing before the first text, so that an early error still gets its status.
func (c *completion) relay(ctx context.Context, x *exchange, answer *openai.Answer, choices int) (any, error) {
	var all []openai.Delta
	for left := choices; left > 0; {
		select {
		case <-c.news:
		case <-ctx.Done():
		}
		var events []any
		failure := context.Cause(ctx)
		for _, d := range c.take() {
			if d.Finish != "" {
				left--
			}
			if c.request.Stream {
				events = append(events, answer.Chunk(d))
			} else {
				all = append(all, d)
			}
		}
		if events != nil {
			failure = cmp.Or(x.events(events...), failure)
		}
		if failure != nil && left > 0 {
			return nil, failure
		}
	}
	switch {
	case !c.request.Stream:
		return answer.Whole(choices, all, c.usage), nil
	case c.request.StreamUsage:
		return nil, x.events(answer.UsageChunk(c.usage), "[DONE]")
	}
	return nil, x.events("[DONE]")
}

func (c *completion) take() (deltas []openai.Delta) {
	c.mu.Lock()
	defer c.mu.Unlock()
	deltas, c.deltas = c.deltas, nil
	return deltas
}

func (c *completion) post(d openai.Delta) {
	c.mu.Lock()
	c.deltas = append(c.deltas, d)
	c.mu.Unlock()
	if c.request.Stream || d.Finish != "" {
		select {
		case c.news <- struct{}{}:
		default:
		}
	}
}

// A modelFailure is the server's own. Any other error in generating is that of the tenant's chain.
type modelFailure struct{ error }

type decoder struct{ *schedule.Sequence }

func (d decoder) Decode(ctx context.Context, tokens []host.Token) ([]float32, error) {
	logits, err := d.Sequence.Decode(ctx, tokens)
	if err != nil {
		return nil, modelFailure{err}
	}
	return logits, nil
}

func (c *completion) choose(ctx context.Context, index int, sequence *schedule.Sequence, prompt []host.Token, seed int64) error {
	defer sequence.Close()
	if !c.request.ReusePrompt {
		sequence.DecodeAfresh()
	}
	// Only now are plugins started, so that a long queue holds none of their memory.
	if err := sequence.Wait(ctx); err != nil {
		return err
	}
	if err := c.admit(); err != nil {
		return err
	}
	tenant := c.caller.Tenant.Name
	c.metrics.queued.WithLabelValues(tenant).Observe(time.Since(c.start).Seconds())
	chain, err := c.sampler.NewChain(ctx, seed)
	if err != nil {
		return samplerFailure(ctx, err)
	}
	defer chain.Close()
	choice := openai.NewChoice(c.request, c.Model, func(d openai.Delta) {
		d.Index = index
		c.post(d)
	})
	result, err := generate.Run(ctx, generate.Job{
		Decoder: decoder{sequence}, Vocab: c.Model, Chain: chain, Prompt: prompt, MaxTokens: c.request.MaxTokens, Emit: choice.Add,
		OnStep: func(step generate.Step) error {
			if step.Token != generate.NoToken {
				choice.Sampled(step.Index, step.Logits, step.Token)
			}
			if step.Index == 0 {
				c.metrics.firstToken.WithLabelValues(tenant).Observe(time.Since(c.start).Seconds())
			}
			return nil
		},
	})
	gotText := c.request.Stream && choice.Tokens > 0
	if gotText || !isOurFailure(ctx, err) {
		c.count(index, len(prompt), sequence.Reused(), choice.Tokens, result.TakenBack)
	}
	sequence.Close() // before the client hears, whose next request may want the slot
	if errors.Is(err, openai.ErrStopped) {
		result.Stop = ""
	} else if err != nil {
		return samplerFailure(ctx, err)
	}
	last := choice.Finish(result.Stop)
	last.Index = index
	if chain.Skipped() != nil {
		last.Skipped = chain.Skipped().Error()
	}
	c.post(last)
	return nil
}

// count tells the client of each prompt once, as OpenAI does, but charges the tenant for all that was decoded.
func (c *completion) count(index, prompt, cached, generated, takenBack int) {
	c.caller.CountTokens(prompt + generated + takenBack)
	for kind, count := range map[string]int{"prompt": prompt, "cached": cached, "completion": generated, "taken_back": takenBack} {
		c.metrics.tokens.WithLabelValues(c.caller.Tenant.Name, kind).Add(float64(count))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.usage.Completion += generated
	if index%c.request.N == 0 {
		c.usage.Prompt, c.usage.Cached = c.usage.Prompt+prompt, c.usage.Cached+cached
	}
}

// isOurFailure reports whether the server cut a choice short, which the tenant pays for only if it got text.
func isOurFailure(ctx context.Context, err error) bool {
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	_, isModels := errors.AsType[modelFailure](err)
	return isModels || errors.Is(err, errShuttingDown)
}

// samplerFailure is not a 5xx, which a client would retry.
func samplerFailure(ctx context.Context, err error) error {
	if _, ours := errors.AsType[modelFailure](err); ours || ctx.Err() != nil {
		return err
	}
	return problem.New(http.StatusUnprocessableEntity, "sampler_failed", "%v", err)
}
