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

// command prepares a subcommand of wasmsample that uses neither the user's cache nor the user's database.
func (c checker) command(ctx context.Context, subcommand, model string, gpuLayers int, flags ...string) *exec.Cmd {
	args := []string{
		subcommand, "--model", model, "--context-size", fmt.Sprint(contextSize), "--gpu-layers", fmt.Sprint(gpuLayers),
	}
	cmd := exec.CommandContext(ctx, c.program, append(args, flags...)...)
	cmd.Env = append(os.Environ(),
		"WASMSAMPLE_CACHE="+c.tempDir, "WASMSAMPLE_DATABASE="+filepath.Join(c.tempDir, "server.db"))
	return cmd
}

// checkDevice requires a program's log to name the GPU if and only if it was asked to use one.
func checkDevice(log string, gpuLayers int) error {
	name, _, _ := strings.Cut(llama.Devices()[0], " ")
	if strings.Contains(log, name) != (gpuLayers != noLayers) {
		return fmt.Errorf("with --gpu-layers %d, it decodes on the wrong device: %s", gpuLayers, log)
	}
	return nil
}

// generate calls `wasmsample run`, and returns its text and the speed that it reports.
func (c checker) generate(
	ctx context.Context, model string, gpuLayers int, flags ...string,
) (text, speed string, err error) {
	flags = append(flags, "--raw", "--prompt", runPrompt, "--seed", "1", "-n", fmt.Sprint(answerLength))
	cmd := c.command(ctx, "run", model, gpuLayers, flags...)
	var log strings.Builder
	cmd.Stderr = &log
	output, err := cmd.Output()
	if err != nil {
		return "", "", fmt.Errorf("%w: %s", err, &log)
	}
	return string(output), tokensPerSecond.FindString(log.String()), checkDevice(log.String(), gpuLayers)
}

func (c checker) checkRun(ctx context.Context, model string) (string, error) {
	_, cpuSpeed, err := c.generate(ctx, model, noLayers, "--top-k", "1")
	if err != nil {
		return "", fmt.Errorf("on the CPU: %w", err)
	}
	text, speed, err := c.generate(ctx, model, allLayers, "--top-k", "1")
	if err != nil {
		return "", err
	}
	if err := checkGreedyText(ctx, model, runPrompt, text); err != nil {
		return "", err
	}
	return fmt.Sprintf("the CPU's picks; GPU: %s; CPU: %s", speed, cpuSpeed), nil
}

// checkBackendSampling also requires a chain that draws to write exactly the same text with the flag as without
// it, since both runs have the same logits.
func (c checker) checkBackendSampling(ctx context.Context, model string) (string, error) {
	greedy, _, err := c.generate(ctx, model, allLayers, "--top-k", "1", "--backend-sampling")
	if err != nil {
		return "", err
	}
	if err := checkGreedyText(ctx, model, runPrompt, greedy); err != nil {
		return "", err
	}
	want, hostSpeed, err := c.generate(ctx, model, allLayers)
	if err != nil {
		return "", err
	}
	got, speed, err := c.generate(ctx, model, allLayers, "--backend-sampling")
	if err != nil {
		return "", err
	}
	if got != want {
		return "", errors.New("the default chain writes another text with the flag than without it")
	}
	return fmt.Sprintf("the CPU's picks, and the same draws; with: %s; without: %s", speed, hostSpeed), nil
}
