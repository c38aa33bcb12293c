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
	on, _ := cmd.Flags().GetBool("verbose") // every command inherits the flag from the root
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
	usage := "`MODEL` " + purpose + ": a GGUF file, a checkpoint's folder, or hf:owner/name[:QUANT or /FILE]"
	cmd.Flags().VarP(nameFlag{name}, "model", "m", usage)
	_ = cmd.MarkFlagFilename("model", "gguf") // fails only for an unknown flag
}

// fetchModel downloads or converts a model if necessary, and returns the path of its GGUF file.
func fetchModel(cmd *cobra.Command, name string) (string, error) {
	if !llama.Available { // fail before a download that would be useless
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

// loadVocab loads a model's vocabulary into options, and returns a function that frees it. If name is empty,
// it does nothing.
func loadVocab(cmd *cobra.Command, name string, options *manifest.Options) (release func(), err error) {
	if name == "" {
		return func() {}, nil
	}
	model, err := loadModel(cmd, name, llama.Options{VocabOnly: true})
	if err != nil {
		return nil, err
	}
	options.Vocab = model
	options.ContextSize = model.ContextSize()
	return func() { model.Close() }, nil
}

const maxThreads = 512 // ggml's limit

// modelFlags are the flags of a command that runs a model.
type modelFlags struct {
	model                           string
	contextSize, threads, gpuLayers int
	adapters                        loraFlag
}

func (f *modelFlags) add(cmd *cobra.Command, purpose, contextUsage string) {
	addModelFlag(cmd, &f.model, resolve.DefaultModel, purpose)
	f.gpuLayers = -1
	flags := cmd.Flags()
	flags.Var(newCountFlag(&f.contextSize, 0, math.MaxInt32), "context-size", contextUsage)
	flags.Var(newCountFlag(&f.threads, 0, maxThreads), "threads",
		"number of CPU threads for decoding (default: about one per core)")
	flags.Var(newCountFlag(&f.gpuLayers, -1, math.MaxInt32), "gpu-layers",
		"number of layers to put on the GPU, if there is one; -1 is all layers, and 0 leaves the GPU unused")
	flags.Var(&f.adapters, "lora", "LoRA adapter in the GGUF format; may be repeated")
}

// load loads the model, and prints which device it decodes on.
func (f *modelFlags) load(cmd *cobra.Command) (model *llama.Model, path string, err error) {
	model, path, err = f.loadSilently(cmd)
	if err != nil {
		return nil, "", err
	}
	cmd.PrintErrln("decoding on", model.Device())
	return model, path, nil
}

func (f *modelFlags) loadSilently(cmd *cobra.Command) (model *llama.Model, path string, err error) {
	path, err = fetchModel(cmd, f.model)
	if err != nil {
		return nil, "", err
	}
	model, err = llama.Load(cmd.Context(), path, llama.Options{GPULayers: &f.gpuLayers, Adapters: f.adapters})
	return model, path, err
}
