// Package toolchain compiles a plugin's project with its language's own tools, to bytes that do not
// depend on where it lies.
package toolchain

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/wasmsample/wasmsample"
)

// ErrMissing is wrapped by the error for a compiler that is not installed, or cannot make WebAssembly.
var ErrMissing = errors.New("the toolchain is not installed")

// compilerVariable replaces the command that compiles C.
const compilerVariable = "WASMSAMPLE_CC"

// A language is told by the files in a project's folder.
type language struct {
	name, pattern string
	install       string
	// symptoms are what its tools print when they lack the target.
	symptoms []string
	compile  func(b *build) (file string, err error)
}

var languages = []language{
	{"Rust", "Cargo.toml", "cargo with the target wasm32-unknown-unknown (`rustup target add wasm32-unknown-unknown`, or conda-forge's rust and rust-std-wasm32-unknown-unknown)",
		[]string{"target may not be installed"}, compileRust},
	{"Go", "*.go", "Go 1.24 or later", nil, compileGo},
	{"C", "*.c", "clang for WASI (on Debian, clang, lld, wasi-libc and libclang-rt-dev-wasm32; or set " + compilerVariable + " to wasi-sdk's clang)",
		[]string{`"wasm-ld`, "crt1-reactor.o", "libclang_rt.builtins", "'stdlib.h' file not found", "'bits/libc-header-start.h' file not found", "No available targets"}, compileC},
}

type build struct {
	ctx          context.Context
	dir, scratch string
	sources      []string
	diagnostics  io.Writer
}

// Build returns the module. The compiler's messages go to diagnostics.
func Build(ctx context.Context, dir string, diagnostics io.Writer) ([]byte, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, l := range languages {
		var said bytes.Buffer
		b := &build{ctx: ctx, dir: dir, diagnostics: io.MultiWriter(diagnostics, &said)}
		for _, entry := range entries {
			if matches, _ := filepath.Match(l.pattern, entry.Name()); matches { // the patterns are sound
				b.sources = append(b.sources, "."+string(filepath.Separator)+entry.Name())
			}
		}
		if b.sources == nil {
			continue
		}
		code, err := b.compile(l)
		if err != nil && (errors.Is(err, exec.ErrNotFound) || slices.ContainsFunc(l.symptoms, func(s string) bool { return strings.Contains(said.String(), s) })) {
			return nil, fmt.Errorf("%s: %w: a plugin in %s needs %s", dir, ErrMissing, l.name, l.install)
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", dir, err)
		}
		return code, nil
	}
	return nil, fmt.Errorf("%s has no Cargo.toml, .go or .c file; `plugin new` starts a project", dir)
}

func (b *build) compile(l language) (code []byte, err error) {
	b.scratch, err = os.MkdirTemp("", "wasmsample-build")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(b.scratch)
	file, err := l.compile(b)
	if err != nil {
		return nil, err
	}
	return os.ReadFile(file)
}

// run returns the command's standard output.
func (b *build) run(env []string, words ...string) ([]byte, error) {
	cmd := exec.CommandContext(b.ctx, words[0], words[1:]...)
	cmd.Dir, cmd.Stderr = b.dir, b.diagnostics
	cmd.Env = append(cmd.Environ(), env...)
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s failed: %w", words[0], err)
	}
	return output, nil
}

func compileGo(b *build) (string, error) {
	file := filepath.Join(b.scratch, "plugin.wasm")
	_, err := b.run([]string{"GOFLAGS=", "GOWORK=off", "GOEXPERIMENT=", "GOWASM=", "CGO_ENABLED=0", "GOOS=wasip1", "GOARCH=wasm"},
		"go", "build", "-trimpath", "-buildvcs=false", "-buildmode=c-shared", "-ldflags=-s -w -buildid=", "-o", file, ".")
	return file, err
}

// compileC offers this release's header, which one beside the sources comes before.
func compileC(b *build) (string, error) {
	header, err := wasmsample.SDKs.ReadFile("abi/wasmsample.h")
	if err == nil {
		err = os.WriteFile(filepath.Join(b.scratch, "wasmsample.h"), header, 0o600)
	}
	if err != nil {
		return "", err
	}
	compiler, file := strings.Fields(os.Getenv(compilerVariable)), filepath.Join(b.scratch, "plugin.wasm")
	if len(compiler) == 0 {
		compiler = []string{"clang", "--target=wasm32-wasi"}
	}
	// Compiling and linking are two steps, since clang would run wasm-opt on the result if it found it.
	var objects []string
	for i, source := range b.sources {
		objects = append(objects, filepath.Join(b.scratch, fmt.Sprint(i, ".o")))
		if _, err := b.run(nil, slices.Concat(compiler, []string{
			"-c", "-O2", "-Wall", "-ffp-contract=off", "-msimd128", "-mbulk-memory", "-mnontrapping-fptoint", "-msign-ext", "-I", b.scratch, source, "-o", objects[i],
		})...); err != nil {
			return "", err
		}
	}
	// With the stack first, an overflow traps and does not run into the data.
	_, err = b.run(nil, slices.Concat(compiler, objects, []string{"-mexec-model=reactor", "-Wl,--strip-all,--stack-first", "-o", file})...)
	return file, err
}

func compileRust(b *build) (string, error) {
	output, err := b.run(nil, "cargo", "build", "--quiet", "--release", "--target", "wasm32-unknown-unknown", "--message-format", "json-render-diagnostics")
	if err != nil {
		return "", err
	}
	var modules []string
	for line := range bytes.Lines(output) {
		var artifact struct{ Filenames []string }
		_ = json.Unmarshal(line, &artifact) // a macro may print what it likes
		modules = append(modules, slices.DeleteFunc(artifact.Filenames, func(name string) bool { return filepath.Ext(name) != ".wasm" })...)
	}
	if len(modules) != 1 {
		return "", fmt.Errorf("cargo made %d modules, not one; a plugin's package has `crate-type = [\"cdylib\"]` under [lib]", len(modules))
	}
	return modules[0], nil
}
