package models_test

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

	"github.com/wasmsample/wasmsample/internal/models"
)

var commit = strings.Repeat("c0", 20)

// A mockHub serves the repository me/model, in which each file's content is its own name.
type mockHub struct {
	files []string
	cache string

	mu        sync.Mutex
	downloads []string // each file's name, with the range that was asked for
	token     string
	// once, if set, answers the next download.
	once func(w http.ResponseWriter, content string)
}

func newHub(t *testing.T, files ...string) *mockHub {
	t.Helper()
	h := &mockHub{files: files, cache: t.TempDir()}
	mux := http.NewServeMux()
	mux.HandleFunc("/api/models/me/model/revision/main", h.list)
	mux.HandleFunc("/me/model/resolve/"+commit+"/{file...}", h.serve)
	server := httptest.NewServer(mux)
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
	var siblings []map[string]string
	for _, name := range h.files {
		siblings = append(siblings, map[string]string{"rfilename": name})
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"sha": commit, "siblings": siblings})
}

func (h *mockHub) serve(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	content := r.PathValue("file")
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

// resolve returns the content of the file that a name resolves to.
func resolve(t *testing.T, name string) (string, error) {
	t.Helper()
	path, err := models.Resolve(t.Context(), name, io.Discard)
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
			content, err := resolve(t, name)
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
		_, err := resolve(t, "hf:me/model")
		require.ErrorContains(t, err, want)
		content, err := resolve(t, "hf:me/model")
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
			_, err := resolve(t, "hf:me/model")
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
		{"hf:me/other", "answered 404 Not Found; check the name", nil},
		{"hf:me/model", "neither a GGUF file nor a safetensors checkpoint", []string{"README.md"}},
		{"hf:me/model/modle.gguf", `did you mean "model.gguf"?`, []string{"model.gguf"}},
		{"hf:me/model", `part "m-00002-of-00002.gguf" of the model is missing`, []string{"m-00001-of-00002.gguf"}},
		{"hf:me/model", "config.json: invalid character", []string{"config.json", "model.safetensors"}},
	} {
		h := newHub(t, test.files...)
		_, err := resolve(t, test.name)
		require.ErrorContains(t, err, test.want)
		assert.NotContains(t, h.downloads, "model.safetensors", "weights wait until the settings are understood")
	}
	t.Setenv("HF_HUB_OFFLINE", "1")
	_, err := resolve(t, "hf:me/other")
	require.ErrorContains(t, err, "HF_HUB_OFFLINE is set")
}
