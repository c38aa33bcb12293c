package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"runtime"
	"time"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/bench/reference"
	"github.com/wasmsample/wasmsample/internal/grammar"
)

// timeSteps times a step for each token. A step fails if its mask does not allow the token.
func timeSteps(tokens []host.Token, step func(host.Token) error) ([]time.Duration, error) {
	times := make([]time.Duration, len(tokens))
	for i, token := range tokens {
		start := time.Now()
		err := step(token)
		times[i] = time.Since(start)
		if err != nil {
			return nil, err
		}
	}
	return times, nil
}

func measureOurs(j job, vocab host.Vocab) (t timing, err error) {
	runtime.GC() // so that collecting the other engines' garbage is not timed
	start := time.Now()
	g, err := grammar.Compile(j.source(), vocab)
	t.Compile = time.Since(start)
	if err != nil {
		return t, err
	}
	t.Cold, err = timeOurPass(g, j.Tokens)
	if err != nil {
		return t, err
	}
	t.Warm, err = timeOurPass(g, j.Tokens)
	return t, err
}

func timeOurPass(g *grammar.Grammar, tokens []host.Token) ([]time.Duration, error) {
	state := g.Start()
	return timeSteps(tokens, func(token host.Token) error {
		mask, err := g.Mask(state)
		if err != nil {
			return err
		}
		if mask[token/8]>>(token%8)&1 == 0 {
			return fmt.Errorf("token %d is masked", token)
		}
		state, err = g.Accept(state, token)
		return err
	})
}

// measureLlamaCpp also times filling llama.cpp's array of candidates, because llama.cpp has no mask apart from
// that array. Filling takes about 1% of the time.
func measureLlamaCpp(j job, gbnf string, vocab *reference.Vocab) (t timing, err error) {
	stages := []reference.Stage{{Name: "grammar", Params: host.Params{"gbnf": gbnf}}}
	start := time.Now()
	sampler, err := reference.New(stages, vocab, vocabSize, 0)
	t.Compile = time.Since(start)
	if err != nil {
		return t, err
	}
	defer sampler.Close()
	row := make([]float32, vocabSize)
	t.Cold, err = timeSteps(j.Tokens, func(token host.Token) error {
		sampler.Sample(row)
		if math.IsInf(float64(sampler.Candidates()[token].Logit), -1) {
			return fmt.Errorf("token %d is masked", token)
		}
		sampler.Accept(token)
		return nil
	})
	t.Warm = t.Cold // llama.cpp caches nothing between sequences
	return t, err
}

// An llguidanceScript is a Python process that reads jobs and writes their timings, as lines of JSON.
type llguidanceScript struct {
	cmd     *exec.Cmd
	stdin   io.WriteCloser
	timings *json.Decoder
}

// startLLGuidance returns once the script has loaded the tokenizer.
func startLLGuidance(ctx context.Context, tokenizer string) (*llguidanceScript, error) {
	cmd := exec.CommandContext(ctx, "python3", "scripts/llguidance_masks.py", tokenizer, fmt.Sprint(endToken))
	cmd.Stderr = os.Stderr
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	s := &llguidanceScript{cmd: cmd, stdin: stdin, timings: json.NewDecoder(stdout)}
	if _, err := s.measure(job{Kind: grammar.GBNF, Text: `root ::= "a"`, Tokens: []host.Token{}}); err != nil {
		s.stop()
		return nil, err
	}
	return s, nil
}

func (s *llguidanceScript) measure(j job) (t timing, err error) {
	if err := json.NewEncoder(s.stdin).Encode(j); err != nil {
		return t, err
	}
	err = s.timings.Decode(&t)
	return t, err
}

func (s *llguidanceScript) stop() {
	_ = s.stdin.Close() // the script ends with its input
	_ = s.cmd.Wait()    // it has printed any error itself
}
