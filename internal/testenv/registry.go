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

const registryConfig = `
version: 0.1
http: {addr: %q}
storage: {filesystem: {rootdirectory: %q}}
auth: {htpasswd: {realm: test, path: %q}}
`

// Registry starts a real OCI registry on loopback, which requires a password. It also gives the test an empty
// cache, and a Docker configuration that holds the password.
func Registry(t *testing.T) (address string, stop func()) {
	t.Helper()
	program := Tool(t, "docker-registry")
	address = FreeAddress(t)
	hash, err := bcrypt.GenerateFromPassword([]byte("password"), bcrypt.MinCost)
	require.NoError(t, err)
	passwordFile := File(t, "htpasswd", "user:"+string(hash))
	configFile := File(t, "config.yml", fmt.Sprintf(registryConfig, address, t.TempDir(), passwordFile))
	stop = Listening(t, exec.Command(program, "serve", configFile), address)

	auth := base64.StdEncoding.EncodeToString([]byte("user:password"))
	login := fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, address, auth)
	t.Setenv("DOCKER_CONFIG", filepath.Dir(File(t, "config.json", login)))
	t.Setenv("WASMSAMPLE_CACHE", t.TempDir())
	return address, stop
}
