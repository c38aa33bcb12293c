//go:build unix

// Package scripts_test tests the scripts that find and fetch llama.cpp.
package scripts_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/internal/testenv"
)

// script runs a script at the top of the checkout, with an empty cache and none of with-llama.sh's settings.
func script(t *testing.T, settings []string, command ...string) (output string, err error) {
	t.Helper()
	cmd := exec.Command("sh", command...)
	cmd.Dir = ".."
	cmd.Env = append(os.Environ(), "WASMSAMPLE_CACHE="+t.TempDir(), "WASMSAMPLE_GPU=none",
		"CGO_CPPFLAGS=", "CGO_LDFLAGS=", "GOFLAGS=", "LLAMA_LIBDIR=")
	cmd.Env = append(cmd.Env, settings...)
	text, err := cmd.CombinedOutput()
	return string(text), err
}

const pkgConfigFile = `libdir=%s
Name: llama
Description:
Version: %s
Libs: -L${libdir} -lggml -lggml-base -lllama
Cflags: -I%s -I%s
`

func TestAChangedLibraryIsNoticed(t *testing.T) {
	testenv.NeedLlama(t)
	libdir := os.Getenv("LLAMA_LIBDIR")
	escapedLibdir := strings.ReplaceAll(libdir, " ", `\ `)
	include, err := exec.Command(testenv.Tool(t, "pkg-config"), "--variable=includedir", "llama").Output()
	require.NoError(t, err)
	realInclude := strings.TrimSpace(string(include))
	dir := t.TempDir()
	// use presents the real library under another version, and with lines added to its header.
	use := func(version, addedLines string) string {
		pc := fmt.Sprintf(pkgConfigFile, escapedLibdir, version, dir, realInclude)
		require.NoError(t, os.WriteFile(filepath.Join(dir, "llama.pc"), []byte(pc), 0o644))
		header := "#include_next <llama.h>\n" + addedLines
		require.NoError(t, os.WriteFile(filepath.Join(dir, "llama.h"), []byte(header), 0o644))
		output, err := script(t, []string{"PKG_CONFIG_PATH=" + dir},
			"scripts/with-llama.sh", "sh", "-c", `echo "using [$LLAMA_LIBDIR]"`)
		require.NoError(t, err, output)
		return output
	}
	assert.Contains(t, use("1.0.0", ""), "using ["+libdir+"]")
	// Go's cache has the bindings by now, and only the header differs.
	output := use("1.0.0", "#define llama_process no_such_function")
	assert.Regexp(t, `(?s)do not compile against it.*using \[]`, output)
	assert.Regexp(t, `(?s)its version is 0.0.9222, and 1.0 is needed.*using \[]`, use("0.0.9222", ""))
}

func TestACacheCanBeMovedToAPathWithASpace(t *testing.T) {
	cached := os.Getenv("LLAMA_CACHED")
	if cached == "" {
		testenv.Missing(t, "the llama.cpp that `make build` compiles")
	}
	moved := filepath.Join(t.TempDir(), "my cache")
	require.NoError(t, os.Mkdir(moved, 0o755))
	require.NoError(t, exec.Command("cp", "-RP", cached+"/lib", cached+"/include", moved).Run())
	output, err := script(t, []string{"PKG_CONFIG_PATH=" + moved + "/lib/pkgconfig"},
		"scripts/with-llama.sh", "sh", "-c", `echo "using [$LLAMA_LIBDIR]" && go test -run TestVocab ./llama`)
	require.NoError(t, err, output)
	assert.Contains(t, output, "using ["+moved+"/lib]")
}

func TestAnArchiveWithAnotherHashIsNotUnpacked(t *testing.T) {
	testenv.Tool(t, "curl")
	cache := t.TempDir()
	archive := testenv.File(t, "other.tar.gz", "other")
	settings := []string{"WASMSAMPLE_CACHE=" + cache, "WASMSAMPLE_LLAMA_URL=file://" + archive}
	output, err := script(t, settings, "scripts/build-llama.sh", "source")
	require.Error(t, err)
	assert.Contains(t, output, "was expected. It is not used.")
	left, _ := filepath.Glob(filepath.Join(cache, "*", "*"))
	require.Len(t, left, 1)
	assert.Equal(t, "lock", filepath.Base(left[0]))
}
