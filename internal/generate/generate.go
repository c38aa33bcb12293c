// Package generate is the decode loop: it feeds a model's logits to a chain, and the chain's
// tokens back to the model and out as text.
package generate

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/wasmsample/wasmsample/host"
)

// A Decoder is a model's side of one sequence.
type Decoder interface {
	// Decode appends tokens, and lends the logits for the next one until it is called again.
	Decode(ctx context.Context, tokens []host.Token) ([]float32, error)
	// Room returns how many more tokens fit.
	Room() int
}

// A Job is one text to generate.
type Job struct {
	Decoder Decoder
	Vocab   host.Vocab
	Chain   *host.Chain
	Prompt  []host.Token
	// Negative, if set, decodes the same tokens after NegativePrompt, for the guidance stage.
	Negative       Decoder
	NegativePrompt []host.Token
	MaxTokens      int // negative: no limit
	Output         io.Writer
	// OnSample, if set, sees each row of logits with the token picked from it.
	OnSample func(logits []float32, token host.Token)
	// BetweenTokens, if set, may change the chain's stages before each token is sampled.
	BetweenTokens func(ctx context.Context, prompt, generated []host.Token)
}

// Stop says why generation ended.
type Stop string

// The reasons to stop. An error leaves Stop empty.
const (
	EndOfText   Stop = "end of text"
	TokenLimit  Stop = "token limit"
	ContextFull Stop = "context full"
)

// A Result is meaningful even beside an error, for the tokens that came before it.
type Result struct {
	Stop    Stop
	Tokens  int           // sampled, including one that ends generation
	Elapsed time.Duration // after the prompt
}

// Run streams text to the job's output until the model ends it, a limit is reached or ctx ends.
func Run(ctx context.Context, job Job) (result Result, err error) {
	if err := job.Chain.Prime(ctx, job.Prompt); err != nil {
		return result, err
	}
	if job.MaxTokens == 0 {
		return Result{Stop: TokenLimit}, nil
	}
	logits, err := job.decode(ctx, job.Prompt, job.NegativePrompt)
	if err != nil {
		return result, err
	}
	start := time.Now()
	defer func() { result.Elapsed = time.Since(start) }()

	text := NewTextWriter(job.Output, job.Vocab)
	var generated []host.Token
	for {
		if job.BetweenTokens != nil {
			job.BetweenTokens(ctx, job.Prompt, generated)
		}
		token, err := job.Chain.Sample(ctx, logits)
		if err == nil {
			err = job.Chain.Accept(ctx, token)
		}
		if err != nil {
			return result, fmt.Errorf("token %d: %w", result.Tokens+1, err)
		}
		result.Tokens++
		if job.OnSample != nil {
			job.OnSample(logits, token)
		}
		if job.Vocab.Flags(token)&host.EndsGeneration != 0 {
			result.Stop = EndOfText
			return result, nil
		}
		if err := text.WriteToken(token); err != nil {
			return result, err
		}
		switch {
		case result.Tokens == job.MaxTokens:
			result.Stop = TokenLimit
			return result, nil
		case job.Decoder.Room() == 0 || job.Negative != nil && job.Negative.Room() == 0:
			result.Stop = ContextFull
			return result, nil
		}
		generated = append(generated, token)
		next := generated[len(generated)-1:]
		if logits, err = job.decode(ctx, next, next); err != nil {
			return result, err
		}
	}
}

func (job *Job) decode(ctx context.Context, tokens, negativeTokens []host.Token) ([]float32, error) {
	if job.Negative != nil {
		negative, err := job.Negative.Decode(ctx, negativeTokens)
		if err != nil {
			return nil, fmt.Errorf("the negative sequence: %w", err)
		}
		job.Chain.SetNegative(negative)
	}
	return job.Decoder.Decode(ctx, tokens)
}
