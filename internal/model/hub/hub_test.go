package hub_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/internal/model/hub"
	"github.com/wasmsample/wasmsample/internal/model/hub/hubtest"
)

// modelFile is the name of a file on the mock hub, and so also its content.
const modelFile = "model.gguf"

func newClient(t *testing.T) *hub.Client {
	t.Helper()
	client, err := hub.FromEnvironment(io.Discard)
	require.NoError(t, err)
	return client
}

func latest(t *testing.T) hub.Snapshot {
	t.Helper()
	snapshot, err := newClient(t).Latest(t.Context(), hubtest.Repo)
	require.NoError(t, err)
	return snapshot
}

// download fetches a file of the latest commit, and returns its content.
func download(t *testing.T, name string) (string, error) {
	t.Helper()
	snapshot := latest(t)
	if err := newClient(t).Download(t.Context(), snapshot, []string{name}); err != nil {
		return "", err
	}
	content, err := os.ReadFile(filepath.Join(snapshot.Dir, name))
	require.NoError(t, err)
	return string(content), nil
}

func mustDownload(t *testing.T, name string) string {
	t.Helper()
	content, err := download(t, name)
	require.NoError(t, err)
	return content
}

func TestARepositoryIsAnOwnerAndAName(t *testing.T) {
	h := hubtest.New(t)
	assert.True(t, hub.ValidRepo("Some-one_1/model-1.5B"))
	for _, repo := range []string{"", "me", "me/", "me/model/file", "../model", "me/..", "me/a b", "me/model\n"} {
		assert.False(t, hub.ValidRepo(repo), repo)
		_, err := newClient(t).Latest(t.Context(), repo)
		require.EqualError(t, err, fmt.Sprintf("%q is not of the form owner/name", repo))
	}
	assert.Zero(t, h.Listings)
}

func TestAListingLeavesOutNamesThatLeadOutOfTheCache(t *testing.T) {
	h := hubtest.New(t, "a.gguf", "../up", "/absolute", "in/../../up", "", "folder/b.gguf")
	assert.Equal(t, hub.Snapshot{
		Repo:   hubtest.Repo,
		Commit: h.Commit,
		Files:  []string{"a.gguf", "folder/b.gguf"},
		Dir:    h.CachePath("snapshots", h.Commit),
	}, latest(t))
}

func TestAFailedListingSaysWhy(t *testing.T) {
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
	}
	body := func(text string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) }
	}
	const advice = "; check the name, and set HF_TOKEN if the model is private or gated"
	for _, test := range []struct {
		answer http.HandlerFunc
		want   string // with HOST for the mock's
	}{
		{status(http.StatusUnauthorized), "HOST answered 401 Unauthorized" + advice},
		{status(http.StatusForbidden), "HOST answered 403 Forbidden" + advice},
		{status(http.StatusNotFound), "HOST answered 404 Not Found" + advice},
		{status(http.StatusBadGateway), "HOST answered 502 Bad Gateway"},
		{body(`{"sha": `), "the hub's list of files is not valid: unexpected EOF"},
		{body(`{"sha": "../up"}`), `the hub gave "../up" for a commit`},
		{http.RedirectHandler("main?signed", http.StatusFound).ServeHTTP, "cannot reach HOST: too many redirects"},
		{
			func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
			"cannot reach HOST: context deadline exceeded",
		},
	} {
		hubtest.New(t).Routes.Handle("/api/models/me/other/revision/main", test.answer)
		t.Setenv("HF_HUB_ETAG_TIMEOUT", "2")
		host := strings.TrimPrefix(os.Getenv("HF_ENDPOINT"), "http://")
		_, err := newClient(t).Latest(t.Context(), "me/other")
		require.EqualError(t, err, strings.ReplaceAll(test.want, "HOST", host))
	}
	t.Setenv("HF_ENDPOINT", "://no scheme")
	_, err := newClient(t).Latest(t.Context(), hubtest.Repo)
	require.ErrorContains(t, err, "HF_ENDPOINT: ")
}

func TestTheCacheListsWhatWasDownloaded(t *testing.T) {
	h := hubtest.New(t, "a", "folder/b", "c")
	client := newClient(t)
	_, ok := client.Cached(hubtest.Repo)
	assert.False(t, ok)
	assert.Empty(t, client.CachedCommits(hubtest.Repo))

	older := latest(t)
	older.Files = []string{"a", "folder/b"}
	require.NoError(t, client.Download(t.Context(), older, older.Files))
	h.Commit = strings.Repeat("d1", 20)
	newer := latest(t)
	newer.Files = []string{"c"}
	require.NoError(t, client.Download(t.Context(), newer, newer.Files))
	require.NoError(t, os.Mkdir(h.CachePath("snapshots", "not a commit"), 0o755))
	require.NoError(t, os.Symlink("nowhere", filepath.Join(newer.Dir, "dangling")))

	main, ok := client.Cached(hubtest.Repo)
	assert.True(t, ok)
	assert.Equal(t, newer, main)
	assert.Equal(t, []hub.Snapshot{older, newer}, client.CachedCommits(hubtest.Repo))
}

func TestOfflineMakesNoRequest(t *testing.T) {
	h := hubtest.New(t, modelFile, "other")
	snapshot := latest(t)
	require.NoError(t, newClient(t).Download(t.Context(), snapshot, []string{modelFile}))
	for _, spelling := range []string{"1", "ON", "yes", "True"} {
		t.Setenv("HF_HUB_OFFLINE", spelling)
		client := newClient(t)
		require.NoError(t, client.Download(t.Context(), snapshot, []string{modelFile}))
		require.EqualError(t, client.Download(t.Context(), snapshot, []string{"other"}),
			`downloading "other": it is not in the cache, and HF_HUB_OFFLINE is set`)
		_, err := client.Latest(t.Context(), hubtest.Repo)
		require.ErrorContains(t, err, "HF_HUB_OFFLINE is set")
	}
	assert.Equal(t, 1, h.Listings)
	assert.Equal(t, []string{modelFile}, h.Downloads)
}

func TestEachVariableForTheCacheOutranksThoseBefore(t *testing.T) {
	h, home := hubtest.New(t), t.TempDir()
	t.Setenv("HF_HOME", "")
	t.Setenv("XDG_CACHE_HOME", "")
	t.Setenv("HOME", "")
	_, err := hub.FromEnvironment(io.Discard)
	require.ErrorContains(t, err, "set HF_HOME")

	for _, test := range []struct{ variable, value, want string }{
		{variable: "HOME", value: home, want: ".cache/huggingface/hub"},
		{variable: "XDG_CACHE_HOME", value: "~/xdg", want: "xdg/huggingface/hub"},
		{variable: "HF_HOME", value: "~/hf", want: "hf/hub"},
		{variable: "HUGGINGFACE_HUB_CACHE", value: "~/old", want: "old"},
		{variable: "HF_HUB_CACHE", value: home + "/new", want: "new"},
	} {
		t.Setenv(test.variable, test.value)
		assert.Equal(t, filepath.Join(home, test.want, "models--me--model", "snapshots", h.Commit), latest(t).Dir)
	}
}

func TestEachSourceOfATokenOutranksThoseBefore(t *testing.T) {
	h := hubtest.New(t)
	authorization := func(newFile string) string {
		mustDownload(t, newFile)
		return h.Authorization
	}
	assert.Empty(t, authorization("a"))

	require.NoError(t, os.WriteFile(filepath.Join(h.Home, "token"), []byte("saved\n"), 0o600))
	assert.Equal(t, "Bearer saved", authorization("b"))

	t.Setenv("HF_TOKEN_PATH", filepath.Join(h.Home, "elsewhere"))
	require.NoError(t, os.WriteFile(os.Getenv("HF_TOKEN_PATH"), []byte("moved"), 0o600))
	assert.Equal(t, "Bearer moved", authorization("c"))

	t.Setenv("HF_TOKEN", "given")
	assert.Equal(t, "Bearer given", authorization("d"))

	t.Setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
	assert.Empty(t, authorization("e"))
}
