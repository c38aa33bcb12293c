package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/internal/testenv"
)

// inFolderWithPluginsAndKeys changes to a new folder that holds two plugins and two key pairs. The first plugin
// always selects token 0, and the second token 1.
func inFolderWithPluginsAndKeys(t *testing.T) {
	t.Helper()
	t.Chdir(t.TempDir())
	for i, name := range []string{"first.wasm", "second.wasm"} {
		writeFile(t, name, string(testenv.Applying(fmt.Sprintf("(call $select (i32.const %d))", i)).Code(t)))
	}
	succeed(t, "", "plugin", "keygen", "owner", "--no-password")
	succeed(t, "", "plugin", "keygen", "stranger", "--no-password")
}

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
}

// sampleWith returns the arguments for sampling from standard input, by default with the manifest m.yaml.
func sampleWith(more ...string) []string {
	if !slices.Contains(more, "-f") {
		more = append(more, "-f", "m.yaml")
	}
	return append([]string{"sample", "--logits", "-", "--seed", "1"}, more...)
}

type ociDescriptor struct{ MediaType, Digest string }

type ociManifest struct {
	Config ociDescriptor
	Layers []ociDescriptor
}

// getOCIManifest reads a manifest with a plain HTTP client, so that the test does not rely on our own client.
func getOCIManifest(t *testing.T, url string) (artifact ociManifest, digest string) {
	t.Helper()
	request, err := http.NewRequest(http.MethodGet, url, nil)
	require.NoError(t, err)
	request.Header.Set("Accept", "application/vnd.oci.image.manifest.v1+json")
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	require.NoError(t, json.NewDecoder(response.Body).Decode(&artifact))
	return artifact, response.Header.Get("Docker-Content-Digest")
}

func TestPublishingThroughARealRegistry(t *testing.T) {
	address, stop := testenv.Registry(t)
	inFolderWithPluginsAndKeys(t)
	reference := "oci://" + address + "/team/pick:1"
	succeed(t, "", "plugin", "sign", "first.wasm", "--key", "owner.key")
	pinned := succeed(t, "", "plugin", "push", "first.wasm", reference).stdout

	artifact, digest := getOCIManifest(t, "http://user:password@"+address+"/v2/team/pick/manifests/1")
	moduleHash := fmt.Sprintf("%x", sha256.Sum256([]byte(readFile(t, "first.wasm"))))
	assert.Equal(t, "application/vnd.wasm.config.v0+json", artifact.Config.MediaType)
	assert.Equal(t, []ociDescriptor{{MediaType: "application/wasm", Digest: "sha256:" + moduleHash}}, artifact.Layers)
	assert.Equal(t, reference+"@"+digest+"\n", pinned)

	fail(t, "which is not trusted", "", "plugin", "pull", reference, "--trusted-key", "stranger.pub")
	assert.NoFileExists(t, "pick.wasm")
	succeed(t, "", "plugin", "pull", strings.TrimPrefix(reference, "oci://"), "--trusted-key", "owner.pub")
	assert.Equal(t, readFile(t, "first.wasm"), readFile(t, "pick.wasm"))
	succeed(t, "", "plugin", "verify", "pick.wasm", "--trusted-key", "owner.pub")
	fail(t, "does not have it", "", "plugin", "pull", reference+"0")
	fail(t, "module_size limit", "", "plugin", "pull", reference, "--ceiling", "module_size=100")

	floating := "stages:\n  - wasm: " + reference + " # mine\n"
	writeFile(t, "m.yaml", floating)
	writeFile(t, "floating.yaml", floating)
	succeed(t, "", "manifest", "lock", "m.yaml")
	assert.Contains(t, readFile(t, "m.yaml"), strings.TrimSpace(pinned)+" # mine\n    sha256: ")

	// The tag moves, to a module with no signature.
	succeed(t, "", "plugin", "push", "second.wasm", reference)
	assert.Equal(t, "0\n", succeed(t, row, sampleWith()...).stdout)
	assert.Equal(t, "1\n", succeed(t, row, sampleWith("-f", "floating.yaml")...).stdout)
	fail(t, "it has no signature", row, sampleWith("-f", "floating.yaml", "--trusted-key", "owner.pub")...)
	fail(t, "pick.wasm holds another module", "", "plugin", "pull", reference)
	writeFile(t, "updated.yaml", readFile(t, "m.yaml"))
	succeed(t, "", "manifest", "lock", "updated.yaml", "--update")

	succeed(t, "", "plugin", "pull", reference, "-o", "pick.wasm")
	assert.NoFileExists(t, "pick.wasm.minisig")

	// A module that is in the cache is signed later.
	writeFile(t, "later.yaml", strings.Replace(readFile(t, "updated.yaml"), "@sha256", " # ", 1))
	succeed(t, "", "plugin", "sign", "second.wasm", "--key", "owner.key")
	succeed(t, "", "plugin", "push", "second.wasm", reference)
	succeed(t, row, sampleWith("-f", "later.yaml", "--trusted-key", "owner.pub")...)

	t.Setenv("DOCKER_CONFIG", t.TempDir())
	fail(t, "docker login "+address, "", "plugin", "push", "first.wasm", reference)

	stop()
	assert.Equal(t, "0\n", succeed(t, row, sampleWith("--trusted-key", "owner.pub")...).stdout)
	assert.Equal(t, "1\n", succeed(t, row, sampleWith("-f", "updated.yaml")...).stdout)
	writeFile(t, "bare.yaml", strings.Replace(readFile(t, "m.yaml"), strings.TrimSpace(pinned), reference, 1))
	assert.Equal(t, "0\n", succeed(t, row, sampleWith("-f", "bare.yaml")...).stdout, "a sha256 alone pins a plugin")
	fail(t, "only a plugin that is pinned", row, sampleWith("-f", "floating.yaml")...)

	cached := filepath.Join(os.Getenv("WASMSAMPLE_CACHE"), "oci", "sha256", moduleHash)
	require.FileExists(t, cached)
	writeFile(t, cached, readFile(t, "second.wasm"))
	fail(t, "cannot reach", row, sampleWith()...)
}

func TestAnOperatorCanRequireAKey(t *testing.T) {
	inFolderWithPluginsAndKeys(t)
	writeFile(t, "m.yaml", "stages: [{wasm: min_p, params: {p: 0}}, {wasm: first.wasm}]")
	owner := sampleWith("--trusted-key", "owner.pub")
	fail(t, "m.yaml:1: first.wasm: it has no signature", row, owner...)
	succeed(t, "", "plugin", "sign", "first.wasm", "--key", "stranger.key")
	fail(t, "which is not trusted", row, owner...)
	succeed(t, row, append(owner, "--trusted-key", strings.Split(readFile(t, "stranger.pub"), "\n")[1])...)

	succeed(t, "", "plugin", "sign", "first.wasm", "--key", "owner.key")
	for _, name := range []string{"owner.pub", "first.wasm.minisig"} {
		writeFile(t, name, "\ufeff"+strings.ReplaceAll(readFile(t, name), "\n", "\r\n\r\n"))
	}
	succeed(t, row, owner...)
	writeFile(t, "first.wasm", readFile(t, "second.wasm"))
	fail(t, "has changed since", row, owner...)
	fail(t, "sign it again", "", "plugin", "push", "first.wasm", "oci://registry.invalid/a:1")

	key := readFile(t, "owner.key")
	fail(t, "owner.key: file exists", "", "plugin", "keygen", "owner", "--no-password")
	assert.Equal(t, key, readFile(t, "owner.key"))
	fail(t, "owner.pub: it is not a minisign secret key", "", "plugin", "sign", "first.wasm", "--key", "owner.pub")
	fail(t, "--no-password", "", "plugin", "keygen", "third")
}

func TestMinisignAndThisProgramReadEachOthersFiles(t *testing.T) {
	testenv.Tool(t, "minisign")
	inFolderWithPluginsAndKeys(t)
	t.Setenv(passwordVariable, "secret")
	runShell(t, ".", `
		wasmsample plugin keygen ours
		minisign -G -W -p theirs.pub -s theirs.key
		wasmsample plugin sign first.wasm --key theirs.key
		minisign -V -m first.wasm -p theirs.pub
		echo secret | minisign -S -m second.wasm -s ours.key
		wasmsample plugin verify second.wasm --trusted-key ours.pub`)
	t.Setenv(passwordVariable, "guess")
	fail(t, "the password is wrong", "", "plugin", "sign", "first.wasm", "--key", "ours.key")
}
