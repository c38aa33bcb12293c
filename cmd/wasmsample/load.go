package main

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/cachedir"
	"github.com/wasmsample/wasmsample/internal/models"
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
	cmd.Flags().VarP(nameFlag{name}, "model", "m", "`MODEL` "+purpose+": a GGUF file or hf:owner/name[/file]")
	_ = cmd.MarkFlagFilename("model", "gguf") // fails only for an unknown flag
}

func loadModel(cmd *cobra.Command, name string, options llama.Options) (*llama.Model, error) {
	if !llama.Available { // said before a download, not after
		return nil, llama.ErrUnavailable
	}
	if verbose(cmd) {
		llama.SetLog(cmd.ErrOrStderr())
	}
	path, err := models.Resolve(cmd.Context(), name, cmd.ErrOrStderr())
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

// chainFlags choose a manifest and a seed.
type chainFlags struct {
	manifest string
	seed     seedFlag
}

var manifestExtensions = []string{"yaml", "yml", "json"}

func (f *chainFlags) add(cmd *cobra.Command) {
	cmd.Flags().VarP(nameFlag{&f.manifest}, "manifest", "f", "`FILE` that lists the stages (default: llama.cpp's default chain)")
	cmd.Flags().VarP(&f.seed, "seed", "s", "seed for every stage; -1 is random (default: the manifest's, or else random)")
	_ = cmd.MarkFlagFilename("manifest", manifestExtensions...)
}

// loadRecipe refuses a manifest that selects nothing. With no path it gives the default one.
func loadRecipe(cmd *cobra.Command, path string, options manifest.Options) (*manifest.Recipe, error) {
	options.CacheDir = cachedir.Compiled()
	if path == "" {
		return manifest.Default(cmd.Context(), options)
	}
	recipe, err := manifest.Load(cmd.Context(), path, options)
	if err != nil {
		return nil, err
	}
	if err := recipe.CheckSelects(); err != nil {
		return nil, errors.Join(err, recipe.Close())
	}
	return recipe, nil
}

func lacksOnlyAVocab(err error) bool {
	return errors.Is(err, host.ErrNoVocab) && !errors.Is(err, host.ErrNoSelection)
}

func adviseOnVocab(err error) error {
	if lacksOnlyAVocab(err) {
		return fmt.Errorf("%w; give one with --model", err)
	}
	return err
}

// newChain also reports whether the seed was chosen at random.
func (f *chainFlags) newChain(cmd *cobra.Command, options manifest.Options) (chain *host.Chain, randomSeed bool, err error) {
	options.Logger = logger(cmd)
	recipe, err := loadRecipe(cmd, f.manifest, options)
	if err != nil {
		return nil, false, err
	}
	defer recipe.Close() // the chain keeps what it needs
	seed := recipe.Seed()
	if f.seed.value != nil {
		seed = *f.seed.value
	}
	chain, err = recipe.NewChain(cmd.Context(), seed)
	return chain, seed == host.RandomSeed, err
}
