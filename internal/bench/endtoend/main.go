// Endtoend prints tokens a second, decoding included, for `wasmsample run` beside llama-completion,
// and beside another build of wasmsample.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/wasmsample/wasmsample/internal/bench/reference"
	"github.com/wasmsample/wasmsample/internal/model/resolve"
)

const tokens = 256

// The least ratios that are wanted.
const (
	targetOverLlamaCpp = 1
	targetOverBaseline = 2.2
)

// A side is a command that streams its tokens, and nothing else, to standard output.
type side []string

type contest struct {
	name, rivalName string
	ours, rival     side
	target          float64
}

func main() {
	log.SetFlags(0)
	program := flag.String("program", "bin/wasmsample", "the wasmsample to time")
	model := flag.String("model", resolve.DefaultModel, "a GGUF file or hf:owner/name")
	baseline := flag.String("baseline", "", "another build of wasmsample; both then run with their own defaults")
	rounds := flag.Int("rounds", 9, "times to measure each side")
	flag.Parse()
	contests, err := plan(*program, *model, *baseline)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("| chain | tokens/s | beside | its tokens/s | ratio (quartiles) | target |\n|---|--:|---|--:|--:|--:|")
	for _, c := range contests {
		if err := c.run(max(*rounds, 1)); err != nil {
			log.Fatal(err)
		}
	}
}

func plan(program, model, baseline string) ([]contest, error) {
	path, err := resolve.Model(context.Background(), model, os.Stderr)
	if err != nil {
		return nil, err
	}
	completion, err := reference.Tool("llama-completion")
	if err != nil {
		return nil, err
	}
	length := []string{"--seed", "1", "-n", fmt.Sprint(tokens), "--ignore-eos"}
	shared := slices.Concat(length, []string{"--model", path, "--prompt", "Once upon a time", "--threads", fmt.Sprint(runtime.NumCPU())})
	ours := func(flags ...string) side {
		return slices.Concat([]string{program, "run", "--raw", "--context-size", "512"}, shared, flags)
	}
	theirs := func(flags ...string) side {
		return slices.Concat([]string{completion, "--no-conversation", "--no-display-prompt", "--ctx-size", "512"}, shared, flags)
	}
	contests := []contest{
		{"default", "`llama-completion`", ours(), theirs(), targetOverLlamaCpp},
		{"default, `--backend-sampling`", "`llama-completion`", ours("--backend-sampling"), theirs(), targetOverLlamaCpp},
		{"temperature, mirostat", "`llama-completion`", ours("--mirostat", "2"), theirs("--mirostat", "2"), targetOverLlamaCpp},
	}
	if baseline != "" {
		byDefault := func(program string) side { return append([]string{program, "run"}, length...) }
		contests = append(contests, contest{"default", "the baseline", byDefault(program), byDefault(baseline), targetOverBaseline})
	}
	return contests, nil
}

func (c contest) run(rounds int) error {
	var speeds [2][]float64
	var ratios []float64
	for round := range rounds {
		for turn := range 2 {
			which := (round + turn) % 2 // each goes first in turn
			speed, err := []side{c.ours, c.rival}[which].measure()
			if err != nil {
				return err
			}
			speeds[which] = append(speeds[which], speed)
		}
		ratios = append(ratios, speeds[0][round]/speeds[1][round])
	}
	verdict := "met"
	if quantile(ratios, 0.5) < c.target {
		verdict = "missed"
	}
	fmt.Printf("| %s | %.1f | %s | %.1f | %.2f (%.2f to %.2f) | %v, %s |\n", c.name, quantile(speeds[0], 0.5), c.rivalName,
		quantile(speeds[1], 0.5), quantile(ratios, 0.5), quantile(ratios, 0.25), quantile(ratios, 0.75), c.target, verdict)
	return nil
}

func quantile(values []float64, share float64) float64 {
	return slices.Sorted(slices.Values(values))[int(share*float64(len(values)-1)+0.5)]
}

// measure times both programs alike, from the first of their text to the last, since each reports
// its own speed by other rules.
func (s side) measure() (perSecond float64, err error) {
	var text arrivals
	var report strings.Builder
	cmd := exec.Command(s[0], s[1:]...)
	cmd.Stdout, cmd.Stderr = &text, &report
	if err := cmd.Run(); err != nil {
		return 0, fmt.Errorf("%s: %w\n%s", s[0], err, &report)
	}
	if text.writes < tokens/2 {
		return 0, fmt.Errorf("%s did not stream %d tokens:\n%s", s[0], tokens, &report)
	}
	return (tokens - 1) / text.last.Sub(text.first).Seconds(), nil
}

type arrivals struct {
	first, last time.Time
	writes      int
}

func (a *arrivals) Write(p []byte) (int, error) {
	a.last = time.Now()
	if a.writes == 0 {
		a.first = a.last
	}
	a.writes++
	return len(p), nil
}
