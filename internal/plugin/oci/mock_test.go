package oci_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"github.com/opencontainers/go-digest"
	spec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/require"
)

// A mockRegistry speaks just enough of the distribution API, in plain HTTP on loopback. All its
// repositories share one store.
type mockRegistry struct {
	host       string
	dockerFile string

	mu       sync.Mutex
	content  map[string][]byte // blobs by digest, and manifests by digest and by tag
	requests []string
	// override, if set, answers every request.
	override http.HandlerFunc
	// password, if set, is required.
	password string
}

// newRegistry also gives the test an empty Docker configuration.
func newRegistry(t *testing.T) *mockRegistry {
	t.Helper()
	dockerDir := t.TempDir()
	t.Setenv("DOCKER_CONFIG", dockerDir)
	r := &mockRegistry{content: map[string][]byte{}, dockerFile: filepath.Join(dockerDir, "config.json")}

	routes := http.NewServeMux()
	routes.HandleFunc("GET /v2/team/{name}/{kind}/{reference}", r.get)
	routes.HandleFunc("POST /v2/team/{name}/blobs/uploads/", startUpload)
	routes.HandleFunc("PUT /upload", r.put)
	routes.HandleFunc("PUT /v2/team/{name}/manifests/{reference}", r.put)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.requests = append(r.requests, request.Method+" "+request.URL.Path)
		_, password, _ := request.BasicAuth()
		switch {
		case r.override != nil:
			r.override(w, request)
		case password != r.password:
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		default:
			routes.ServeHTTP(w, request)
		}
	}))
	t.Cleanup(server.Close)
	r.host = server.Listener.Addr().String()
	return r
}

func (r *mockRegistry) get(w http.ResponseWriter, request *http.Request) {
	content, ok := r.content[request.PathValue("reference")]
	if !ok {
		http.NotFound(w, request)
		return
	}
	if request.PathValue("kind") == "manifests" {
		w.Header().Set("Content-Type", spec.MediaTypeImageManifest)
	}
	claimed, err := digest.Parse(request.PathValue("reference"))
	if err != nil { // it is a tag
		claimed = digest.FromBytes(content)
	}
	w.Header().Set("Docker-Content-Digest", claimed.String())
	w.Header().Set("Content-Length", strconv.Itoa(len(content)))
	_, _ = w.Write(content)
}

func startUpload(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Location", "/upload")
	w.WriteHeader(http.StatusAccepted)
}

func (r *mockRegistry) put(w http.ResponseWriter, request *http.Request) {
	content, _ := io.ReadAll(request.Body)
	r.content[digest.FromBytes(content).String()] = content
	if tag := request.PathValue("reference"); tag != "" {
		r.content[tag] = content
	}
	w.WriteHeader(http.StatusCreated)
}

// reference completes a name such as "plugin:1".
func (r *mockRegistry) reference(name string) string { return "oci://" + r.host + "/team/" + name }

// takeRequests returns the requests since it was last called.
func (r *mockRegistry) takeRequests() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	requests := r.requests
	r.requests = nil
	return requests
}

func (r *mockRegistry) manifest(t *testing.T, tag string) spec.Manifest {
	t.Helper()
	var manifest spec.Manifest
	require.NoError(t, json.Unmarshal(r.content[tag], &manifest))
	return manifest
}

// goOffline makes the registry drop every connection.
func (r *mockRegistry) goOffline() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.override = func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
}

// logIn does what `docker login` does.
func (r *mockRegistry) logIn(t *testing.T, password string) {
	t.Helper()
	login := base64.StdEncoding.EncodeToString([]byte("user:" + password))
	config := fmt.Appendf(nil, `{"auths": {%q: {"auth": %q}}}`, r.host, login)
	require.NoError(t, os.WriteFile(r.dockerFile, config, 0o600))
}
