package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/wasmsample/wasmsample/llama"
)

// The model reads a prompt byte by byte.
var runPrompt = strings.Repeat("0123456789", promptLength/10)

var tokensPerSecond = regexp.MustCompile(`[\d.]+ tokens/s`)

// command keeps the program away from the user's caches and database.
func (c checker) command(ctx context.Context, name, model string, gpuLayers int, flags ...string) *exec.Cmd {
	shared := []string{name, "--model", model, "--context-size", fmt.Sprint(contextSize), "--gpu-layers", fmt.Sprint(gpuLayers)}
	cmd := exec.CommandContext(ctx, c.program, append(shared, flags...)...)
	cmd.Env = append(os.Environ(), "WASMSAMPLE_CACHE="+c.scratch, "WASMSAMPLE_DATABASE="+filepath.Join(c.scratch, "server.db"))
	return cmd
}

// checkDevice requires a program's log to name the GPU just when it was asked to use one.
func checkDevice(log string, gpuLayers int) error {
	name, _, _ := strings.Cut(llama.Devices()[0], " ")
	if strings.Contains(log, name) != (gpuLayers != noLayers) {
		return fmt.Errorf("with --gpu-layers %d, it decodes on the wrong device: %s", gpuLayers, log)
	}
	return nil
}

func (c checker) run(ctx context.Context, model string, gpuLayers int, flags ...string) (text, speed string, err error) {
	var log strings.Builder
	cmd := c.command(ctx, "run", model, gpuLayers, append(flags, "--raw", "--prompt", runPrompt, "--seed", "1", "-n", fmt.Sprint(answerLength))...)
	cmd.Stderr = &log
	output, err := cmd.Output()
	if err != nil {
		return "", "", fmt.Errorf("%w: %s", err, &log)
	}
	return string(output), tokensPerSecond.FindString(log.String()), checkDevice(log.String(), gpuLayers)
}

func (c checker) checkRun(ctx context.Context, model string) (string, error) {
	_, cpuSpeed, err := c.run(ctx, model, noLayers, "--top-k", "1")
	if err != nil {
		return "", fmt.Errorf("on the CPU: %w", err)
	}
	text, speed, err := c.run(ctx, model, allLayers, "--top-k", "1")
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("the CPU's picks; GPU: %s; CPU: %s", speed, cpuSpeed), checkGreedyText(ctx, model, runPrompt, text)
}

// checkBackendSampling wants the very same text from a chain that draws, since the logits are the same.
func (c checker) checkBackendSampling(ctx context.Context, model string) (string, error) {
	greedy, _, err := c.run(ctx, model, allLayers, "--top-k", "1", "--backend-sampling")
	if err != nil {
		return "", err
	}
	if err := checkGreedyText(ctx, model, runPrompt, greedy); err != nil {
		return "", err
	}
	want, hostSpeed, err := c.run(ctx, model, allLayers)
	if err != nil {
		return "", err
	}
	got, speed, err := c.run(ctx, model, allLayers, "--backend-sampling")
	if err != nil {
		return "", err
	}
	if got != want {
		return "", errors.New("the default chain writes another text with the flag than without it")
	}
	return fmt.Sprintf("the CPU's picks, and the same draws; with: %s; without: %s", speed, hostSpeed), nil
}
