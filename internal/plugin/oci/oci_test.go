package oci_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/opencontainers/go-digest"
	spec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host/wasm"
	"github.com/wasmsample/wasmsample/internal/plugin/oci"
)

const sizeLimit = 1000

var (
	module       = []byte("\x00asm, the first build")
	moduleSHA256 = fmt.Sprintf("%x", sha256.Sum256(module))
	signature    = []byte("a signature\n")
)

// push returns the pinned reference.
func push(t *testing.T, reference string, code, signature []byte) string {
	t.Helper()
	pinned, err := oci.Push(t.Context(), reference, code, signature, wasm.Description{Name: "pick", Version: "1.0"})
	require.NoError(t, err)
	return pinned
}

func get(t *testing.T, client *oci.Client, reference, sha256 string) oci.Artifact {
	t.Helper()
	artifact, err := client.Get(t.Context(), reference, sha256, sizeLimit)
	require.NoError(t, err)
	return artifact
}

// getError returns the error of a client that has no cache.
func getError(t *testing.T, reference string) error {
	t.Helper()
	_, err := new(oci.Client).Get(t.Context(), reference, "", sizeLimit)
	return err
}

func TestWhatIsPushedIsPulled(t *testing.T) {
	r := newRegistry(t)
	for _, signature := range [][]byte{nil, signature} {
		pinned := push(t, r.reference("pick"), module, signature)
		tagged, manifest, _ := strings.Cut(pinned, "@")
		assert.Equal(t, r.reference("pick:latest"), tagged)

		want := oci.Artifact{Code: module, Signature: signature, Digest: manifest}
		withoutScheme := strings.TrimPrefix(tagged, "oci://")
		spellings := []string{pinned, tagged, r.reference("pick"), withoutScheme, "OCI://" + withoutScheme}
		for _, reference := range spellings {
			assert.Equal(t, want, get(t, new(oci.Client), reference, ""), reference)
		}
		code, pulledSignature, err := new(oci.Client).Pull(t.Context(), pinned, "", sizeLimit)
		require.NoError(t, err)
		assert.Equal(t, module, code)
		assert.Equal(t, signature, pulledSignature)
	}
}

func TestAnArtifactHasTheStandardLayoutAndNoDate(t *testing.T) {
	r := newRegistry(t)
	pinned := push(t, r.reference("pick:1"), module, signature)
	assert.Equal(t, pinned, push(t, r.reference("pick:1"), module, signature))

	manifest := r.manifest(t, "1")
	assert.Equal(t, "application/vnd.wasm.config.v0+json", manifest.Config.MediaType)
	assert.JSONEq(t, `{"architecture": "wasm", "os": "wasip1", "layerDigests": ["sha256:`+moduleSHA256+`"]}`,
		string(r.content[manifest.Config.Digest.String()]))
	described := map[string]string{spec.AnnotationTitle: "pick", spec.AnnotationVersion: "1.0"}
	assert.Equal(t, described, manifest.Annotations)
	assert.Equal(t, []spec.Descriptor{{
		MediaType: "application/wasm",
		Digest:    digest.FromBytes(module),
		Size:      int64(len(module)),
		Annotations: map[string]string{
			spec.AnnotationTitle:                "pick.wasm",
			"org.wasmsample.signature.minisign": string(signature),
		},
	}}, manifest.Layers)
}

func TestFileNameHasOneSuffix(t *testing.T) {
	assert.Equal(t, "pick.wasm", oci.FileName("oci://registry.test/team/pick:1"))
	assert.Equal(t, "pick.wasm", oci.FileName("registry.test/pick.wasm"))
}

func TestOnlyAPinnedModuleLoadsOffline(t *testing.T) {
	r, cache := newRegistry(t), t.TempDir()
	tagged := r.reference("pick:1")
	pinned := push(t, tagged, module, signature)
	want := get(t, &oci.Client{CacheDir: cache}, tagged, "")
	r.goOffline()
	r.takeRequests()

	client := &oci.Client{CacheDir: cache}
	assert.Equal(t, want, get(t, client, pinned, ""))
	assert.Equal(t, want, get(t, client, tagged, moduleSHA256))
	assert.Empty(t, r.takeRequests())

	_, err := client.Get(t.Context(), tagged, "", sizeLimit)
	require.ErrorContains(t, err, "cannot reach "+r.host)
	require.ErrorContains(t, err, "only a plugin that is pinned")

	_, err = client.Get(t.Context(), r.reference("other:1"), moduleSHA256, sizeLimit)
	require.ErrorContains(t, err, "cannot reach", "a sha256 finds only what came from the same repository")
	assert.NotContains(t, err.Error(), "pinned")
}

func TestATagKeepsItsMeaningForOneClient(t *testing.T) {
	r := newRegistry(t)
	tagged, client := r.reference("pick:1"), &oci.Client{CacheDir: t.TempDir()}
	push(t, tagged, module, nil)
	get(t, client, tagged, "")
	push(t, tagged, []byte("the second build"), nil)

	assert.Equal(t, module, get(t, client, tagged, "").Code)
	assert.Equal(t, "the second build", string(get(t, &oci.Client{CacheDir: client.CacheDir}, tagged, "").Code))
}

func TestASignatureThatWasPushedLaterIsFound(t *testing.T) {
	r, cache := newRegistry(t), t.TempDir()
	tagged := r.reference("pick:1")
	unsigned := push(t, tagged, module, nil)
	get(t, &oci.Client{CacheDir: cache}, tagged, "")
	push(t, tagged, module, signature)
	r.takeRequests()

	client := &oci.Client{CacheDir: cache, Verify: func(_, signature []byte) error {
		if signature == nil {
			return errors.New("it is not signed")
		}
		return nil
	}}
	assert.Nil(t, get(t, client, unsigned, "").Signature, "a digest names one artifact for ever")
	assert.Empty(t, r.takeRequests())
	for range 2 {
		assert.Equal(t, signature, get(t, client, tagged, moduleSHA256).Signature)
	}
	assert.Equal(t, []string{"GET /v2/team/pick/manifests/1"}, r.takeRequests(), "the module itself is cached")
}

func TestADamagedCacheIsRepaired(t *testing.T) {
	r, cache := newRegistry(t), t.TempDir()
	tagged := r.reference("pick:1")
	push(t, tagged, module, signature)
	want := get(t, &oci.Client{CacheDir: cache}, tagged, "")

	files, err := fs.Glob(os.DirFS(cache), "*/*")
	require.NoError(t, err)
	require.Len(t, files, 3, "the module, its manifest and the link between them")
	for _, name := range files {
		path := filepath.Join(cache, name)
		intact, err := os.ReadFile(path)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(path, bytes.ReplaceAll(intact, []byte("a"), []byte("b")), 0o600))

		assert.Equal(t, want, get(t, &oci.Client{CacheDir: cache}, tagged, moduleSHA256))
		repaired, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, intact, repaired)
	}
}

func TestACacheThatCannotBeWrittenIsAnError(t *testing.T) {
	r := newRegistry(t)
	pinned := push(t, r.reference("pick:1"), module, nil)
	notAFolder := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(notAFolder, nil, 0o600))
	_, err := (&oci.Client{CacheDir: notAFolder}).Get(t.Context(), pinned, "", sizeLimit)
	require.ErrorContains(t, err, "cannot write to the cache")
	require.ErrorContains(t, err, notAFolder)
}

func TestConcurrentPullsShareAClient(t *testing.T) {
	r, client := newRegistry(t), &oci.Client{CacheDir: t.TempDir()}
	push(t, r.reference("pick:1"), module, nil)
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			code, _, err := client.Pull(t.Context(), r.reference("pick:1"), "", sizeLimit)
			assert.Equal(t, module, code, "error: %v", err)
		})
	}
	group.Wait()
}

func TestTheSizeLimitHoldsForTheRegistryAndTheCache(t *testing.T) {
	r, client := newRegistry(t), &oci.Client{CacheDir: t.TempDir()}
	pinned, size := push(t, r.reference("pick:1"), module, nil), int64(len(module))
	want := fmt.Sprintf("the module of %d bytes is over the module_size limit of %d", size, size-1)
	for range 2 { // the second time, it is cached
		r.takeRequests()
		_, err := client.Get(t.Context(), pinned, "", size-1)
		require.EqualError(t, err, want)
		assert.NotContains(t, r.takeRequests(), "GET /v2/team/pick/blobs/sha256:"+moduleSHA256)

		_, err = client.Get(t.Context(), pinned, "", size)
		require.NoError(t, err)
	}
}

func TestOtherKindsOfArtifactAreRefused(t *testing.T) {
	r := newRegistry(t)
	push(t, r.reference("pick:1"), module, nil)
	for _, test := range []struct {
		edit func(m *spec.Manifest)
		want string
	}{
		{func(m *spec.Manifest) { m.Config.MediaType = "image" }, `not a Wasm artifact: its config is of type "image"`},
		{func(m *spec.Manifest) { m.Layers = nil }, "exactly one layer"},
		{func(m *spec.Manifest) { m.Layers = append(m.Layers, m.Layers[0]) }, "exactly one layer"},
		{func(m *spec.Manifest) { m.Layers[0].MediaType = "tar" }, "exactly one layer, of type application/wasm"},
		{func(m *spec.Manifest) { m.Layers[0].Digest = "sha256:../pick" }, "invalid checksum digest"},
		{func(m *spec.Manifest) { m.ArtifactType = strings.Repeat("x", 1<<20) }, "is over the limit of 1048576"},
	} {
		manifest := r.manifest(t, "1")
		test.edit(&manifest)
		text, err := json.Marshal(manifest)
		require.NoError(t, err)
		edited := digest.FromBytes(text).String()
		r.content[edited] = text
		require.ErrorContains(t, getError(t, r.reference("pick@"+edited)), test.want)
	}
	r.content["edited"] = []byte("not JSON")
	require.ErrorContains(t, getError(t, r.reference("pick:edited")), "its manifest is not valid")
}

func TestContentThatDoesNotMatchItsDigestIsRefused(t *testing.T) {
	r := newRegistry(t)
	pinned := push(t, r.reference("pick:1"), module, signature)
	_, manifest, _ := strings.Cut(pinned, "@")
	for _, name := range []string{manifest, "sha256:" + moduleSHA256} {
		intact := r.content[name]
		r.content[name] = bytes.Replace(intact, []byte("s"), []byte("S"), 1)
		client := &oci.Client{CacheDir: t.TempDir()}
		_, err := client.Get(t.Context(), pinned, "", sizeLimit)
		require.ErrorContains(t, err, "mismatched digest")
		cached, err := os.ReadDir(client.CacheDir)
		require.NoError(t, err)
		assert.Empty(t, cached)
		r.content[name] = intact
	}
}

func TestDockersLoginIsUsed(t *testing.T) {
	r := newRegistry(t)
	r.password = "right"
	tagged := r.reference("pick:1")
	denied := fmt.Sprintf("%s refuses access to team/pick; check the name, and `docker login %[1]s`", r.host)
	require.EqualError(t, getError(t, tagged), denied)

	r.logIn(t, "wrong")
	_, err := oci.Push(t.Context(), tagged, module, nil, wasm.Description{})
	require.EqualError(t, err, denied)

	r.logIn(t, "right")
	assert.Equal(t, module, get(t, new(oci.Client), push(t, tagged, module, nil), "").Code)

	require.NoError(t, os.WriteFile(r.dockerFile, []byte("{"), 0o600))
	require.ErrorContains(t, getError(t, tagged), "cannot read Docker's credentials")
}

func TestBadReferencesAreRefusedWithNoRequest(t *testing.T) {
	r := newRegistry(t)
	for _, reference := range []string{"oci://" + r.host, r.reference("Upper"), r.reference("pick@sha256:short")} {
		require.ErrorContains(t, getError(t, reference), "it must be like oci://ghcr.io/owner/name:tag")
		_, err := oci.Push(t.Context(), reference, module, nil, wasm.Description{})
		require.ErrorContains(t, err, "it must be like")
	}
	_, err := oci.Push(t.Context(), r.reference("pick@sha256:"+moduleSHA256), module, nil, wasm.Description{})
	require.EqualError(t, err, "a push needs a tag, not a digest")
	assert.Empty(t, r.takeRequests())
}

func TestARegistrysRefusalIsOnePrintableLine(t *testing.T) {
	r := newRegistry(t)
	require.EqualError(t, getError(t, r.reference("absent:1")), r.host+" does not have it")

	r.override = func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }
	require.ErrorContains(t, getError(t, r.reference("pick:1")), "refuses access")

	r.override = func(w http.ResponseWriter, _ *http.Request) {
		const body = `{"errors": [{"code": "UNSUPPORTED", "message": "in \u001b[31mred\nand a second line"}]}`
		http.Error(w, body, http.StatusBadRequest)
	}
	err := getError(t, r.reference("pick:1"))
	require.ErrorContains(t, err, "red")
	assert.NotContains(t, err.Error(), "\x1b")
	assert.NotContains(t, err.Error(), "second line")
}
