// Precision prints what each type of conversion costs: its KL divergence from F32, on text that the
// F32 model samples, beside its size and its speed.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math"
	"os"
	"slices"
	"time"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/host/native"
	"github.com/wasmsample/wasmsample/internal/generate"
	"github.com/wasmsample/wasmsample/internal/gguf"
	"github.com/wasmsample/wasmsample/internal/model/resolve"
	"github.com/wasmsample/wasmsample/llama"
)

const longestAnswer = 256

var prompts = []string{
	"Write a short story about a beekeeper who loses her map.",
	"Explain how a refrigerator works.",
	"Write a Python function that merges two sorted lists.",
	"A train covers 180 km in 2.5 hours. What is its speed? Show each step.",
	"Write a polite email that moves a meeting to Thursday.",
	"List ten European rivers with their lengths, as JSON.",
	"What were the causes of the French Revolution?",
	"Give me a recipe for lentil soup.",
	"Write a poem about the first snow.",
	"What is the difference between TCP and UDP?",
	"Plan three days in Kyoto.",
	"Translate into French: The museum opens at nine, and closes at dusk.",
}

// A conversion is the model in one type, with what has been measured of it.
type conversion struct {
	matrices    gguf.Type
	bytes       int64
	model       *llama.Model
	divergences []float64
	sameBest    int
	times       []time.Duration
}

func main() {
	log.SetFlags(0)
	name := flag.String("model", resolve.DefaultModel, "a checkpoint: hf:owner/name or a folder")
	flag.Parse()
	if err := report(context.Background(), *name); err != nil {
		log.Fatal(err)
	}
}

func report(ctx context.Context, name string) error {
	var conversions []*conversion
	for _, matrices := range slices.Backward(gguf.Types) { // F32 first
		path, err := resolve.Model(ctx, fmt.Sprintf("%s:%v", name, matrices), os.Stderr)
		if err != nil {
			return err
		}
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		model, err := llama.Load(ctx, path, llama.Options{})
		if err != nil {
			return err
		}
		defer model.Close()
		conversions = append(conversions, &conversion{matrices: matrices, bytes: info.Size(), model: model})
	}
	for i, prompt := range prompts {
		if err := measure(ctx, conversions, prompt, int64(i)); err != nil {
			return err
		}
	}
	count := len(conversions[0].divergences)
	fmt.Printf("%d tokens, on %s\n\n", count, conversions[0].model.Device())
	fmt.Println("| type | MB | ms a token | mean KL, nats | 99th percentile | same best token |\n|---|--:|--:|--:|--:|--:|")
	for _, c := range conversions {
		slices.Sort(c.divergences)
		slices.Sort(c.times)
		var sum float64
		for _, divergence := range c.divergences {
			sum += divergence
		}
		fmt.Printf("| %v | %.0f | %.1f | %.2g | %.2g | %.1f%% |\n", c.matrices, float64(c.bytes)/1e6, 1000*c.times[count/2].Seconds(),
			sum/float64(count), c.divergences[count*99/100], 100*float64(c.sameBest)/float64(count))
	}
	return nil
}

// measure has the first conversion write an answer with no cut and a temperature of 1, and the others read it.
func measure(ctx context.Context, conversions []*conversion, text string, seed int64) error {
	model := conversions[0].model
	prompt, _, err := generate.Prompt(model, text, false)
	if err != nil {
		return err
	}
	chain := host.NewChain(host.Env{Vocab: model}, seed)
	defer chain.Close()
	draw, err := native.New("dist", nil, host.Env{}, seed)
	if err := errors.Join(err, chain.Add(draw)); err != nil {
		return err
	}
	var answer []host.Token
	var exact [][]float32
	for i, c := range conversions {
		session, err := c.model.NewSession(llama.SessionOptions{ContextSize: len(prompt) + longestAnswer})
		if err != nil {
			return err
		}
		defer session.Close()
		next := prompt
		for step := 0; step < longestAnswer && (step == 0 || model.Flags(next[0])&host.EndsGeneration == 0); step++ {
			start := time.Now()
			logits, err := session.Decode(ctx, next)
			if err != nil {
				return err
			}
			c.times = append(c.times, time.Since(start))
			if i == 0 {
				token, err := chain.Sample(ctx, logits)
				if err != nil {
					return err
				}
				answer, exact = append(answer, token), append(exact, slices.Clone(logits))
			}
			c.compare(exact[step], logits)
			next = answer[step : step+1]
		}
	}
	return nil
}

func (c *conversion) compare(exact, logits []float32) {
	exactSum, sum := logSumExp(exact), logSumExp(logits)
	var divergence float64
	for i := range exact {
		logP, logQ := float64(exact[i])-exactSum, float64(logits[i])-sum
		divergence += math.Exp(logP) * (logP - logQ)
	}
	c.divergences = append(c.divergences, divergence)
	if logits[slices.Index(exact, slices.Max(exact))] == slices.Max(logits) {
		c.sameBest++
	}
}

func logSumExp(logits []float32) float64 {
	top, sum := float64(slices.Max(logits)), 0.0
	for _, logit := range logits {
		sum += math.Exp(float64(logit) - top)
	}
	return top + math.Log(sum)
}
