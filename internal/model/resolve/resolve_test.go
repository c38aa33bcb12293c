package resolve_test

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/internal/model/resolve"
)

var commit = strings.Repeat("c0", 20)

// A mockHub serves the repository me/model, in which each file's content is its own name.
type mockHub struct {
	files []string
	cache string
	mux   *http.ServeMux

	mu        sync.Mutex
	downloads []string // each file's name, with the range that was asked for
	token     string
	listings  int
	commit    string
	// contents replace those of some files.
	contents map[string]string
	// once, if set, answers the next download.
	once func(w http.ResponseWriter, content string)
}

func newHub(t *testing.T, files ...string) *mockHub {
	t.Helper()
	h := &mockHub{files: files, commit: commit, cache: t.TempDir(), mux: http.NewServeMux()}
	h.mux.HandleFunc("/api/models/me/model/revision/main", h.list)
	h.mux.HandleFunc("/me/model/resolve/{commit}/{file...}", h.serve)
	server := httptest.NewServer(h.mux)
	t.Cleanup(server.Close)
	for _, setting := range os.Environ() {
		if name, _, _ := strings.Cut(setting, "="); strings.HasPrefix(name, "HF_") || strings.HasPrefix(name, "HUGGINGFACE_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("HF_ENDPOINT", server.URL)
	t.Setenv("HF_HOME", h.cache)
	t.Setenv("WASMSAMPLE_CACHE", t.TempDir())
	return h
}

func (h *mockHub) list(w http.ResponseWriter, _ *http.Request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.listings++
	var siblings []map[string]string
	for _, name := range h.files {
		siblings = append(siblings, map[string]string{"rfilename": name})
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"sha": h.commit, "siblings": siblings})
}

func (h *mockHub) serve(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	content := cmp.Or(h.contents[r.PathValue("file")], r.PathValue("file"))
	h.token = r.Header.Get("Authorization")
	w.Header().Set("X-Linked-Etag", fmt.Sprintf(`"%x"`, sha256.Sum256([]byte(content))))
	if r.Method == http.MethodGet {
		h.downloads = append(h.downloads, strings.TrimSpace(content+" "+r.Header.Get("Range")))
		if once := h.once; once != nil {
			h.once = nil
			w.Header().Set("Content-Length", fmt.Sprint(len(content)))
			once(w, content)
			return
		}
	}
	http.ServeContent(w, r, "", time.Time{}, strings.NewReader(content))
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
	files := []string{"a-f16.gguf", "mmproj-Q4_K_M.gguf", "z-Q4_K_M.gguf", "big/m-00001-of-00002.gguf", "big/m-00002-of-00002.gguf", "../escape-q4_k_m.gguf"}
	for name, want := range map[string][]string{
		"hf:me/model":                           {"z-Q4_K_M.gguf"},
		"hf:me/model/a-f16.gguf":                {"a-f16.gguf"},
		"hf:me/model/big/m-00002-of-00002.gguf": files[3:5],
	} {
		h := newHub(t, files...)
		t.Setenv("HF_TOKEN", "secret")
		for _, offline := range []string{"0", "0", "1"} {
			t.Setenv("HF_HUB_OFFLINE", offline)
			content, err := resolveModel(t, name)
			require.NoError(t, err)
			assert.Equal(t, want[0], content)
		}
		assert.Equal(t, want, h.downloads)
		assert.Equal(t, "Bearer secret", h.token)
		assert.FileExists(t, filepath.Join(h.cache, "hub", "models--me--model", "snapshots", commit, want[0]))
	}
}

func TestABrokenDownloadIsNeverUsed(t *testing.T) {
	for want, test := range map[string]struct {
		answer func(w http.ResponseWriter, content string)
		retry  string
	}{
		"run again to resume":       {func(w http.ResponseWriter, content string) { fmt.Fprint(w, content[:4]) }, "model.gguf bytes=4-"},
		"its digest is not the one": {func(w http.ResponseWriter, content string) { fmt.Fprint(w, strings.ToUpper(content)) }, ""},
		"answered 503":              {func(w http.ResponseWriter, _ string) { w.WriteHeader(http.StatusServiceUnavailable) }, ""},
	} {
		h := newHub(t, "model.gguf")
		h.once = test.answer
		_, err := resolveModel(t, "hf:me/model")
		require.ErrorContains(t, err, want)
		content, err := resolveModel(t, "hf:me/model")
		require.NoError(t, err)
		assert.Equal(t, "model.gguf", content)
		assert.Equal(t, []string{"model.gguf", cmp.Or(test.retry, "model.gguf")}, h.downloads)
	}
}

func TestConcurrentUsersShareADownload(t *testing.T) {
	h := newHub(t, "model.gguf")
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			_, err := resolveModel(t, "hf:me/model")
			assert.NoError(t, err)
		})
	}
	group.Wait()
	assert.Len(t, h.downloads, 1)
}

func TestNamesThatCannotBeResolved(t *testing.T) {
	for _, test := range []struct {
		name, want string
		files      []string
	}{
		{"me/model", "write hf:me/model", nil},
		{"hf:me", "the form is hf:owner/name", nil},
		{"hf:../model", "the form is hf:owner/name", nil},
		{"me/model:Q4_K_M", "write hf:me/model:Q4_K_M", nil},
		{"hf:me/model:Q4_KM", `unknown quantisation "Q4_KM"; did you mean "Q4_K_M"? (known: Q4_K_M, Q8_0)`, []string{"m-Q4_K_M.gguf", "m-Q8_0.gguf"}},
		{"hf:me/model:F16", `unknown quantisation "F16"`, []string{"m-BF16.gguf", "mmproj-F16.gguf"}},
		{"hf:me/model:Q4_K_M", "(known: F16, F32, Q8_0)", []string{"config.json", "model.safetensors"}},
		{"hf:me/model/m-Q8_0.gguf:Q8_0", "not both", []string{"m-Q8_0.gguf"}},
		{"hf:me/other", "answered 404 Not Found; check the name", nil},
		{"hf:me/model", "neither a GGUF file nor a safetensors checkpoint", []string{"README.md"}},
		{"hf:me/model/modle.gguf", `did you mean "model.gguf"?`, []string{"model.gguf"}},
		{"hf:me/model", `part "m-00002-of-00002.gguf" of the model is missing`, []string{"m-00001-of-00002.gguf"}},
		{"hf:me/model", "config.json:1: invalid character", []string{"config.json", "model.safetensors"}},
	} {
		h := newHub(t, test.files...)
		_, err := resolveModel(t, test.name)
		require.ErrorContains(t, err, test.want)
		assert.NotContains(t, h.downloads, "model.safetensors", "weights wait until the settings are understood")
	}
	t.Setenv("HF_HUB_OFFLINE", "1")
	_, err := resolveModel(t, "hf:me/other")
	require.ErrorContains(t, err, "HF_HUB_OFFLINE is set")
}

func TestTheModelIsChosenByItsQuantisation(t *testing.T) {
	helpers := []string{
		"eagle3-m-Q4_K_M.gguf", "dflash-m-Q4_K_M.gguf", "mtp-m-Q4_K_M.gguf", "dspark-m-Q4_K_M.gguf", "mmproj-m-Q4_K_M.gguf",
		"A-EAGLE3-Q4_K_M.gguf", "A-DFlash-Q4_K_M.gguf", "MTP/a-Q4_K_M.gguf", "a-mtp-Q4_K_M.gguf", "a.mmproj-f16.gguf",
		"imatrix.gguf", "imatrix_unsloth.gguf", "a-imatrix.gguf", "a.imatrix.gguf", "imatrix-Q4_K_M.gguf",
		"a-Q8_0.imatrix.gguf", "a-BF16-imatrix.gguf",
	}
	for _, test := range []struct{ quantisation, files, want string }{
		{"", "z-Q2_K.gguf", "z-Q2_K.gguf"},
		{"", "z-BF16.gguf z-F16.gguf z-IQ2_XS.gguf", "z-F16.gguf"},
		{"", "z-IQ4_0.gguf z-Q4_0_4_4.gguf z-q4_0.gguf", "z-q4_0.gguf"},
		{"", "z-MTP-Q4_K_M.gguf z-MTP-Q8_0.gguf", "z-MTP-Q4_K_M.gguf"},
		{"", "b-Q4_K_M-MTP.gguf z-Q8_0.gguf", "z-Q8_0.gguf"},
		{"", "z-Q4_K_M-imatrix.gguf", "z-Q4_K_M-imatrix.gguf"},
		{"", "._z-Q4_K_M.gguf a-draft-Q4_K_M.gguf a-mtp.gguf z-Q2_K.gguf", "z-Q2_K.gguf"},
		{"", "smtp-helper-Q8_0.gguf", "smtp-helper-Q8_0.gguf"},
		{":Q4_K_M", "z-Q4_K_S.gguf z.Q4_K_M.gguf z-Q8_0.gguf", "z.Q4_K_M.gguf"},
		{":q4_k_m", "z-UD-Q4_K_M.gguf zz_Q4_K_M.gguf", "zz_Q4_K_M.gguf"},
		{":Q4_K_XL", "z-Q4_K_M.gguf z-UD-Q4_K_XL.gguf", "z-UD-Q4_K_XL.gguf"},
		{":Q2_K", "z-Q2_K_L.gguf z.Q2_K.gguf", "z.Q2_K.gguf"},
		{":F16", "z-bf16.gguf z-fp16.gguf", "z-fp16.gguf"},
		{":Q8_0", "z-F16-Q4_0.gguf Q8_0/z-00001-of-00002.gguf Q8_0/z-00002-of-00002.gguf", "Q8_0/z-00001-of-00002.gguf"},
		{"/mtp-m-Q4_K_M.gguf", "z-Q4_K_M.gguf", "mtp-m-Q4_K_M.gguf"},
	} {
		newHub(t, append(strings.Fields(test.files), helpers...)...)
		got, err := resolveModel(t, "hf:me/model"+test.quantisation)
		require.NoError(t, err, test)
		assert.Equal(t, test.want, got)
	}
	newHub(t, helpers...)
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

		listings := h.listings
		for _, name := range []string{"hf:me/model", "hf:me/model:q2_k", "hf:me/model/m-Q2_K.gguf"} {
			_, err = resolveModel(t, name)
			require.NoError(t, err)
		}
		assert.Equal(t, listings, h.listings, "the hub is not asked again")
		assert.Len(t, h.downloads, 2)
	}
}

func TestADownloadSurvivesAnotherFromALaterCommit(t *testing.T) {
	h := newHub(t, "m-Q4_K_M.gguf", "m-Q8_0.gguf")
	_, err := resolveModel(t, "hf:me/model:Q4_K_M")
	require.NoError(t, err)
	h.commit = strings.Repeat("d1", 20)
	_, err = resolveModel(t, "hf:me/model:Q8_0")
	require.NoError(t, err)
	t.Setenv("HF_HUB_OFFLINE", "1")
	for _, name := range []string{"hf:me/model:Q4_K_M", "hf:me/model"} {
		got, err := resolveModel(t, name)
		require.NoError(t, err)
		assert.Equal(t, "m-Q4_K_M.gguf", got)
	}
}

func newHubWithACheckpoint(t *testing.T) *mockHub {
	t.Helper()
	h := newHub(t, "config.json", "tokenizer.json", "model.safetensors", "generation_config.json", "m-draft-Q8_0.gguf")
	h.contents = map[string]string{
		"config.json":            `{"model_type": "llama", "vocab_size": 1, "num_hidden_layers": 1, "num_attention_heads": 1, "hidden_size": 2}`,
		"tokenizer.json":         `{"pre_tokenizer": {"type": "ByteLevel"}, "model": {"vocab": {"a": 0}, "merges": []}}`,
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
	require.NoError(t, os.Remove(filepath.Join(h.cache, "hub", "models--me--model", "snapshots", commit, "generation_config.json")))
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

func TestARedirectKeepsTheHubsDigest(t *testing.T) {
	const content = "model.gguf"
	for _, withSize := range []bool{true, false} {
		for _, elsewhere := range []bool{true, false} {
			for served, want := range map[string]string{content: "", "MODEL.GGUF": "its digest is not the one"} {
				// Storage vouches for whatever it serves, with a digest of the same form.
				storage := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					assert.Equal(t, elsewhere, r.Header.Get("Authorization") == "")
					w.Header().Set("Etag", fmt.Sprintf(`"%x"`, sha256.Sum256([]byte(served))))
					http.ServeContent(w, r, "", time.Time{}, strings.NewReader(served))
				})
				h, target := newHub(t, content), "/storage"
				t.Setenv("HF_TOKEN", "secret")
				h.mux.Handle(target, storage)
				if elsewhere {
					other := httptest.NewServer(storage)
					t.Cleanup(other.Close)
					target = other.URL
				}
				h.mux.Handle("/me/model/resolve/"+commit+"/"+content, http.RedirectHandler("/renamed", http.StatusTemporaryRedirect))
				h.mux.HandleFunc("/renamed", func(w http.ResponseWriter, r *http.Request) {
					w.Header().Set("X-Linked-Etag", fmt.Sprintf(`"%x"`, sha256.Sum256([]byte(content))))
					if withSize {
						w.Header().Set("X-Linked-Size", fmt.Sprint(len(content)))
					}
					http.Redirect(w, r, target, http.StatusFound)
				})
				got, err := resolveModel(t, "hf:me/model")
				if want != "" {
					require.ErrorContains(t, err, want)
					continue
				}
				require.NoError(t, err)
				assert.Equal(t, content, got)
			}
		}
	}
}
