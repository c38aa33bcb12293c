package store

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pressly/goose/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const secretManifest = `{"key":"sesame"}`

// writeVersion1 writes a database as the first release did. It leaves a connection open, so that SQLite keeps
// its write-ahead log.
func writeVersion1(t *testing.T, database string) *Store {
	t.Helper()
	dialect := goose.DialectPostgres
	if !isPostgres(database) {
		dialect = goose.DialectSQLite3
		require.NoError(t, os.MkdirAll(filepath.Dir(database), 0o700))
	}
	s, err := connect(database)
	require.NoError(t, err)
	t.Cleanup(func() { s.Close() })
	files, err := fs.Sub(migrations, "migrations")
	require.NoError(t, err)
	provider, err := goose.NewProvider(dialect, s.writer, files)
	require.NoError(t, err)
	_, err = provider.UpTo(t.Context(), 1)
	require.NoError(t, err)
	for _, statement := range []string{
		`INSERT INTO chains VALUES ('local', 'c', '[]')`,
		`INSERT INTO revisions VALUES ('local', 'c', 1, '` + secretManifest + `', '{}', 1, 1)`,
		`INSERT INTO revisions VALUES ('local', 'c', 2, '{}', '{}', 1, 1)`,
		`INSERT INTO revisions VALUES ('local', 'c', 3, '` + strings.Repeat(secretManifest, 5000) + `', '{}', 1, 1)`,
		`DELETE FROM revisions WHERE number = 3`,
		`INSERT INTO daily_tokens VALUES ('local', '` + Day(time.Now()) + `', 7)`,
	} {
		_, err := s.writer.Exec(statement)
		require.NoError(t, err)
	}
	return s
}

// readAllFiles concatenates all the files in a SQLite database's folder.
func readAllFiles(t *testing.T, database string) (content string) {
	t.Helper()
	entries, err := os.ReadDir(filepath.Dir(database))
	require.NoError(t, err)
	for _, entry := range entries {
		// The shared-memory file holds no content, and closing it would drop this process's locks.
		if strings.HasSuffix(entry.Name(), "-shm") {
			continue
		}
		text, err := os.ReadFile(filepath.Join(filepath.Dir(database), entry.Name()))
		require.NoError(t, err)
		content += string(text)
	}
	return content
}

func TestTheFirstReleasesSecretsAreEncrypted(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, database string) {
		t.Helper()
		earlier := writeVersion1(t, database)
		const missed = `{"version":1,"stages":[{"sha256":"d1","params":{"open":1,"late":"sesame"}}]}`
		_, err := earlier.writer.Exec(`INSERT INTO plugins VALUES ('local', 'p', 'd1', 1, $1, 0, 1, 1, $2)`,
			`{"params": {"allOf": [{"properties": {"late": {"writeOnly": true}}}]}}`, []byte{0})
		require.NoError(t, err)
		_, err = earlier.writer.Exec(`INSERT INTO revisions VALUES ('local', 'c', 4, $1, $1, 1, 1)`, missed)
		require.NoError(t, err)

		s := openForTest(t, database)
		assert.True(t, s.WasUpgraded)
		revision, err := s.Revision(t.Context(), LocalID, "c", 4)
		require.NoError(t, err)
		const shown = `{"version":1,"stages":[{"sha256":"d1","params":{"open":1}}],"hidden":["stages.0.params.late"]}`
		assert.JSONEq(t, shown, string(revision.Shown))
		for number, want := range map[int64]string{1: secretManifest, 2: "{}", 4: missed} {
			text, err := s.Manifest(t.Context(), LocalID, "c", number)
			require.NoError(t, err)
			assert.Equal(t, want, text)
		}
		tokens, err := s.TokensToday(t.Context(), LocalID)
		require.NoError(t, err)
		assert.EqualValues(t, 7, tokens)

		draft := Draft{Chain: "new", Manifest: []byte(secretManifest), Shown: []byte("{}")}
		_, err = s.AddRevision(t.Context(), Change{Actor: "test", Tenant: Tenant{ID: LocalID}}, draft)
		require.NoError(t, err)
		stored, err := queryAll(t.Context(), s.reader, oneColumn[string], `SELECT manifest FROM revisions`)
		require.NoError(t, err)
		assert.NotContains(t, strings.Join(stored, ""), "sesame")
		if !isPostgres(database) {
			hasSecret := strings.Contains(readAllFiles(t, database), "sesame") // NotContains would print the files
			assert.False(t, hasSecret)
		}
	})
}

func TestAMissingOrWrongKeyChangesNothing(t *testing.T) {
	database := filepath.Join(t.TempDir(), "server.db")
	require.NoError(t, writeVersion1(t, database).Close())
	require.Contains(t, readAllFiles(t, database), "sesame")
	open := func(options Options) error {
		s, err := Open(t.Context(), database, options)
		if err != nil {
			return err
		}
		return s.Close()
	}
	require.NoError(t, open(Options{NoSecrets: true}))
	require.NoFileExists(t, KeyFile(database))
	require.NoError(t, open(Options{}))
	key, err := os.ReadFile(KeyFile(database))
	require.NoError(t, err)
	require.NoError(t, os.Remove(KeyFile(database)))

	before := readAllFiles(t, database)
	require.NotContains(t, before, "sesame")
	require.ErrorContains(t, open(Options{}),
		"its secret key is missing; put the key that it was first served with in "+KeyFile(database))
	require.ErrorContains(t, open(withKey), "$WASMSAMPLE_SECRET_KEY is not its secret key")
	require.ErrorContains(t, open(Options{SecretKey: "short"}), "at least 32")
	assert.True(t, before == readAllFiles(t, database)) //nolint:testifylint // Equal would print the files

	require.NoError(t, open(Options{NoSecrets: true}))
	require.NoError(t, open(Options{SecretKey: "\ufeff" + strings.TrimSpace(string(key)) + "\r\n"}))
}

func TestALostKeyLosesOnlyTheSecrets(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, database string) {
		t.Helper()
		writeVersion1(t, database)
		sealed, err := openForTest(t, database).ResetSecretKey(t.Context(), "test")
		require.NoError(t, err)
		assert.Equal(t, []string{"(local): c@1"}, sealed)

		s, err := Open(t.Context(), database, Options{SecretKey: strings.Repeat("another ", 5)})
		require.NoError(t, err)
		defer s.Close()
		_, err = s.Manifest(t.Context(), LocalID, "c", 1)
		require.ErrorContains(t, err, "store them in a new revision")
		_, err = s.Manifest(t.Context(), LocalID, "c", 2)
		require.NoError(t, err)

		_, err = s.ResetSecretKey(t.Context(), "test")
		require.NoError(t, err)
		text, err := openForTest(t, database).Manifest(t.Context(), LocalID, "c", 1)
		require.NoError(t, err)
		assert.Equal(t, secretManifest, text) //nolint:testifylint // it must be the same bytes
	})
}

func TestABackupLeavesAnEarlierDatabaseAsItIs(t *testing.T) {
	database := filepath.Join(t.TempDir(), "server.db")
	duplicate := filepath.Join(t.TempDir(), "copy.db")
	s := writeVersion1(t, database)
	backup, err := BackUp(t.Context(), database, duplicate, "")
	require.NoError(t, err)
	assert.Equal(t, Backup{HasClearSecrets: true}, backup)
	isUpgraded, err := s.hasTable(t.Context(), "secret_key")
	require.NoError(t, err)
	assert.False(t, isUpgraded)
	_, err = openForTest(t, duplicate).Manifest(t.Context(), LocalID, "c", 1)
	require.NoError(t, err)
}
