package hub_test

import (
	"context"
	"fmt"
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

	"github.com/wasmsample/wasmsample/internal/model/hub"
	"github.com/wasmsample/wasmsample/internal/model/hub/hubtest"
)

func blobName(content string) string { return strings.Trim(hubtest.ETag(content), `"`) }

func TestTheCacheHasTheLayoutOfHuggingFacesClients(t *testing.T) {
	h := hubtest.New(t)
	const name = "folder/a b#?%.gguf" // which a URL must escape
	assert.Equal(t, name, mustDownload(t, name))

	target, err := os.Readlink(h.CachePath("snapshots", h.Commit, name))
	require.NoError(t, err)
	assert.Equal(t, "../../../blobs/"+blobName(name), target)
	main, err := os.ReadFile(h.CachePath("refs", "main"))
	require.NoError(t, err)
	assert.Equal(t, h.Commit, string(main))
}

func TestContentIsDownloadedOnlyWhileTheCacheLacksIt(t *testing.T) {
	h := hubtest.New(t)
	h.Contents = map[string]string{"copy": modelFile, "empty": ""}
	mustDownload(t, modelFile)
	h.Commit = strings.Repeat("d1", 20)
	assert.Equal(t, modelFile, mustDownload(t, modelFile))
	assert.Equal(t, modelFile, mustDownload(t, "copy"))
	assert.Empty(t, mustDownload(t, "empty"))
	assert.Equal(t, []string{modelFile}, h.Downloads)

	require.NoError(t, os.Remove(h.CachePath("blobs", blobName(modelFile))))
	assert.Equal(t, modelFile, mustDownload(t, modelFile), "a link that dangles is replaced")
}

func TestASmallFileIsCheckedByGitsDigest(t *testing.T) {
	const gitDigest = "ce013625030ba8dba906f756967f9e9ca394464a" // echo hello | git hash-object --stdin
	h := hubtest.New(t)
	content := "HELLO\n"
	h.Routes.HandleFunc(h.FileRoute("small"), func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Etag", `W/"`+gitDigest+`"`)
		fmt.Fprint(w, content)
	})
	_, err := download(t, "small")
	require.ErrorContains(t, err, "its digest is not the one that the hub gave")

	content = "hello\n"
	assert.Equal(t, content, mustDownload(t, "small"))
	assert.FileExists(t, h.CachePath("blobs", gitDigest))
}

func TestAFileNeedsADigestAndASize(t *testing.T) {
	for _, header := range []struct{ digest, size string }{
		{"", "1"}, {`"../../up"`, "1"}, {hubtest.ETag("a"), "-1"}, {hubtest.ETag("a"), "many"},
	} {
		h := hubtest.New(t)
		h.Routes.HandleFunc(h.FileRoute("a"), func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Linked-Etag", header.digest)
			w.Header().Set("X-Linked-Size", header.size)
		})
		_, err := download(t, "a")
		require.EqualError(t, err, `downloading "a": the hub did not give the file's size and digest`)
	}
}

func sendHalf(w http.ResponseWriter, _ *http.Request, content string) {
	fmt.Fprint(w, content[:len(content)/2])
	w.(http.Flusher).Flush()
}

func sendHalfAndStall(w http.ResponseWriter, r *http.Request, content string) {
	sendHalf(w, r, content)
	<-r.Context().Done()
}

func sendOtherContent(w http.ResponseWriter, _ *http.Request, content string) {
	fmt.Fprint(w, strings.ToUpper(content))
}

func sendUnavailable(w http.ResponseWriter, _ *http.Request, _ string) {
	w.WriteHeader(http.StatusServiceUnavailable)
}

func TestABrokenDownloadIsNeverUsed(t *testing.T) {
	for want, test := range map[string]struct {
		answer func(http.ResponseWriter, *http.Request, string)
		retry  string
	}{
		"unexpected EOF; run again to resume":         {sendHalf, modelFile + " bytes=5-"},
		"nothing arrived for 1s; run again to resume": {sendHalfAndStall, modelFile + " bytes=5-"},
		"its digest is not the one":                   {sendOtherContent, modelFile},
		"answered 503":                                {sendUnavailable, modelFile},
	} {
		h := hubtest.New(t)
		t.Setenv("HF_HUB_DOWNLOAD_TIMEOUT", "1")
		h.NextDownload = test.answer
		_, err := download(t, modelFile)
		require.ErrorContains(t, err, `downloading "model.gguf": `)
		require.ErrorContains(t, err, want)
		assert.NoFileExists(t, h.CachePath("refs", "main"))

		t.Setenv("HF_HUB_DOWNLOAD_TIMEOUT", "")
		assert.Equal(t, modelFile, mustDownload(t, modelFile))
		assert.Equal(t, []string{modelFile, test.retry}, h.Downloads)
	}
}

func TestADownloadStartsAgainIfTheServerIgnoresTheRange(t *testing.T) {
	h := hubtest.New(t)
	h.NextDownload = sendHalf
	_, err := download(t, modelFile)
	require.ErrorContains(t, err, "run again to resume")
	h.NextDownload = func(w http.ResponseWriter, _ *http.Request, content string) { fmt.Fprint(w, content) }
	assert.Equal(t, modelFile, mustDownload(t, modelFile))
}

func TestASlowDownloadIsNotAStalledOne(t *testing.T) {
	h := hubtest.New(t)
	t.Setenv("HF_HUB_DOWNLOAD_TIMEOUT", "2")
	h.NextDownload = func(w http.ResponseWriter, _ *http.Request, content string) {
		for _, character := range content { // 2.5 seconds in all
			time.Sleep(250 * time.Millisecond)
			fmt.Fprintf(w, "%c", character)
			w.(http.Flusher).Flush()
		}
	}
	assert.Equal(t, modelFile, mustDownload(t, modelFile))
}

func TestADownloadEndsWithItsContext(t *testing.T) {
	h := hubtest.New(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	h.NextDownload = func(_ http.ResponseWriter, r *http.Request, _ string) {
		cancel()
		<-r.Context().Done()
	}
	require.ErrorIs(t, newClient(t).Download(ctx, latest(t), []string{modelFile}), context.Canceled)
}

func TestConcurrentClientsShareADownload(t *testing.T) {
	h := hubtest.New(t)
	snapshot := latest(t)
	var group sync.WaitGroup
	for range 4 {
		client := newClient(t)
		group.Go(func() { assert.NoError(t, client.Download(t.Context(), snapshot, []string{modelFile})) })
	}
	group.Wait()
	assert.Len(t, h.Downloads, 1)
	assert.FileExists(t, filepath.Join(snapshot.Dir, modelFile))
}

func TestProgressInALogIsOneLine(t *testing.T) {
	for hide, want := range map[string]string{"": "downloading \"model.gguf\" (10 B)\n", "1": ""} {
		hubtest.New(t)
		t.Setenv("HF_HUB_DISABLE_PROGRESS_BARS", hide)
		var progress strings.Builder
		client, err := hub.FromEnvironment(&progress)
		require.NoError(t, err)
		require.NoError(t, client.Download(t.Context(), latest(t), []string{modelFile}))
		assert.Equal(t, want, progress.String())
	}
}

// A redirect says how the hub sends a request for modelFile on to storage.
type redirect struct {
	givesDigest, givesSize, toOtherHost bool
	stored                              string
}

// setUp starts a hub that redirects twice, as for a repository that was renamed. Storage vouches for
// whatever it serves, with a digest of the same form as the hub's.
func (r redirect) setUp(t *testing.T) {
	t.Helper()
	h := hubtest.New(t)
	t.Setenv("HF_TOKEN", "secret")
	storage := http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		assert.Equal(t, r.toOtherHost, request.Header.Get("Authorization") == "", "only the hub gets the token")
		w.Header().Set("Etag", hubtest.ETag(r.stored))
		w.Header().Set("X-Linked-Etag", hubtest.ETag(r.stored))
		http.ServeContent(w, request, "", time.Time{}, strings.NewReader(r.stored))
	})
	target := "/storage"
	h.Routes.Handle(target, storage)
	if r.toOtherHost {
		other := httptest.NewServer(storage)
		t.Cleanup(other.Close)
		target = other.URL
	}
	h.Routes.Handle(h.FileRoute(modelFile), http.RedirectHandler("/renamed", http.StatusTemporaryRedirect))
	h.Routes.HandleFunc("/renamed", func(w http.ResponseWriter, request *http.Request) {
		if r.givesDigest {
			w.Header().Set("X-Linked-Etag", hubtest.ETag(modelFile))
		}
		if r.givesSize {
			w.Header().Set("X-Linked-Size", fmt.Sprint(len(modelFile)))
		}
		http.Redirect(w, request, target, http.StatusFound)
	})
}

func TestARedirectKeepsTheHubsDigest(t *testing.T) {
	for _, givesSize := range []bool{true, false} {
		for _, toOtherHost := range []bool{true, false} {
			r := redirect{givesDigest: true, givesSize: givesSize, toOtherHost: toOtherHost, stored: modelFile}
			r.setUp(t)
			assert.Equal(t, modelFile, mustDownload(t, modelFile))

			r.stored = strings.ToUpper(modelFile)
			r.setUp(t)
			_, err := download(t, modelFile)
			require.ErrorContains(t, err, "its digest is not the one", "%+v", r)
		}
	}
}

func TestAnotherHostsDigestIsNotBelieved(t *testing.T) {
	redirect{toOtherHost: true, stored: modelFile}.setUp(t)
	_, err := download(t, modelFile)
	require.ErrorContains(t, err, "the hub did not give the file's size and digest")
}
