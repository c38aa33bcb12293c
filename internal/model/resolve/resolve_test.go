package resolve_test

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/internal/model/hub/hubtest"
	"github.com/wasmsample/wasmsample/internal/model/resolve"
)

// newHub serves the repository me/model, and gives the test empty caches.
func newHub(t *testing.T, files ...string) *hubtest.Hub {
	t.Helper()
	t.Setenv("WASMSAMPLE_CACHE", t.TempDir())
	return hubtest.New(t, files...)
}

// resolveModel returns the content of the file that a name resolves to.
func resolveModel(t *testing.T, name string) (string, error) {
	t.Helper()
	path, err := resolve.Model(t.Context(), name, io.Discard)
	if err != nil {
		return "", err
	}
	content, err := os.ReadFile(path)
	return string(content), err
}

func TestTheRightFilesAreDownloadedOnce(t *testing.T) {
	parts := []string{"big/m-00001-of-00002.gguf", "big/m-00002-of-00002.gguf"}
	files := append([]string{"a-f16.gguf", "mmproj-Q4_K_M.gguf", "z-Q4_K_M.gguf", "../escape-q4_k_m.gguf"}, parts...)
	for name, want := range map[string][]string{
		"hf:me/model":                           {"z-Q4_K_M.gguf"},
		"hf:me/model/a-f16.gguf":                {"a-f16.gguf"},
		"hf:me/model/big/m-00002-of-00002.gguf": parts,
	} {
		h := newHub(t, files...)
		for _, offline := range []string{"0", "0", "1"} {
			t.Setenv("HF_HUB_OFFLINE", offline)
			content, err := resolveModel(t, name)
			require.NoError(t, err)
			assert.Equal(t, want[0], content)
		}
		assert.Equal(t, want, h.Downloads)
		assert.FileExists(t, h.CachePath("snapshots", h.Commit, want[0]))
	}
}

func TestNamesThatCannotBeResolved(t *testing.T) {
	const checkpoint = "config.json model.safetensors"
	for _, test := range []struct{ name, files, want string }{
		{name: "me/model", want: "write hf:me/model"},
		{name: "hf:me", want: "the form is hf:owner/name"},
		{name: "hf:../model", want: "the form is hf:owner/name"},
		{name: "me/model:Q4_K_M", want: "write hf:me/model:Q4_K_M"},
		{
			name:  "hf:me/model:Q4_KM",
			files: "m-Q4_K_M.gguf m-Q8_0.gguf",
			want:  `unknown quantisation "Q4_KM"; did you mean "Q4_K_M"? (known: Q4_K_M, Q8_0)`,
		},
		{name: "hf:me/model:F16", files: "m-BF16.gguf mmproj-F16.gguf", want: `unknown quantisation "F16"`},
		{name: "hf:me/model:Q4_K_M", files: checkpoint, want: "(known: F16, F32, Q8_0)"},
		{name: "hf:me/model/m-Q8_0.gguf:Q8_0", files: "m-Q8_0.gguf", want: "not both"},
		{name: "hf:me/other", want: "answered 404 Not Found; check the name"},
		{name: "hf:me/model", files: "README.md", want: "neither a GGUF file nor a safetensors checkpoint"},
		{name: "hf:me/model/modle.gguf", files: "model.gguf", want: `did you mean "model.gguf"?`},
		{
			name:  "hf:me/model",
			files: "m-00001-of-00002.gguf",
			want:  `part "m-00002-of-00002.gguf" of the model is missing`,
		},
		{name: "hf:me/model", files: checkpoint, want: "config.json:1: invalid character"},
	} {
		h := newHub(t, strings.Fields(test.files)...)
		_, err := resolveModel(t, test.name)
		require.ErrorContains(t, err, test.want)
		assert.NotContains(t, h.Downloads, "model.safetensors", "weights wait until the settings are understood")
	}
	t.Setenv("HF_HUB_OFFLINE", "1")
	_, err := resolveModel(t, "hf:me/other")
	require.ErrorContains(t, err, "HF_HUB_OFFLINE is set")
}

func TestTheModelIsChosenByItsQuantisation(t *testing.T) {
	auxiliary := strings.Fields(`
		eagle3-m-Q4_K_M.gguf dflash-m-Q4_K_M.gguf mtp-m-Q4_K_M.gguf dspark-m-Q4_K_M.gguf mmproj-m-Q4_K_M.gguf
		A-EAGLE3-Q4_K_M.gguf A-DFlash-Q4_K_M.gguf MTP/a-Q4_K_M.gguf a-mtp-Q4_K_M.gguf a.mmproj-f16.gguf
		imatrix.gguf imatrix_unsloth.gguf a-imatrix.gguf a.imatrix.gguf imatrix-Q4_K_M.gguf
		a-Q8_0.imatrix.gguf a-BF16-imatrix.gguf`)
	for _, test := range []struct{ suffix, files, want string }{
		{files: "z-Q2_K.gguf", want: "z-Q2_K.gguf"},
		{files: "z-BF16.gguf z-F16.gguf z-IQ2_XS.gguf", want: "z-F16.gguf"},
		{files: "z-IQ4_0.gguf z-Q4_0_4_4.gguf z-q4_0.gguf", want: "z-q4_0.gguf"},
		{files: "z-MTP-Q4_K_M.gguf z-MTP-Q8_0.gguf", want: "z-MTP-Q4_K_M.gguf"},
		{files: "b-Q4_K_M-MTP.gguf z-Q8_0.gguf", want: "z-Q8_0.gguf"},
		{files: "z-Q4_K_M-imatrix.gguf", want: "z-Q4_K_M-imatrix.gguf"},
		{files: "._z-Q4_K_M.gguf a-draft-Q4_K_M.gguf a-mtp.gguf z-Q2_K.gguf", want: "z-Q2_K.gguf"},
		{files: "smtp-helper-Q8_0.gguf", want: "smtp-helper-Q8_0.gguf"},
		{suffix: ":Q4_K_M", files: "z-Q4_K_S.gguf z.Q4_K_M.gguf z-Q8_0.gguf", want: "z.Q4_K_M.gguf"},
		{suffix: ":q4_k_m", files: "z-UD-Q4_K_M.gguf zz_Q4_K_M.gguf", want: "zz_Q4_K_M.gguf"},
		{suffix: ":Q4_K_XL", files: "z-Q4_K_M.gguf z-UD-Q4_K_XL.gguf", want: "z-UD-Q4_K_XL.gguf"},
		{suffix: ":Q2_K", files: "z-Q2_K_L.gguf z.Q2_K.gguf", want: "z.Q2_K.gguf"},
		{suffix: ":F16", files: "z-bf16.gguf z-fp16.gguf", want: "z-fp16.gguf"},
		{
			suffix: ":Q8_0",
			files:  "z-F16-Q4_0.gguf Q8_0/z-00001-of-00002.gguf Q8_0/z-00002-of-00002.gguf",
			want:   "Q8_0/z-00001-of-00002.gguf",
		},
		{suffix: "/mtp-m-Q4_K_M.gguf", files: "z-Q4_K_M.gguf", want: "mtp-m-Q4_K_M.gguf"},
	} {
		newHub(t, append(strings.Fields(test.files), auxiliary...)...)
		got, err := resolveModel(t, "hf:me/model"+test.suffix)
		require.NoError(t, err, test)
		assert.Equal(t, test.want, got)
	}
	newHub(t, auxiliary...)
	_, err := resolveModel(t, "hf:me/model")
	require.ErrorContains(t, err, "and no model")
}

func TestWhatWasDownloadedBeforeDoesNotChangeTheChoice(t *testing.T) {
	for _, forgetListing := range []bool{false, true} { // as when another client filled the cache
		h := newHub(t, "m-Q2_K.gguf", "m-Q4_K_M.gguf")
		_, err := resolveModel(t, "hf:me/model:Q2_K")
		require.NoError(t, err)
		if forgetListing {
			t.Setenv("WASMSAMPLE_CACHE", t.TempDir())
		}
		got, err := resolveModel(t, "hf:me/model")
		require.NoError(t, err)
		assert.Equal(t, "m-Q4_K_M.gguf", got)

		listings := h.Listings
		for _, name := range []string{"hf:me/model", "hf:me/model:q2_k", "hf:me/model/m-Q2_K.gguf"} {
			_, err = resolveModel(t, name)
			require.NoError(t, err)
		}
		assert.Equal(t, listings, h.Listings, "the hub is not asked again")
		assert.Len(t, h.Downloads, 2)
	}
}

func TestADownloadSurvivesAnotherFromALaterCommit(t *testing.T) {
	h := newHub(t, "m-Q4_K_M.gguf", "m-Q8_0.gguf")
	_, err := resolveModel(t, "hf:me/model:Q4_K_M")
	require.NoError(t, err)
	h.Commit = strings.Repeat("d1", 20)
	_, err = resolveModel(t, "hf:me/model:Q8_0")
	require.NoError(t, err)
	t.Setenv("HF_HUB_OFFLINE", "1")
	for _, name := range []string{"hf:me/model:Q4_K_M", "hf:me/model"} {
		got, err := resolveModel(t, name)
		require.NoError(t, err)
		assert.Equal(t, "m-Q4_K_M.gguf", got)
	}
}

func newHubWithACheckpoint(t *testing.T) *hubtest.Hub {
	t.Helper()
	const files = "config.json tokenizer.json model.safetensors generation_config.json m-draft-Q8_0.gguf"
	h := newHub(t, strings.Fields(files)...)
	h.Contents = map[string]string{
		"config.json": `{"model_type": "llama", "vocab_size": 1, "num_hidden_layers": 1,
			"num_attention_heads": 1, "hidden_size": 2}`,
		"tokenizer.json": `{"pre_tokenizer": {"type": "ByteLevel"},
			"model": {"vocab": {"a": 0}, "merges": []}}`,
		"model.safetensors":      "\x02\x00\x00\x00\x00\x00\x00\x00{}",
		"generation_config.json": `{"top_k": 7}`,
	}
	return h
}

func TestADamagedConversionIsMadeAgain(t *testing.T) {
	newHubWithACheckpoint(t)
	path, err := resolve.Model(t.Context(), "hf:me/model", io.Discard)
	require.NoError(t, err)
	want, err := resolveModel(t, "hf:me/model")
	require.NoError(t, err)
	t.Setenv("HF_HUB_OFFLINE", "1")
	for _, damaged := range []string{"", want[:len(want)/2], want[:len(want)-1] + "\x01"} {
		require.NoError(t, os.WriteFile(path, []byte(damaged), 0o644))
		got, err := resolveModel(t, "hf:me/model")
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestAConversionFromPartOfTheSettingsIsMadeAgain(t *testing.T) {
	h := newHubWithACheckpoint(t)
	_, err := resolveModel(t, "hf:me/model")
	require.NoError(t, err)
	// This is the cache that another client, or an earlier release, leaves.
	require.NoError(t, os.Remove(h.CachePath("snapshots", h.Commit, "generation_config.json")))
	t.Setenv("WASMSAMPLE_CACHE", t.TempDir())
	for _, offline := range []bool{true, false} {
		t.Setenv("HF_HUB_OFFLINE", fmt.Sprint(offline))
		got, err := resolveModel(t, "hf:me/model")
		require.NoError(t, err)
		assert.Equal(t, !offline, strings.Contains(got, "general.sampling.top_k"))
	}
}

func TestAnotherClientsDownloadServesOffline(t *testing.T) {
	newHub(t, "m-Q2_K.gguf", "m-Q4_K_M.gguf")
	_, err := resolveModel(t, "hf:me/model:Q2_K")
	require.NoError(t, err)
	t.Setenv("WASMSAMPLE_CACHE", t.TempDir())
	t.Setenv("HF_HUB_OFFLINE", "1")
	got, err := resolveModel(t, "hf:me/model")
	require.NoError(t, err)
	assert.Equal(t, "m-Q2_K.gguf", got)
	_, err = resolveModel(t, "hf:me/model:Q4_K_M")
	require.ErrorContains(t, err, "HF_HUB_OFFLINE is set")
}
