package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
)

// request returns a response that succeeded, or for HEAD a redirect that describes the file. It asks
// for the content from offset on.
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
	return nil, statusError(request.URL.Host, response.StatusCode)
}

func statusError(host string, status int) error {
	answer := fmt.Sprintf("%s answered %d %s", host, status, http.StatusText(status))
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound:
		answer += "; check the name, and set HF_TOKEN if the model is private or gated"
	}
	return errors.New(answer)
}

const maxRedirects = 10

// The hub describes a file in these headers when it redirects to the storage that has the content.
const (
	linkedDigest = "X-Linked-Etag"
	linkedSize   = "X-Linked-Size"
)

// hubHosts are names of the hub itself, to which a mirror may redirect.
var hubHosts = []string{"huggingface.co", "hf.co"}

// checkRedirect sends the token only to the endpoint. It also keeps a HEAD request from going on to
// storage, which has digests of its own, even where it shares the hub's host.
func checkRedirect(next *http.Request, via []*http.Request) error {
	if len(via) >= maxRedirects {
		return errors.New("too many redirects")
	}
	first := via[0]
	isEndpoint := next.URL.Host == first.URL.Host
	losesTLS := first.URL.Scheme == "https" && next.URL.Scheme != "https"
	if !isEndpoint || losesTLS {
		next.Header.Del("Authorization")
	}
	if first.Method != http.MethodHead {
		return nil
	}
	redirect := next.Response
	if redirect.Header.Get(linkedDigest) != "" && redirect.Header.Get(linkedSize) != "" {
		return http.ErrUseLastResponse
	}
	// Once the hub has given the digest, it is safe to ask storage for the size.
	leavesHub := !isEndpoint && !slices.Contains(hubHosts, next.URL.Host)
	if leavesHub && firstHeader(redirect, linkedDigest) == "" {
		return http.ErrUseLastResponse
	}
	return nil
}

// firstHeader looks for a header in a response and the redirects that led to it, and returns the earliest.
func firstHeader(response *http.Response, name string) (value string) {
	for ; response != nil; response = response.Request.Response {
		value = cmp.Or(response.Header.Get(name), value)
	}
	return value
}
