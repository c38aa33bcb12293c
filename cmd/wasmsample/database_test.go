package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

const markedManifest = `stages: [{wasm: watermark, params: {key: open sesame}}, {native: dist}]`

// inNewHome gives the test an empty home folder, and returns the path of the default database there.
func inNewHome(t *testing.T) string {
	t.Helper()
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", "")
	config, err := os.UserConfigDir()
	require.NoError(t, err)
	return filepath.Join(config, "wasmsample", "server.db")
}

func TestABackupAndItsKeyRestoreAServer(t *testing.T) {
	database := inNewHome(t)
	backup := filepath.Join(t.TempDir(), "backup.db")
	s := serve(t, database, "")
	s.ok(t, "POST /v1/chains/marked/revisions", markedManifest)
	const request = `{"prompt": "a", "sampler": "marked", "seed": 1, "cache_prompt": false}`
	want := s.ok(t, "POST /v1/completions", request).Get("choices.0.text").Str

	var writing sync.WaitGroup
	writing.Go(func() {
		for i := range 50 {
			s.call(fmt.Sprintf("POST /v1/chains/c%d/revisions", i), markedManifest)
		}
	})
	assert.Contains(t, succeed(t, "", "backup", backup).stderr, "the secret key in "+database+".key")
	writing.Wait()
	assert.NotContains(t, readFile(t, backup), "sesame")
	for _, path := range []string{backup, database + ".key"} {
		info, err := os.Stat(path)
		require.NoError(t, err)
		assert.Equal(t, os.FileMode(0o600), info.Mode())
	}
	fail(t, "give --replace", "", "backup", backup)
	fail(t, "one of the database's own files", "", "backup", "--replace", database+".key")
	fail(t, "pg_dump", "", "backup", backup+"2", "--database", "postgres://db.invalid/x")
	key := readFile(t, database+".key")

	database = inNewHome(t)
	require.NoError(t, os.MkdirAll(filepath.Dir(database), 0o700))
	writeFile(t, database, readFile(t, backup))
	fail(t, "its secret key is missing", "", "serve", "--no-model")
	assert.Contains(t, succeed(t, "", "backup", "--replace", backup).stderr, "warning: restoring the copy also needs")
	writeFile(t, database+".key", key)
	assert.Equal(t, want, serve(t, database, "").ok(t, "POST /v1/completions", request).Get("choices.0.text").Str)
}

func TestTheFirstKeySaysHowToReachWhatWasStored(t *testing.T) {
	database := inNewHome(t)
	s := serve(t, database, "")
	s.ok(t, "POST /v1/chains/marked/revisions", markedManifest)
	created := succeed(t, "", "tenant", "create", "acme")
	assert.Contains(t, created.stderr, "(plugins: 0, chains: 1); `wasmsample tenant adopt NAME`")
	adopted := succeed(t, "", "tenant", "adopt", "acme").stdout
	assert.Equal(t, `["marked"]`, gjson.Get(adopted, "chains|@ugly").Raw)
	assert.NotContains(t, succeed(t, "", "tenant", "key", "acme").stderr, "adopt")
	s.kill()
	key := strings.TrimSpace(created.stdout)
	serve(t, database, key).ok(t, "POST /v1/completions", `{"prompt": "a", "sampler": "marked"}`)
}

func TestTheAuditTrailIsKeptAsLongAsTheOperatorSays(t *testing.T) {
	database := inNewHome(t)
	key := newTenant(t, database)
	events := func() int { return len(gjson.Parse(succeed(t, "", "tenant", "audit").stdout).Array()) }
	serve(t, database, key, "--audit-retention", "90d").kill()
	assert.Equal(t, 1, events())
	serve(t, database, key, "--audit-retention", "1ms")
	assert.Eventually(t, func() bool { return events() == 0 }, time.Minute, 10*time.Millisecond)
}

func TestASecondNameIsRefusedAndNotShown(t *testing.T) {
	for _, args := range [][]string{
		{"serve", "--model", "a.gguf", "-m", "b.gguf"},
		{"run", "--prompt", "a", "--prompt", "b"},
		{"tenant", "list", "--database", "a.db", "--database", "postgres://u:sesame@db.invalid/x"},
	} {
		o := invoke(t.Context(), "", args...)
		assert.Equal(t, exitUsage, o.code, args)
		assert.Contains(t, o.stderr, "it takes one value, and was given two")
		assert.NotContains(t, o.stderr, "sesame")
	}
	o := invoke(t.Context(), "", "plugin", "check", "watermark", "--params", "{key: sesame")
	assert.Contains(t, o.stderr, "--params: ")
	assert.NotContains(t, o.stderr, "sesame")
}
