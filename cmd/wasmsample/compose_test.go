package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/wasmsample/wasmsample/internal/devkit/describe"
	"github.com/wasmsample/wasmsample/internal/params"
	"github.com/wasmsample/wasmsample/internal/testenv"
)

func sampleRows(t *testing.T, args ...string) outcome {
	t.Helper()
	return succeed(t, strings.Repeat(row, 40), append([]string{"sample", "--logits", "-", "--seed", "1"}, args...)...)
}

func TestFlagsChangeAManifest(t *testing.T) {
	hot := manifestOf(t, "{native: temperature, params: {t: 5}}, {native: dist}")
	cut := manifestOf(t, "{native: temperature, params: {t: 2}}, {native: top_k, params: {k: 2}}, {native: dist}")
	want := sampleRows(t, "-f", cut).stdout
	assert.NotEqual(t, want, sampleRows(t, "-f", hot).stdout)
	assert.Equal(t, want, sampleRows(t, "-f", hot, "--temp", "2", "--top-k", "2").stdout)
	assert.Equal(t, want, sampleRows(t, "-f", hot, "--temp", "2", "--top-k", "2", "--watch").stdout)

	locked := manifestOf(t, "{native: temperature, params: {t: 5}, locked: [t]}, {native: dist}")
	ignored := sampleRows(t, "-f", locked, "--temp", "0")
	assert.Equal(t, sampleRows(t, "-f", hot).stdout, ignored.stdout)
	assert.Equal(t, "warning: --temp is left out, since the manifest locks it\n", ignored.stderr)

	fail(t, "--mirostat cannot replace the stage", row, "sample", "--logits", "-", "-f", hot, "--mirostat", "2")
}

func TestFlagsAndRequestFieldsChangeAManifestAlike(t *testing.T) {
	manifest := testenv.File(t, "m.json", letters)
	s := serve(t, filepath.Join(t.TempDir(), "server.db"), "", "--manifest", manifest)
	model := testenv.TinyModel(t, nil)
	run := []string{"run", "--model", model, "-f", manifest, "--prompt", "hello", "--raw", "-s", "5"}
	want := succeed(t, "", append(run, "--min-p", "0.6", "--temp", "0.3", "--presence-penalty", "1")...).stdout
	assert.NotEqual(t, want, succeed(t, "", run...).stdout)
	answer := s.ok(t, "POST /v1/completions",
		`{"prompt": "hello", "seed": 5, "max_tokens": 99, "min_p": 0.6, "temperature": 0.3, "presence_penalty": 1}`)
	assert.Equal(t, strings.TrimSpace(want), answer.Get("choices.0.text").Str)
}

const withNewStage = "WASMSAMPLE_TEST_HAS_NEW_STAGE"

// TestANewStageIsOneFile builds and runs itself again, with testdata/keep_one.go added to package native.
func TestANewStageIsOneFile(t *testing.T) {
	testenv.NeedLlama(t)
	if os.Getenv(withNewStage) != "" {
		checkNewStage(t)
		return
	}
	here, err := os.Getwd()
	require.NoError(t, err)
	inPackage := filepath.Join(here, "../../host/native/keep_one.go")
	replace := map[string]any{inPackage: filepath.Join(here, "testdata/keep_one.go")}
	overlay := testenv.File(t, "overlay.json", params.JSON(map[string]any{"Replace": replace}))
	again := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-vet=off", "-count=1", "-v",
		"-run", "^"+t.Name()+"$")
	again.Env = append(os.Environ(), withNewStage+"=1")
	output, err := again.CombinedOutput()
	require.NoError(t, err, string(output))
	assert.Contains(t, string(output), "--- PASS: "+t.Name())
}

func checkNewStage(t *testing.T) {
	t.Helper()
	// Manifests and flags.
	own := manifestOf(t, "{native: keep_one, params: {token: 3}}, {native: dist}")
	assert.Equal(t, strings.Repeat("3\n", 40), sampleRows(t, "-f", own).stdout)
	assert.Equal(t, strings.Repeat("3\n", 40), sampleRows(t, "--only-token", "3").stdout)
	assert.Equal(t, strings.Repeat("2\n", 40), sampleRows(t, "-f", own, "--only-token", "2").stdout)

	// The pages that `make docs` writes.
	stages, err := describe.Stages(t.Context(), nil)
	require.NoError(t, err)
	assert.Contains(t, describe.Markdown(stages), "| `token` | a whole number | required | `only_token` | which |")
	assert.Contains(t, flagTable(samplingFlags(nil)), "`--only-token N`")
	assert.Contains(t, succeed(t, "", "manifest", "schema").stdout, `"const": "keep_one"`)

	// Requests, and their description.
	s := serve(t, filepath.Join(t.TempDir(), "server.db"), "")
	answer := s.ok(t, "POST /v1/completions", `{"prompt": "a", "max_tokens": 9, "top_k": 0, "only_token": 100}`)
	text := answer.Get("choices.0.text").Str
	require.NotEmpty(t, text)
	assert.Equal(t, strings.Repeat(text[:1], 9), text)
	assert.True(t, s.ok(t, "GET /openapi.json", "").Get("components.schemas.Generation.properties.only_token").Exists())

	// The playground builds a stage's controls, first values and position from this alone.
	listed := s.ok(t, "GET /v1/stages", "").Get(`data.#(name=="keep_one")`)
	assert.Equal(t, `[true,[7]]`, gjson.Get(listed.Raw, "[cuts,params.properties.token.examples]").Raw)
}
