// Precision compares the types that a model can be converted to. For each, it prints the size, the speed, and
// the KL divergence from F32 on text that the F32 model samples.
package main

import (
	"context"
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
	matrices gguf.Type
	bytes    int64
	model    *llama.Model
	// divergences and times have an entry for each token.
	divergences []float64
	times       []time.Duration
	// sameBest counts the tokens at which the best token is the same as with F32.
	sameBest int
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
	fmt.Printf("%d tokens, on %s\n\n", len(conversions[0].divergences), conversions[0].model.Device())
	fmt.Println("| type | MB | ms a token | mean KL, nats | 99th percentile | same best token |")
	fmt.Println("|---|--:|--:|--:|--:|--:|")
	for _, c := range conversions {
		c.printLine()
	}
	return nil
}

func (c *conversion) printLine() {
	slices.Sort(c.divergences)
	slices.Sort(c.times)
	count := len(c.divergences)
	var sum float64
	for _, divergence := range c.divergences {
		sum += divergence
	}
	fmt.Printf("| %v | %.0f | %.1f | %.2g | %.2g | %.1f%% |\n",
		c.matrices, float64(c.bytes)/1e6, 1000*c.times[count/2].Seconds(),
		sum/float64(count), c.divergences[count*99/100], 100*float64(c.sameBest)/float64(count))
}

// An answer holds the tokens that the F32 model sampled, and its logits before each.
type answer struct {
	tokens []host.Token
	rows   [][]float32
}

// measure has the first conversion, which is F32, write an answer to a prompt. The others then read that answer.
func measure(ctx context.Context, conversions []*conversion, text string, seed int64) error {
	exact := conversions[0]
	prompt, _, err := generate.Prompt(exact.model, text, false)
	if err != nil {
		return err
	}
	a, err := exact.write(ctx, prompt, seed)
	if err != nil {
		return err
	}
	for _, c := range conversions[1:] {
		if err := c.read(ctx, prompt, a); err != nil {
			return err
		}
	}
	return nil
}

// write samples an answer with no cut and a temperature of 1.
func (c *conversion) write(ctx context.Context, prompt []host.Token, seed int64) (a answer, err error) {
	chain := host.NewChain(host.Env{Vocab: c.model}, seed)
	defer chain.Close()
	dist, err := native.New("dist", nil, host.Env{}, seed)
	if err != nil {
		return a, err
	}
	if err := chain.Add(dist); err != nil {
		return a, err
	}
	session, err := c.model.NewSession(llama.SessionOptions{ContextSize: len(prompt) + longestAnswer})
	if err != nil {
		return a, err
	}
	defer session.Close()
	next := prompt
	for range longestAnswer {
		logits, err := c.timedDecode(ctx, session, next)
		if err != nil {
			return a, err
		}
		c.compare(logits, logits) // F32's own line of the table
		token, err := chain.Sample(ctx, logits)
		if err != nil {
			return a, err
		}
		a.tokens = append(a.tokens, token)
		a.rows = append(a.rows, slices.Clone(logits))
		if c.model.Flags(token)&host.EndsGeneration != 0 {
			break
		}
		next = []host.Token{token}
	}
	return a, nil
}

// read decodes an answer a token at a time, and compares each row of logits with F32's.
func (c *conversion) read(ctx context.Context, prompt []host.Token, a answer) error {
	session, err := c.model.NewSession(llama.SessionOptions{ContextSize: len(prompt) + longestAnswer})
	if err != nil {
		return err
	}
	defer session.Close()
	next := prompt
	for i, token := range a.tokens {
		logits, err := c.timedDecode(ctx, session, next)
		if err != nil {
			return err
		}
		c.compare(a.rows[i], logits)
		next = []host.Token{token}
	}
	return nil
}

func (c *conversion) timedDecode(ctx context.Context, session *llama.Session, tokens []host.Token) ([]float32, error) {
	start := time.Now()
	logits, err := session.Decode(ctx, tokens)
	c.times = append(c.times, time.Since(start))
	return logits, err
}

func (c *conversion) compare(exact, logits []float32) {
	exactSum, sum := logSumExp(exact), logSumExp(logits)
	var divergence float64
	for i := range exact {
		logP := float64(exact[i]) - exactSum
		logQ := float64(logits[i]) - sum
		divergence += math.Exp(logP) * (logP - logQ)
	}
	c.divergences = append(c.divergences, divergence)
	exactBest := slices.Index(exact, slices.Max(exact))
	if logits[exactBest] == slices.Max(logits) {
		c.sameBest++
	}
}

func logSumExp(logits []float32) float64 {
	top := float64(slices.Max(logits))
	var sum float64
	for _, logit := range logits {
		sum += math.Exp(float64(logit) - top)
	}
	return top + math.Log(sum)
}
