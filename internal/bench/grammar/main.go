// Bench times masks beside llama.cpp's grammar sampler and llguidance, on the same vocabulary,
// grammars and tokens. Run it with `make grammar-bench`.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/bench/reference"
	"github.com/wasmsample/wasmsample/internal/grammar"
	"github.com/wasmsample/wasmsample/internal/model/convert"
	"github.com/wasmsample/wasmsample/internal/model/hub"
	"github.com/wasmsample/wasmsample/internal/vocab/synthetic"
	"github.com/wasmsample/wasmsample/llama"
)

const (
	// This model has Llama 3's vocabulary, and only its tokenizer is fetched.
	repo                = "HuggingFaceTB/SmolLM3-3B"
	vocabSize, endToken = 128_256, 128_012
	rounds              = 5
)

// A job is a grammar, and the tokens of a text that it allows.
type job struct {
	name   string
	Kind   grammar.Kind `json:"kind"`
	Text   string       `json:"text"`
	Tokens []host.Token `json:"tokens"`
}

// A run is one engine's times on a job: to compile, and for each token's mask and acceptance.
// The cold pass is the first after compiling, and the warm one is a second sequence.
type run struct {
	Compile time.Duration   `json:"compile"`
	Cold    []time.Duration `json:"cold"`
	Warm    []time.Duration `json:"warm"`
}

type engine struct {
	name    string
	measure func(job) (run, error)
}

func main() {
	if err := compare(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func compare(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "grammar-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "vocab.gguf")
	tokenizer, err := writeVocab(ctx, path)
	if err != nil {
		return err
	}
	model, err := llama.Load(ctx, path, llama.Options{VocabOnly: true})
	if err != nil {
		return err
	}
	defer model.Close()
	theirVocab, err := reference.LoadVocab(path)
	if err != nil {
		return err
	}
	defer theirVocab.Close()
	jobs, err := readJobs(model)
	if err != nil {
		return err
	}
	asGBNF, err := convertSchemas(ctx, jobs)
	if err != nil {
		return err
	}
	guidance, stop, err := startLLGuidance(ctx, tokenizer)
	if err != nil {
		return err
	}
	defer stop()

	start := time.Now()
	if _, err := grammar.Compile(grammar.Source{Kind: grammar.Regex}, model); err != nil {
		return err
	}
	fmt.Printf("indexing %d tokens, once for each model: %v\n", vocabSize, time.Since(start).Round(time.Millisecond))
	if err := timeApplying(jobs[0], model); err != nil {
		return err
	}
	return report(jobs, []engine{
		{"wasmsample", func(j job) (run, error) { return ours(j, model) }},
		{"llguidance", guidance},
		{"llama.cpp", func(j job) (run, error) { return llamaCpp(j, asGBNF[j.name], theirVocab) }},
	})
}

func writeVocab(ctx context.Context, path string) (tokenizer string, err error) {
	client, err := hub.FromEnvironment(os.Stderr)
	if err != nil {
		return "", err
	}
	snapshot, err := client.Latest(ctx, repo)
	if err == nil {
		err = client.Download(ctx, snapshot, []string{"tokenizer.json"})
	}
	if err != nil {
		return "", err
	}
	file, err := os.Create(path)
	if err != nil {
		return "", err
	}
	err = convert.WriteVocab(file, os.DirFS(snapshot.Dir), vocabSize, endToken, "llama-bpe")
	return filepath.Join(snapshot.Dir, "tokenizer.json"), errors.Join(err, file.Close())
}

func readJobs(vocab host.Vocab) (jobs []job, err error) {
	for _, name := range []string{"invoice.json", "tool.json", "data.gbnf", "query.gbnf", "notes.gbnf"} {
		path := filepath.Join("internal/grammar/testdata", name)
		source, sourceErr := os.ReadFile(path)
		text, err := os.ReadFile(strings.TrimSuffix(path, filepath.Ext(path)) + ".txt")
		if err := errors.Join(sourceErr, err); err != nil {
			return nil, err
		}
		if text[0] == '{' {
			text = text[:len(text)-1]
		}
		tokens, err := vocab.Tokenize(string(text), false)
		if err != nil {
			return nil, err
		}
		jobs = append(jobs, job{name, grammar.KindOf(name), string(source), tokens})
	}
	return jobs, nil
}

// pass times a step for each token. A step fails if its mask does not allow the token.
func pass(tokens []host.Token, step func(host.Token) error) (times []time.Duration, err error) {
	times = make([]time.Duration, len(tokens))
	for i := 0; i < len(tokens) && err == nil; i++ {
		start := time.Now()
		err = step(tokens[i])
		times[i] = time.Since(start)
	}
	return times, err
}

func ours(j job, vocab host.Vocab) (r run, err error) {
	runtime.GC() // of the other engines' garbage
	start := time.Now()
	g, err := grammar.Compile(grammar.Source{Kind: j.Kind, Text: j.Text}, vocab)
	r.Compile = time.Since(start)
	for _, times := range []*[]time.Duration{&r.Cold, &r.Warm} {
		if err != nil {
			break
		}
		s := g.Start()
		*times, err = pass(j.Tokens, func(token host.Token) error {
			mask, err := g.Mask(s)
			if err != nil || mask[token/8]>>(token%8)&1 == 0 {
				return errors.Join(err, fmt.Errorf("token %d is masked", token))
			}
			s, err = g.Accept(s, token)
			return err
		})
	}
	return r, err
}

// timeApplying prints what it then costs to ban the tokens in a row, which the table leaves out.
func timeApplying(j job, vocab host.Vocab) error {
	g, err := grammar.Compile(grammar.Source{Kind: j.Kind, Text: j.Text}, vocab)
	if err != nil {
		return err
	}
	var c host.Candidates
	var times []time.Duration
	row, s := synthetic.Zipf(rand.New(rand.NewPCG(1, 1)), vocabSize), g.Start()
	for _, token := range j.Tokens {
		mask, err := g.Mask(s)
		if err := errors.Join(err, c.Reset(row)); err != nil {
			return err
		}
		start := time.Now()
		c.Mask(mask)
		times = append(times, time.Since(start))
		s, err = g.Accept(s, token)
		if err != nil {
			return err
		}
	}
	fmt.Printf("applying a mask of %s to a row, as the median: %v\n", j.name, percentile(times, 50).Round(time.Microsecond))
	return nil
}

// report lets the engines take turns. For each token it keeps the median of the rounds, so that a
// pause of the machine is not taken for a slow mask.
func report(jobs []job, engines []engine) error {
	fmt.Printf("%-13s %-11s %10s %10s %10s %10s %10s\n", "µs", "", "compile", "cold mean", "cold p99", "warm mean", "warm p99")
	totals := make([]run, len(engines))
	var slowestCompile time.Duration
	for _, j := range jobs {
		runs := make([][]run, len(engines))
		for range rounds {
			for i, e := range engines {
				r, err := e.measure(j)
				if err != nil {
					return fmt.Errorf("%s on %s: %w", e.name, j.name, err)
				}
				runs[i] = append(runs[i], r)
			}
		}
		for i, e := range engines {
			r := medianRun(runs[i])
			printRun(j.name, e.name, r)
			totals[i] = run{totals[i].Compile + r.Compile/time.Duration(len(jobs)), append(totals[i].Cold, r.Cold...), append(totals[i].Warm, r.Warm...)}
		}
		slowestCompile = max(slowestCompile, medianRun(runs[0]).Compile)
	}
	for i, e := range engines {
		printRun(fmt.Sprint("all ", len(totals[i].Cold)), e.name, totals[i])
	}
	verdict := func(target string, met bool) {
		fmt.Println(map[bool]string{true: "met:", false: "MISSED:"}[met], target)
	}
	cold := mean(totals[0].Cold)
	verdict(fmt.Sprintf("cold, at least 50× llama.cpp (%.0f×)", mean(totals[2].Cold)/cold), mean(totals[2].Cold) >= 50*cold)
	verdict(fmt.Sprintf("cold, no slower than llguidance (%.1f×)", mean(totals[1].Cold)/cold), mean(totals[1].Cold) >= cold)
	verdict("warm, no slower than llguidance", mean(totals[1].Warm) >= mean(totals[0].Warm))
	verdict("99th percentile under 1 ms", percentile(totals[0].Cold, 99) < time.Millisecond)
	verdict("each ready in under 10 ms", slowestCompile < 10*time.Millisecond)
	return nil
}

func printRun(grammar, engine string, r run) {
	microseconds := func(d time.Duration) float64 { return float64(d) / 1e3 }
	fmt.Printf("%-13s %-11s %10.0f %10.1f %10.1f %10.1f %10.1f\n", grammar, engine, microseconds(r.Compile),
		mean(r.Cold)/1e3, microseconds(percentile(r.Cold, 99)), mean(r.Warm)/1e3, microseconds(percentile(r.Warm, 99)))
}

func medianRun(runs []run) (m run) {
	across := func(pick func(run) time.Duration) time.Duration {
		var times []time.Duration
		for _, r := range runs {
			times = append(times, pick(r))
		}
		return percentile(times, 50)
	}
	m.Compile = across(func(r run) time.Duration { return r.Compile })
	for i := range runs[0].Cold {
		m.Cold = append(m.Cold, across(func(r run) time.Duration { return r.Cold[i] }))
		m.Warm = append(m.Warm, across(func(r run) time.Duration { return r.Warm[i] }))
	}
	return m
}

func percentile(times []time.Duration, rank int) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)*rank/100]
}

func mean(times []time.Duration) (sum float64) {
	for _, t := range times {
		sum += float64(t)
	}
	return sum / float64(len(times))
}
