// Package testenv gives tests their tools and models. A test that lacks one is skipped, with the
// reason. If $CI is "true" the test fails instead, so that nothing goes untested in CI.
package testenv

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/internal/bench/reference"
	"github.com/wasmsample/wasmsample/internal/devkit/toolchain"
	"github.com/wasmsample/wasmsample/internal/model/resolve"
	"github.com/wasmsample/wasmsample/llama"
)

// Missing skips a test that lacks something that it needs, or fails the test in CI.
func Missing(tb testing.TB, what string) {
	tb.Helper()
	if os.Getenv("CI") == "true" {
		tb.Fatalf("needs %s, which CI must provide", what)
	}
	tb.Skipf("needs %s", what)
}

// NeedLlama requires a build with llama.cpp.
func NeedLlama(tb testing.TB) {
	tb.Helper()
	if !llama.Available {
		Missing(tb, "llama.cpp (`make build` compiles it)")
	}
}

// Tool returns the path of a program.
func Tool(tb testing.TB, name string) string {
	tb.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(tb, name+" on PATH")
	}
	return path
}

// LlamaTool returns the path of one of llama.cpp's programs, of the release that the test is linked to.
func LlamaTool(tb testing.TB, name string) string {
	tb.Helper()
	NeedLlama(tb)
	path, err := reference.Tool(name)
	if err != nil {
		Missing(tb, "a program: "+err.Error())
	}
	return path
}

// Model returns the GGUF file of a published model, which is downloaded on first use.
func Model(tb testing.TB, name string) string {
	tb.Helper()
	NeedLlama(tb)
	path, err := resolve.Model(tb.Context(), name, io.Discard)
	if err != nil {
		Missing(tb, "the model "+err.Error())
	}
	return path
}

// Assemble turns WebAssembly's text format into a module.
func Assemble(tb testing.TB, text string, flags ...string) []byte {
	tb.Helper()
	var diagnostics strings.Builder
	cmd := exec.Command(Tool(tb, "wat2wasm"), append(flags, "-", "--output=-")...)
	cmd.Stdin = strings.NewReader(text)
	cmd.Stderr = &diagnostics
	code, err := cmd.Output()
	require.NoError(tb, err, diagnostics.String())
	return code
}

// BuildPlugin compiles the project in a folder, as `plugin build` does.
func BuildPlugin(tb testing.TB, dir string) []byte {
	tb.Helper()
	var diagnostics strings.Builder
	code, err := toolchain.Build(tb.Context(), dir, &diagnostics)
	if errors.Is(err, toolchain.ErrMissing) {
		Missing(tb, "a compiler: "+err.Error())
	}
	require.NoError(tb, err, diagnostics.String())
	return code
}

// File writes a file that lasts for the test, and returns its path.
func File[T string | []byte](tb testing.TB, name string, content T) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), name)
	require.NoError(tb, os.WriteFile(path, []byte(content), 0o644))
	return path
}
