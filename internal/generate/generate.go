// Package generate is the decode loop: it feeds a model's logits to a chain, and the chain's
// tokens back to the model and out as text.
package generate

import (
	"cmp"
	"context"
	"errors"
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
	// Rewind drops the last tokens. Only a chain that takes tokens back needs it.
	Rewind(count int) error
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
	// Emit, if set, gets each token in place of Output once it has settled. An error from it ends the job.
	Emit func(token host.Token) error
	// OnSample, if set, sees each row of logits with the token picked from it, which may yet be taken back.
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
	Stop      Stop
	Tokens    int           // kept, including one that ends generation
	TakenBack int           // sampled, and then dropped; they are not among Tokens
	Elapsed   time.Duration // after the prompt
	// Unfinished is set if the text stops short of what a grammar wants.
	Unfinished bool
}

// Run streams text to the job's output until the model ends it, a limit is reached or ctx ends.
// Text that a stage could still take back is held until it no longer can.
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
	start, tape := time.Now(), host.NewTape(job.Chain)
	output := stream{emit: job.Emit, tape: tape}
	if job.Emit == nil {
		output.emit = NewTextWriter(job.Output, job.Vocab).WriteToken
	}
	defer func() {
		err = cmp.Or(err, errors.Join(tape.Close(), output.flush()))
		result.Tokens, result.TakenBack, result.Elapsed = len(tape.Tokens()), tape.TakenBack(), time.Since(start)
	}()
	for {
		if job.BetweenTokens != nil {
			job.BetweenTokens(ctx, job.Prompt, tape.Tokens())
		}
		dropped, err := tape.Step(ctx, logits)
		tokens := tape.Tokens()
		if err != nil {
			return result, fmt.Errorf("token %d: %w", len(tokens)+1, err)
		}
		if dropped > 0 {
			logits, err = job.rewind(ctx, tokens, dropped)
		} else {
			if job.OnSample != nil {
				job.OnSample(logits, tokens[len(tokens)-1])
			}
			if err := output.flush(); err != nil {
				return result, err
			}
			if result.Stop = job.stop(tokens); result.Stop != "" {
				result.Unfinished = isUnfinished(job.Chain)
				return result, nil
			}
			logits, err = job.decode(ctx, last(tokens), last(tokens))
		}
		if err != nil {
			return result, err
		}
	}
}

func isUnfinished(chain *host.Chain) bool {
	for i := range chain.Len() {
		stage, _ := chain.Get(i) // it is within the length
		if s, ok := stage.(interface{ Unfinished() bool }); ok && s.Unfinished() {
			return true
		}
	}
	return false
}

func last(tokens []host.Token) []host.Token { return tokens[len(tokens)-1:] }

func (job *Job) stop(tokens []host.Token) Stop {
	switch {
	case job.Vocab.Flags(tokens[len(tokens)-1])&host.EndsGeneration != 0:
		return EndOfText
	case len(tokens) == job.MaxTokens:
		return TokenLimit
	case job.Decoder.Room() == 0 || job.Negative != nil && job.Negative.Room() == 0:
		return ContextFull
	}
	return ""
}

// rewind returns the logits that follow the kept tokens. The model has them only for the token
// that it decoded last, so one more is dropped and decoded again.
func (job *Job) rewind(ctx context.Context, kept []host.Token, dropped int) ([]float32, error) {
	err := job.Decoder.Rewind(dropped + 1)
	if err == nil && job.Negative != nil {
		err = job.Negative.Rewind(dropped + 1)
	}
	switch {
	case err != nil:
		return nil, err
	case len(kept) > 0:
		return job.decode(ctx, last(kept), last(kept))
	}
	return job.decode(ctx, last(job.Prompt), job.NegativePrompt[max(0, len(job.NegativePrompt)-1):])
}

// A stream writes a tape's tokens as they settle.
type stream struct {
	emit    func(host.Token) error
	tape    *host.Tape
	written int
	err     error
}

func (s *stream) flush() error {
	for ; s.err == nil && s.written < s.tape.Settled(); s.written++ {
		s.err = s.emit(s.tape.Tokens()[s.written])
	}
	return s.err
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
