// Package generate is the decode loop: it feeds a model's logits to a chain, and the chain's
// tokens back to the model and out as text.
package generate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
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
	// Forced follow the prompt as if the chain had picked them: it samples at each, and then accepts that one.
	// They are not part of the result.
	Forced []host.Token
	// Negative, if set, decodes the same tokens after NegativePrompt, for the guidance stage.
	Negative       Decoder
	NegativePrompt []host.Token
	MaxTokens      int // negative: no limit
	Output         io.Writer
	// Emit, if set, gets each token in place of Output once it has settled. An error from it ends the job.
	Emit func(token host.Token) error
	// OnStep, if set, sees each row of logits once it has been sampled. An error from it ends the job.
	OnStep func(Step) error
	// BetweenTokens, if set, may change the chain's stages before each token is sampled.
	BetweenTokens func(ctx context.Context, prompt, generated []host.Token)

	negative []float32 // the last row of Negative
}

// A Step is one row of logits, which is good only for the call, and what came of it.
type Step struct {
	// Index counts the tokens before it. It goes back when some are taken back.
	Index            int
	Logits, Negative []float32
	// Token may yet be taken back. It is [NoToken] if earlier ones were, in its place.
	Token host.Token
}

// NoToken is that of a step which added none.
const NoToken host.Token = -1

// advance samples a row, and returns how many tokens were taken back.
func advance(ctx context.Context, tape *host.Tape, step *Step) (dropped int, err error) {
	step.Index, step.Token = len(tape.Tokens()), NoToken
	dropped, err = tape.Step(ctx, step.Logits)
	if err == nil && dropped == 0 {
		step.Token = tape.Tokens()[step.Index]
	}
	return dropped, err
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
	if err == nil && job.Forced != nil {
		logits, err = job.force(ctx, logits)
	}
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
		step := Step{Logits: logits, Negative: job.negative}
		dropped, err := advance(ctx, tape, &step)
		tokens := tape.Tokens()
		if err != nil {
			return result, fmt.Errorf("token %d: %w", len(job.Forced)+len(tokens)+1, err)
		}
		if job.OnStep != nil {
			if err := job.OnStep(step); err != nil {
				return result, err
			}
		}
		if dropped > 0 {
			logits, err = job.rewind(ctx, tokens, dropped)
		} else {
			if err := output.flush(); err != nil {
				return result, err
			}
			result.Stop = job.stop(tokens)
			if result.Stop != "" {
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

func (job *Job) force(ctx context.Context, logits []float32) ([]float32, error) {
	for i, token := range job.Forced {
		_, err := job.Chain.Sample(ctx, logits)
		if err == nil {
			err = job.Chain.Accept(ctx, token)
		}
		job.Chain.TakeBack()
		if err == nil { // it stays, whatever a stage asks
			logits, err = job.decode(ctx, []host.Token{token}, []host.Token{token})
		}
		if err != nil {
			return nil, fmt.Errorf("the chain could not have written the earlier text: token %d: %w", i+1, err)
		}
	}
	job.Prompt, job.NegativePrompt = slices.Concat(job.Prompt, job.Forced), slices.Concat(job.NegativePrompt, job.Forced)
	return logits, nil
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
		job.negative = negative
		job.Chain.SetNegative(negative)
	}
	return job.Decoder.Decode(ctx, tokens)
}
