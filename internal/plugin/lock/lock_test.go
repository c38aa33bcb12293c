package lock_test

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/wasmsample/wasmsample/internal/plugin/lock"
	"github.com/wasmsample/wasmsample/internal/source"
)

func fetch(reference string) (code []byte, artifact string, err error) {
	if source.IsOCI(reference) {
		artifact = "sha256:new"
	}
	return []byte("code"), artifact, nil
}

var pin = fmt.Sprintf("%x", sha256.Sum256([]byte("code")))

// In each of these manifests, « and » enclose what locking adds.
var manifests = []string{
	"# mine\nstages:\n  - wasm: a.wasm # note«\n    sha256: PIN»\n    params: {a: 1}\n  - wasm: xtc\n",
	"\ufeffstages:\r\n- params: {é: 1}\r\n  wasm: 'a b.wasm'«\r\n  sha256: PIN»",
	"stages: [{params: {é: 1}, wasm: oci://r.test/a:1«@sha256:new, sha256: PIN»}, {native: dist}]",
	"stages:\n- wasm: \"oci://localhost:5000/a«:latest@sha256:new»\"«\n  sha256: PIN»\n",
	"{\n  \"stages\": [\n    {\n      \"wasm\": \"a.wasm\"«,\n      \"sha256\": \"PIN\"»\n    }\n  ]\n}\n",
	"{\"$schema\": \"\u2028\",\n\"stages\": [{\"wasm\": \"a.wasm\"«, \"sha256\": \"PIN\"»}]}",
	"stages:\n- &a {wasm: a.wasm«, sha256: PIN»}\n- *a\n- {<<: *a, on_fault: skip}\n",
	"stages:\n- sha256:« PIN»\n  wasm: oci://r.test/a@sha256:old\n",
}

func versions(marked string) (before, after string) {
	for i, part := range strings.Split(strings.ReplaceAll(marked, "»", "«"), "«") {
		after += strings.ReplaceAll(part, "PIN", pin)
		if i%2 == 0 {
			before += part
		}
	}
	return before, after
}

func TestOnlyTheDigestsAreAdded(t *testing.T) {
	for _, marked := range manifests {
		before, after := versions(marked)
		for _, text := range []string{before, after} {
			got, _, err := lock.Manifest("m", []byte(text), false, fetch)
			require.NoError(t, err, text)
			assert.Equal(t, after, string(got))
		}
	}

	before, after := versions(manifests[0])
	asUTF16 := func(text string) []byte {
		encoded, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes([]byte(text))
		require.NoError(t, err)
		return encoded
	}
	got, _, err := lock.Manifest("m", asUTF16(before), false, fetch)
	require.NoError(t, err)
	assert.Equal(t, asUTF16(after), got)
}

func TestAPinChangesOnlyOnUpdate(t *testing.T) {
	stale := []byte("stages:\n- {wasm: oci://r.test/a:1@sha256:old, sha256: " + strings.Repeat("a", 64) + "}")
	_, _, err := lock.Manifest("m", stale, false, fetch)
	require.ErrorContains(t, err, "m:2: ")
	require.ErrorContains(t, err, "--update")
	got, _, err := lock.Manifest("m", stale, true, fetch)
	require.NoError(t, err)
	assert.Equal(t, "stages:\n- {wasm: oci://r.test/a:1@sha256:new, sha256: "+pin+"}", string(got))
}

func FuzzManifest(f *testing.F) {
	for _, marked := range manifests {
		before, _ := versions(marked)
		f.Add([]byte(before), false)
	}
	f.Add([]byte("stages:\n- wasm: >-\n    a.wasm\n"), true)
	f.Fuzz(func(t *testing.T, text []byte, update bool) {
		locked, pins, err := lock.Manifest("m", text, update, fetch)
		if err != nil {
			return
		}
		again, samePins, err := lock.Manifest("m", locked, false, fetch)
		require.NoError(t, err)
		require.Equal(t, pins, samePins)
		require.Equal(t, locked, again)
	})
}
