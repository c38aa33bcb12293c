package oci

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// The rule is tested alone, since testing it through a request would need a host beyond loopback.
func TestOnlyLoopbackMayUsePlainHTTP(t *testing.T) {
	for _, host := range []string{"localhost", "localhost:5000", "127.0.0.1:5000", "127.8.9.10", "[::1]:5000"} {
		assert.True(t, isLoopback(host), host)
	}
	for _, host := range []string{"registry.test", "localhost.test:5000", "127.0.0.1.test", "192.0.2.1:5000", ""} {
		assert.False(t, isLoopback(host), host)
	}
}
