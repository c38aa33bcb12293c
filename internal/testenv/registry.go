package testenv

import (
	"encoding/base64"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/bcrypt"
)

// Registry starts a real one on loopback, which wants a password. It gives the test a cache of its
// own, and a Docker configuration with that password.
func Registry(t *testing.T) (address string, stop func()) {
	t.Helper()
	program := Tool(t, "docker-registry")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	address = listener.Addr().String()
	require.NoError(t, listener.Close())

	hash, err := bcrypt.GenerateFromPassword([]byte("password"), bcrypt.MinCost)
	require.NoError(t, err)
	cmd := exec.Command(program, "serve", File(t, "config.yml", fmt.Sprintf(
		"{version: 0.1, http: {addr: %q}, storage: {filesystem: {rootdirectory: %q}}, auth: {htpasswd: {realm: test, path: %q}}}",
		address, t.TempDir(), File(t, "htpasswd", "user:"+string(hash)))))
	require.NoError(t, cmd.Start())
	stop = sync.OnceFunc(func() {
		_ = cmd.Process.Kill() // it may have ended by itself
		_ = cmd.Wait()         // which reports the kill
	})
	t.Cleanup(stop)
	require.Eventually(t, func() bool {
		connection, err := net.Dial("tcp", address)
		return err == nil && connection.Close() == nil
	}, time.Minute, 10*time.Millisecond)

	login := fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, address, base64.StdEncoding.EncodeToString([]byte("user:password")))
	t.Setenv("DOCKER_CONFIG", filepath.Dir(File(t, "config.json", login)))
	t.Setenv("WASMSAMPLE_CACHE", t.TempDir())
	return address, stop
}
