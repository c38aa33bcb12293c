package hub

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These redirects cannot be made between mocks on loopback, so the rule is tested with no request sent.
func TestAMirrorMayRedirectToTheHubButTheTokenStaysBehind(t *testing.T) {
	for target, keepsToken := range map[string]bool{
		"https://mirror.test/renamed": true,
		"http://mirror.test/renamed":  false,
		"https://huggingface.co/file": false,
	} {
		first := httptest.NewRequest(http.MethodHead, "https://mirror.test/file", nil)
		next := httptest.NewRequest(http.MethodHead, target, nil)
		next.Header.Set("Authorization", "Bearer secret")
		next.Response = &http.Response{Request: first}
		require.NoError(t, checkRedirect(next, []*http.Request{first}))
		assert.Equal(t, keepsToken, next.Header.Get("Authorization") != "", target)
	}
}
