// Gpucheck compares what a GPU decodes with what the CPU does, and times both. It makes its own models,
// and uses no network. Its argument is the wasmsample program, on the same llama.cpp.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"

	"github.com/wasmsample/wasmsample/internal/gguf"
	"github.com/wasmsample/wasmsample/internal/model/tinymodel"
	"github.com/wasmsample/wasmsample/llama"
)

const (
	layers, width, words = 4, 256, 16000
	// The prompt is long enough for a back end's kernels for batches.
	promptLength, answerLength = 100, 64
	contextSize                = 512
)

type checker struct{ program, scratch string }

// A check returns what it measured.
type check struct {
	name string
	run  func(ctx context.Context) (string, error)
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := checkAll(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "gpucheck:", err)
		os.Exit(1)
	}
}

func checkAll(ctx context.Context, args []string) error {
	if len(args) != 1 {
		return errors.New("give the path of the wasmsample program")
	}
	cpu, err := llama.CPU()
	if err != nil {
		return err
	}
	if len(llama.Devices()) == 0 {
		return errors.New("llama.cpp finds no GPU; it needs a driver, and a build for it (docs/gpus.md)")
	}
	fmt.Printf("llama.cpp %s on %s, beside %s\n\n", llama.Version(), strings.Join(llama.Devices(), ", "), cpu)
	c := checker{program: args[0]}
	c.scratch, err = os.MkdirTemp("", "gpucheck")
	if err != nil {
		return err
	}
	defer os.RemoveAll(c.scratch)
	checks, err := c.checks()
	if err != nil {
		return err
	}
	failed := 0
	for _, check := range checks {
		verdict := "ok"
		figures, err := check.run(ctx)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			verdict, figures = "FAIL", err.Error()
			failed++
		}
		fmt.Printf("%-4s  %-26s  %s\n", verdict, check.name, figures)
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d checks failed", failed, len(checks))
	}
	return nil
}

func (c checker) checks() ([]check, error) {
	quantised, err := c.writeModel(tinymodel.Attention, gguf.Q8)
	if err != nil {
		return nil, err
	}
	half, err := c.writeModel(tinymodel.Attention, gguf.F16)
	if err != nil {
		return nil, err
	}
	hybrid, err := c.writeModel(tinymodel.Hybrid, gguf.Q8)
	if err != nil {
		return nil, err
	}
	return []check{
		{"offload, Q8_0", func(ctx context.Context) (string, error) { return checkOffload(ctx, quantised, allLayers) }},
		{"offload, F16", func(ctx context.Context) (string, error) { return checkOffload(ctx, half, allLayers) }},
		{"offload, half the layers", func(ctx context.Context) (string, error) { return checkOffload(ctx, quantised, layers/2) }},
		{"offload, a hybrid model", func(ctx context.Context) (string, error) { return checkOffload(ctx, hybrid, allLayers) }},
		{"run", func(ctx context.Context) (string, error) { return c.checkRun(ctx, quantised) }},
		{"run --backend-sampling", func(ctx context.Context) (string, error) { return c.checkBackendSampling(ctx, quantised) }},
		{"serve", func(ctx context.Context) (string, error) { return c.checkServer(ctx, quantised) }},
	}, nil
}

func (c checker) writeModel(architecture tinymodel.Architecture, matrices gguf.Type) (string, error) {
	file, err := os.Create(filepath.Join(c.scratch, fmt.Sprintf("%s-%v.gguf", architecture, matrices)))
	if err != nil {
		return "", err
	}
	err = tinymodel.Model{Architecture: architecture, Layers: layers, Width: width, Words: words, Matrices: matrices}.Write(file)
	return file.Name(), errors.Join(err, file.Close())
}
