package main

import (
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/generate"
	"github.com/wasmsample/wasmsample/internal/models"
	"github.com/wasmsample/wasmsample/llama"
	"github.com/wasmsample/wasmsample/manifest"
)

const (
	defaultPrompt  = "Write a short story about a lighthouse keeper."
	maxPromptBytes = 16 << 20
	maxThreads     = 512 // ggml's limit
)

type runFlags struct {
	chainFlags
	model, prompt                              string
	raw                                        bool
	maxTokens, contextSize, threads, gpuLayers int
	adapters                                   loraFlag
}

func runCommand() *cobra.Command {
	f := runFlags{maxTokens: -1, gpuLayers: -1}
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Stream text from a model",
		Long: "Stream text from a model to standard output. A last line on standard error gives the speed,\n" +
			"the seed and the time per stage.",
		Example: `  wasmsample run --prompt "Why is the sky blue?"
  wasmsample run --model model.gguf --manifest manifests/creative.yaml --seed 42`,
		Args: cobra.NoArgs,
		RunE: work(func(cmd *cobra.Command, _ []string) error { return f.run(cmd) }),
	}
	f.add(cmd)
	addModelFlag(cmd, &f.model, models.Default, "to run")
	flags := cmd.Flags()
	flags.StringVarP(&f.prompt, "prompt", "p", defaultPrompt, "`TEXT` to answer; - reads standard input")
	flags.BoolVar(&f.raw, "raw", false, "continue the prompt as it is, without the chat template")
	flags.VarP(countFlag{&f.maxTokens, -1, math.MaxInt32}, "max-tokens", "n", "most tokens to generate; -1 is until the text ends or the context is full")
	flags.Var(countFlag{&f.contextSize, 0, math.MaxInt32}, "context-size", "tokens that the context holds (default: the prompt plus --max-tokens or 4096, within the model's)")
	flags.Var(countFlag{&f.threads, 0, maxThreads}, "threads", "CPU threads for decoding (default: about one a core)")
	flags.Var(countFlag{&f.gpuLayers, -1, math.MaxInt32}, "gpu-layers", "layers to put on the GPU, if there is one; -1 is all")
	flags.Var(&f.adapters, "lora", "LoRA adapter in the GGUF format; may be repeated")
	return cmd
}

func (f *runFlags) run(cmd *cobra.Command) error {
	text, err := f.promptText(cmd)
	if err != nil {
		return err
	}
	// A manifest's mistakes are reported before a model is downloaded or loaded.
	if recipe, err := loadRecipe(cmd, f.manifest, manifest.Options{}); err == nil {
		defer recipe.Close()
	} else if !lacksOnlyAVocab(err) {
		return err
	}

	model, err := loadModel(cmd, f.model, llama.Options{GPULayers: &f.gpuLayers, Adapters: f.adapters})
	if err != nil {
		return err
	}
	defer model.Close()
	prompt, asChat, err := generate.Prompt(model, text, f.raw)
	if err != nil {
		return err
	}
	if !asChat && !f.raw {
		cmd.PrintErrln("the model has no chat template, so it continues the prompt as it is")
	}
	contextSize, err := generate.ContextSize(f.contextSize, model.ContextSize(), len(prompt), f.maxTokens)
	if err != nil {
		return err
	}
	chain, _, err := f.newChain(cmd, manifest.Options{Vocab: model, ContextSize: contextSize})
	if err != nil {
		return err
	}
	defer chain.Close()
	session, err := model.NewSession(llama.SessionOptions{ContextSize: contextSize, Threads: f.threads})
	if err != nil {
		return err
	}
	defer session.Close()

	result, err := generate.Run(cmd.Context(), generate.Job{
		Decoder: session, Vocab: model, Chain: chain, Prompt: prompt, MaxTokens: f.maxTokens, Output: cmd.OutOrStdout(),
	})
	if result.Tokens > 0 {
		cmd.Println()
	}
	if result.Tokens > 0 || err == nil {
		cmd.PrintErrln(summary(result, chain))
	}
	return err
}

func (f *runFlags) promptText(cmd *cobra.Command) (string, error) {
	if f.prompt != "-" {
		return f.prompt, nil
	}
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(stdin(cmd), unicode.BOMOverride(transform.Nop)), maxPromptBytes+1))
	if len(text) > maxPromptBytes {
		return "", fmt.Errorf("the prompt is over the limit of %d MiB", maxPromptBytes>>20)
	}
	return strings.TrimSuffix(strings.ReplaceAll(string(text), "\r\n", "\n"), "\n"), err
}

func summary(result generate.Result, chain *host.Chain) string {
	line := fmt.Sprintf("%d tokens", result.Tokens)
	if result.Stop != "" {
		line += fmt.Sprintf(" (%s)", result.Stop)
	}
	var rate float64
	if result.Tokens > 0 {
		rate = float64(result.Tokens) / result.Elapsed.Seconds()
	}
	var stages []string
	for _, t := range chain.Timings() {
		stages = append(stages, fmt.Sprintf("%s %.1f µs", t.Name, t.Elapsed.Seconds()*1e6/float64(max(t.Calls, 1))))
	}
	return line + fmt.Sprintf(", %.1f tokens/s, seed %d; per token: %s", rate, chain.Seed(), strings.Join(stages, ", "))
}
