// Gpucheck compares what a GPU decodes with what the CPU does, and times both. It makes its own models,
// and uses no network. Its argument is a wasmsample program that is linked to the same llama.cpp.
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
	// The size of the models.
	layers = 4
	width  = 256
	words  = 16000

	promptLength = 100 // long enough that a back end uses its kernels for batches
	answerLength = 64
	contextSize  = 512
)

type checker struct{ program, tempDir string }

// A check's run function returns a summary of what it measured.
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
	fmt.Printf("llama.cpp %s on %s, compared with %s\n\n", llama.Version(), strings.Join(llama.Devices(), ", "), cpu)
	c := checker{program: args[0]}
	c.tempDir, err = os.MkdirTemp("", "gpucheck")
	if err != nil {
		return err
	}
	defer os.RemoveAll(c.tempDir)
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
			verdict = "FAIL"
			figures = err.Error()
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
	offload := func(model string, gpuLayers int) func(context.Context) (string, error) {
		return func(ctx context.Context) (string, error) { return checkOffload(ctx, model, gpuLayers) }
	}
	return []check{
		{"offload, Q8_0", offload(quantised, allLayers)},
		{"offload, F16", offload(half, allLayers)},
		{"offload, half the layers", offload(quantised, layers/2)},
		{"offload, a hybrid model", offload(hybrid, allLayers)},
		{"run", func(ctx context.Context) (string, error) { return c.checkRun(ctx, quantised) }},
		{"run --backend-sampling", func(ctx context.Context) (string, error) {
			return c.checkBackendSampling(ctx, quantised)
		}},
		{"serve", func(ctx context.Context) (string, error) { return c.checkServer(ctx, quantised) }},
	}, nil
}

func (c checker) writeModel(architecture tinymodel.Architecture, matrices gguf.Type) (string, error) {
	file, err := os.Create(filepath.Join(c.tempDir, fmt.Sprintf("%s-%v.gguf", architecture, matrices)))
	if err != nil {
		return "", err
	}
	model := tinymodel.Model{Architecture: architecture, Layers: layers, Width: width, Words: words, Matrices: matrices}
	err = model.Write(file)
	return file.Name(), errors.Join(err, file.Close())
}
