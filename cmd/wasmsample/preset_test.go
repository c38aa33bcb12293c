package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/internal/gguf"
	"github.com/wasmsample/wasmsample/internal/testenv"
	"github.com/wasmsample/wasmsample/manifest"
)

func TestAPresetSamplesAsItsImportDoes(t *testing.T) {
	const settings = "min_p: 0.02\nxtc_probability: 0.5\nnum_beams: 2\n"
	imported := succeed(t, settings, "manifest", "import", "-")
	assert.Equal(t, "warning: stdin:3: num_beams is not carried over\n", imported.stderr)

	sample := func(name, content string) outcome {
		return succeed(t, strings.Repeat(row, 50),
			"sample", "--logits", "-", "--seed", "1", "--manifest", testenv.File(t, name, content))
	}
	direct := sample("preset.yaml", settings)
	assert.Equal(t, sample("m.yaml", imported.stdout).stdout, direct.stdout)
	assert.Contains(t, direct.stderr, "num_beams is not carried over")
	assert.Equal(t, 1, strings.Count(direct.stderr, "xtc has no vocabulary"))
	fail(t, "it is a manifest already", imported.stdout, "manifest", "import", "-")
	fail(t, `wasmsample: --dry-multiplier: dry: parameter "breakers"`,
		row, "sample", "--logits", "-", "--dry-multiplier", "1")
	fail(t, "absent.json: no such file", "", "manifest", "import", "absent.json")
}

func TestNoFlagsMeanTheDefaultManifest(t *testing.T) {
	sample := []string{"sample", "--seed", "1", "--json"}
	recipe, err := manifest.Default(t.Context(), manifest.Options{})
	require.NoError(t, err)
	defer recipe.Close()
	spec, err := recipe.Spec()
	require.NoError(t, err)
	text, err := json.Marshal(spec)
	require.NoError(t, err)
	want := succeed(t, "", append(sample, "--manifest", testenv.File(t, "default.json", text))...).stdout
	assert.Equal(t, want, succeed(t, "", sample...).stdout)
	assert.Equal(t, want, succeed(t, "", append(sample, "--temperature", "0.8", "--top_k", "40")...).stdout)
	assert.NotEqual(t, want, succeed(t, "", append(sample, "--temp", "0.9")...).stdout)
}

func TestAFlagOverridesTheModelsOwnSettings(t *testing.T) {
	model := testenv.TinyModel(t, gguf.Metadata{
		"general.sampling.sequence": "temperature;top_k",
		"general.sampling.top_k":    uint32(7),
		"general.sampling.temp":     float32(3),
	})
	run := func(more ...string) outcome {
		args := []string{"run", "--model", model, "--seed", "1", "-n", "30", "--threads", "1"}
		return succeed(t, "", append(args, more...)...)
	}
	own := run()
	assert.Contains(t, own.stderr, "recommended settings")
	assert.Equal(t, own.stdout, run("--manifest", model).stdout)
	stages := "{native: temperature, params: {t: 3}}, {native: top_k, params: {k: 2}}, {native: dist}"
	assert.Equal(t, run("--manifest", manifestOf(t, stages)).stdout, run("--top-k", "2").stdout)
	assert.NotEqual(t, own.stdout, run("--top-k", "2").stdout)

	model = testenv.TinyModel(t, gguf.Metadata{"general.sampling.top_p": float32(1.5)})
	assert.Contains(t, run().stderr, "warning: the model's recommended settings are not used")
}

func TestAManifestCanBeAPipe(t *testing.T) {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer r.Close()
	_, err = w.WriteString("stages: [{native: greedy}]")
	require.NoError(t, err)
	require.NoError(t, w.Close())
	pipe := fmt.Sprint("/dev/fd/", r.Fd())
	assert.Equal(t, "1\n", succeed(t, row, "sample", "--logits", "-", "--manifest", pipe).stdout)
}
