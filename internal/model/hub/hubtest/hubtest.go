// Package hubtest runs a mock of the Hugging Face Hub on loopback.
package hubtest

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// Repo is the one repository that the mock has.
const Repo = "me/model"

// A Hub serves [Repo]. A test may read and change its fields between requests.
type Hub struct {
	// Routes may be given more specific patterns, which then take precedence.
	Routes *http.ServeMux
	// Home is the folder in HF_HOME.
	Home string

	Commit string
	Files  []string
	// Contents has the content of some files. That of any other is its own name.
	Contents map[string]string
	// NextDownload, if set, answers the next download in place of the mock.
	NextDownload func(w http.ResponseWriter, r *http.Request, content string)

	// Downloads has the name of each file that was asked for, followed by any Range header.
	Downloads []string
	// Listings counts the requests for the list of files.
	Listings int
	// Authorization is that header of the last request for a file.
	Authorization string

	mu sync.Mutex
}

// New starts a hub, and points the HF_* variables at it and at an empty cache.
func New(t *testing.T, files ...string) *Hub {
	t.Helper()
	h := &Hub{Routes: http.NewServeMux(), Home: t.TempDir(), Commit: strings.Repeat("c0", 20), Files: files}
	h.Routes.HandleFunc("/api/models/"+Repo+"/revision/main", h.list)
	h.Routes.HandleFunc("/"+Repo+"/resolve/{commit}/{file...}", h.serveFile)
	server := httptest.NewServer(h.Routes)
	t.Cleanup(server.Close)
	for _, setting := range os.Environ() {
		name, _, _ := strings.Cut(setting, "=")
		if strings.HasPrefix(name, "HF_") || strings.HasPrefix(name, "HUGGINGFACE_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("HF_ENDPOINT", server.URL)
	t.Setenv("HF_HOME", h.Home)
	return h
}

// CachePath returns a path within the repository's folder in the cache.
func (h *Hub) CachePath(parts ...string) string {
	return filepath.Join(h.Home, "hub", "models--me--model", filepath.Join(parts...))
}

// FileRoute returns the path at which a file of the present commit is served.
func (h *Hub) FileRoute(name string) string { return "/" + Repo + "/resolve/" + h.Commit + "/" + name }

// ETag returns the digest of a large file, as the hub writes it in a header.
func ETag(content string) string { return fmt.Sprintf(`"%x"`, sha256.Sum256([]byte(content))) }

func (h *Hub) list(w http.ResponseWriter, _ *http.Request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.Listings++
	var siblings []map[string]string
	for _, name := range h.Files {
		siblings = append(siblings, map[string]string{"rfilename": name})
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"sha": h.Commit, "siblings": siblings})
}

func (h *Hub) serveFile(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	name := r.PathValue("file")
	content, ok := h.Contents[name]
	if !ok {
		content = name
	}
	h.Authorization = r.Header.Get("Authorization")
	w.Header().Set("X-Linked-Etag", ETag(content))
	if r.Method == http.MethodGet {
		h.Downloads = append(h.Downloads, strings.TrimSpace(name+" "+r.Header.Get("Range")))
		if answer := h.NextDownload; answer != nil {
			h.NextDownload = nil
			w.Header().Set("Content-Length", fmt.Sprint(len(content)))
			answer(w, r, content)
			return
		}
	}
	http.ServeContent(w, r, "", time.Time{}, strings.NewReader(content))
}
