package testenv

import (
	"encoding/base64"
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/bcrypt"
)

// Registry starts a real one on loopback, which wants a password. It gives the test a cache of its
// own, and a Docker configuration with that password.
func Registry(t *testing.T) (address string, stop func()) {
	t.Helper()
	program := Tool(t, "docker-registry")
	address = FreeAddress(t)
	hash, err := bcrypt.GenerateFromPassword([]byte("password"), bcrypt.MinCost)
	require.NoError(t, err)
	cmd := exec.Command(program, "serve", File(t, "config.yml", fmt.Sprintf(
		"{version: 0.1, http: {addr: %q}, storage: {filesystem: {rootdirectory: %q}}, auth: {htpasswd: {realm: test, path: %q}}}",
		address, t.TempDir(), File(t, "htpasswd", "user:"+string(hash)))))
	stop = Listening(t, cmd, address)

	login := fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, address, base64.StdEncoding.EncodeToString([]byte("user:password")))
	t.Setenv("DOCKER_CONFIG", filepath.Dir(File(t, "config.json", login)))
	t.Setenv("WASMSAMPLE_CACHE", t.TempDir())
	return address, stop
}
