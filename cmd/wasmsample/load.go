package main

import (
	"log/slog"
	"math"

	"github.com/spf13/cobra"

	"github.com/wasmsample/wasmsample/internal/model/resolve"
	"github.com/wasmsample/wasmsample/llama"
	"github.com/wasmsample/wasmsample/manifest"
)

func verbose(cmd *cobra.Command) bool {
	on, _ := cmd.Flags().GetBool("verbose") // the root declares it for all
	return on
}

func logger(cmd *cobra.Command) *slog.Logger {
	options := &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return a
	}}
	if verbose(cmd) {
		options.Level = slog.LevelDebug
	}
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), options))
}

func addModelFlag(cmd *cobra.Command, name *string, fallback, purpose string) {
	*name = fallback
	cmd.Flags().VarP(nameFlag{name}, "model", "m", "`MODEL` "+purpose+": a GGUF file, a checkpoint's folder, or hf:owner/name[:QUANT or /FILE]")
	_ = cmd.MarkFlagFilename("model", "gguf") // fails only for an unknown flag
}

// fetchModel returns the path of a GGUF file.
func fetchModel(cmd *cobra.Command, name string) (string, error) {
	if !llama.Available { // said before a download, not after
		return "", llama.ErrUnavailable
	}
	if verbose(cmd) {
		llama.SetLog(cmd.ErrOrStderr())
	}
	return resolve.Model(cmd.Context(), name, cmd.ErrOrStderr())
}

func loadModel(cmd *cobra.Command, name string, options llama.Options) (*llama.Model, error) {
	path, err := fetchModel(cmd, name)
	if err != nil {
		return nil, err
	}
	return llama.Load(cmd.Context(), path, options)
}

// lendVocab puts the named model's vocabulary in options, if there is a name.
func lendVocab(cmd *cobra.Command, name string, options *manifest.Options) (release func(), err error) {
	if name == "" {
		return func() {}, nil
	}
	model, err := loadModel(cmd, name, llama.Options{VocabOnly: true})
	if err != nil {
		return nil, err
	}
	options.Vocab, options.ContextSize = model, model.ContextSize()
	return func() { model.Close() }, nil
}

const maxThreads = 512 // ggml's limit

// modelFlags are for a command that decodes.
type modelFlags struct {
	model                           string
	contextSize, threads, gpuLayers int
	adapters                        loraFlag
}

func (f *modelFlags) add(cmd *cobra.Command, purpose, contextUsage string) {
	addModelFlag(cmd, &f.model, resolve.DefaultModel, purpose)
	f.gpuLayers = -1
	flags := cmd.Flags()
	flags.Var(countFlag{&f.contextSize, 0, math.MaxInt32}, "context-size", contextUsage)
	flags.Var(countFlag{&f.threads, 0, maxThreads}, "threads", "CPU threads for decoding (default: about one a core)")
	flags.Var(countFlag{&f.gpuLayers, -1, math.MaxInt32}, "gpu-layers", "layers to put on the GPU, if there is one; -1 is all, and 0 leaves it unused")
	flags.Var(&f.adapters, "lora", "LoRA adapter in the GGUF format; may be repeated")
}

// load says which device decodes.
func (f *modelFlags) load(cmd *cobra.Command) (model *llama.Model, path string, err error) {
	model, path, err = f.loadSilently(cmd)
	if err == nil {
		cmd.PrintErrln("decoding on", model.Device())
	}
	return model, path, err
}

func (f *modelFlags) loadSilently(cmd *cobra.Command) (model *llama.Model, path string, err error) {
	path, err = fetchModel(cmd, f.model)
	if err == nil {
		model, err = llama.Load(cmd.Context(), path, llama.Options{GPULayers: &f.gpuLayers, Adapters: f.adapters})
	}
	return model, path, err
}
