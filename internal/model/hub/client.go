// Package hub downloads models from the Hugging Face Hub, into the cache that its own clients use.
package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Client talks to one hub and fills one cache.
type Client struct {
	endpoint, token, cache string
	offline, hideProgress  bool
	infoTimeout, stall     time.Duration
	progress               io.Writer
}

// FromEnvironment reads the HF_* variables. Progress goes to the given writer.
func FromEnvironment(progress io.Writer) (*Client, error) {
	home := expandHome(os.Getenv("HF_HOME"))
	if home == "" {
		home = filepath.Join(expandHome(cmp.Or(os.Getenv("XDG_CACHE_HOME"), "~/.cache")), "huggingface")
	}
	c := &Client{
		endpoint:     strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/"),
		cache:        expandHome(cmp.Or(os.Getenv("HF_HUB_CACHE"), os.Getenv("HUGGINGFACE_HUB_CACHE"), filepath.Join(home, "hub"))),
		offline:      isSet("HF_HUB_OFFLINE"),
		hideProgress: isSet("HF_HUB_DISABLE_PROGRESS_BARS"),
		infoTimeout:  seconds("HF_HUB_ETAG_TIMEOUT"),
		stall:        seconds("HF_HUB_DOWNLOAD_TIMEOUT"),
		progress:     progress,
	}
	if strings.HasPrefix(c.cache, "~") {
		return nil, errors.New("no home folder for the Hugging Face cache; set HF_HOME")
	}
	if !isSet("HF_HUB_DISABLE_IMPLICIT_TOKEN") {
		saved, _ := os.ReadFile(expandHome(cmp.Or(os.Getenv("HF_TOKEN_PATH"), filepath.Join(home, "token")))) // most users have none
		c.token = strings.TrimSpace(cmp.Or(os.Getenv("HF_TOKEN"), string(saved)))
	}
	return c, nil
}

func expandHome(path string) string {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path, "~/") {
		return filepath.Join(home, path[2:])
	}
	return path
}

func isSet(name string) bool {
	return slices.Contains([]string{"1", "on", "yes", "true"}, strings.ToLower(os.Getenv(name)))
}

func seconds(name string) time.Duration {
	if n, err := strconv.ParseInt(os.Getenv(name), 10, 32); err == nil && n > 0 {
		return time.Duration(n) * time.Second
	}
	return 10 * time.Second
}

// request returns a response that succeeded, or for HEAD a redirect that describes the file.
func (c *Client) request(ctx context.Context, method, path string, offset int64) (*http.Response, error) {
	if c.offline {
		return nil, errors.New("it is not in the cache, and HF_HUB_OFFLINE is set")
	}
	request, err := http.NewRequestWithContext(ctx, method, c.endpoint+(&url.URL{Path: path}).EscapedPath(), nil)
	if err != nil {
		return nil, fmt.Errorf("HF_ENDPOINT: %w", err)
	}
	request.Header.Set("User-Agent", "wasmsample")
	request.Header.Set("Accept-Encoding", "identity") // so that sizes and digests are the file's
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	if offset > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	client := http.Client{CheckRedirect: checkRedirect}
	response, err := client.Do(request)
	if err != nil {
		if failure, ok := errors.AsType[*url.Error](err); ok {
			err = failure.Err // a redirect's URL is signed, and long
		}
		return nil, fmt.Errorf("cannot reach %s: %w", request.URL.Host, err)
	}
	if response.StatusCode < http.StatusBadRequest {
		return response, nil
	}
	response.Body.Close()
	answer := fmt.Sprintf("%s answered %d %s", request.URL.Host, response.StatusCode, http.StatusText(response.StatusCode))
	if slices.Contains([]int{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound}, response.StatusCode) {
		answer += "; check the name, and set HF_TOKEN if the model is private or gated"
	}
	return nil, errors.New(answer)
}

// hubHosts are names of the hub itself, to which a mirror may send a request on.
var hubHosts = []string{"huggingface.co", "hf.co"}

// checkRedirect keeps the token with the endpoint. It stops a HEAD request at the hub's last word on
// a file, since storage has digests of its own, even where it shares the hub's host.
func checkRedirect(next *http.Request, via []*http.Request) error {
	if len(via) >= 10 {
		return errors.New("too many redirects")
	}
	first := via[0]
	isEndpoint := next.URL.Host == first.URL.Host
	if !isEndpoint || first.URL.Scheme == "https" && next.URL.Scheme != "https" {
		next.Header.Del("Authorization")
	}
	said := next.Response.Header
	isDescribed := said.Get(linkedDigest) != "" && said.Get(linkedSize) != ""
	leavesHub := !isEndpoint && !slices.Contains(hubHosts, next.URL.Host)
	// With the digest known, storage may give the size.
	if first.Method == http.MethodHead && (isDescribed || leavesHub && firstHeader(next.Response, linkedDigest) == "") {
		return http.ErrUseLastResponse
	}
	return nil
}

// The hub describes a file in these headers when it redirects to its content.
const linkedDigest, linkedSize = "X-Linked-Etag", "X-Linked-Size"

// firstHeader returns a header from the earliest response to have it, among a response and the redirects before it.
func firstHeader(response *http.Response, name string) (value string) {
	for ; response != nil; response = response.Request.Response {
		value = cmp.Or(response.Header.Get(name), value)
	}
	return value
}
