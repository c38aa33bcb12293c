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

func TestAToolOfAnotherReleaseIsPassedOver(t *testing.T) {
	testenv.NeedLlama(t)
	reporting := func(version string) string {
		path := filepath.Join(t.TempDir(), "llama-server")
		require.NoError(t, os.WriteFile(path, []byte("#!/bin/sh\necho 'version: "+version+" (build 0)' >&2\n"), 0o755))
		return path
	}
	old, matching := reporting("9222"), reporting(llama.Version())
	t.Setenv("PATH", filepath.Dir(old))
	_, err := reference.Tool("llama-server")
	require.ErrorContains(t, err, old+" is of another release")

	t.Setenv("PATH", filepath.Dir(old)+string(filepath.ListSeparator)+filepath.Dir(matching))
	found, err := reference.Tool("llama-server")
	require.NoError(t, err)
	assert.Equal(t, matching, found)
}
