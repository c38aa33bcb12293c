package reference_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/internal/bench/reference"
	"github.com/wasmsample/wasmsample/internal/testenv"
	"github.com/wasmsample/wasmsample/llama"
)

func TestAToolOfAnotherReleaseIsSkipped(t *testing.T) {
	testenv.NeedLlama(t)
	fakeServer := func(version string) string {
		path := filepath.Join(t.TempDir(), "llama-server")
		script := "#!/bin/sh\necho 'version: " + version + " (build 0)' >&2\n"
		require.NoError(t, os.WriteFile(path, []byte(script), 0o755))
		return path
	}
	old, matching := fakeServer("9222"), fakeServer(llama.Version())
	t.Setenv("PATH", filepath.Dir(old))
	_, err := reference.Tool("llama-server")
	require.ErrorContains(t, err, old+" is of another release")

	t.Setenv("PATH", filepath.Dir(old)+string(filepath.ListSeparator)+filepath.Dir(matching))
	found, err := reference.Tool("llama-server")
	require.NoError(t, err)
	assert.Equal(t, matching, found)
}
