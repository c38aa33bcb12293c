package store

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
)

// KeyVariable is the environment variable that gives the secret key.
const KeyVariable = "WASMSAMPLE_SECRET_KEY"

const (
	minKeyLength = 32
	sealedPrefix = "sealed:"
	lostKeyHelp  = "if it is lost for good, `wasmsample reset-secret-key` lets the server start without the secrets"
)

// A secretKey encrypts with AES-256-GCM.
type secretKey struct {
	aead cipher.AEAD
	// source names the file or the variable that the key came from, for messages.
	source string
}

func newSecretKey(text, source string) (*secretKey, error) {
	text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")) // an editor may add a byte order mark
	if len(text) < minKeyLength {
		return nil, fmt.Errorf(
			"%s: a secret key has at least %d random characters, such as `openssl rand -hex 32` prints",
			source, minKeyLength)
	}
	derived, err := hkdf.Key(sha256.New, []byte(text), nil, "wasmsample secret parameters", 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(derived)
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		return nil, err
	}
	return &secretKey{aead: aead, source: source}, nil
}

func (k *secretKey) seal(text string) string {
	return sealedPrefix + base64.StdEncoding.EncodeToString(k.aead.Seal(nil, nil, []byte(text), nil))
}

func (k *secretKey) unseal(sealed string) (string, error) {
	encrypted, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(sealed, sealedPrefix))
	if err != nil {
		return "", err
	}
	text, err := k.aead.Open(nil, nil, encrypted, nil)
	return string(text), err
}

func (k *secretKey) decrypts(sealed string) bool {
	_, err := k.unseal(sealed)
	return err == nil
}

// KeyFile returns the path of the file that holds a SQLite database's key, unless the environment gives the key.
func KeyFile(database string) string { return database + ".key" }

// KeySource returns the file or the variable that the secret key came from.
func (s *Store) KeySource() string { return s.key.source }

// readKey returns the given key, or else the one in the key file. It returns nil if there is neither.
func (s *Store) readKey(given string) (*secretKey, error) {
	if given != "" {
		return newSecretKey(given, "$"+KeyVariable)
	}
	if !s.isSQLite() {
		return nil, nil //nolint:nilnil // the caller decides whether that is an error
	}
	text, err := os.ReadFile(KeyFile(s.path))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil //nolint:nilnil // the caller decides whether that is an error
	}
	if err != nil {
		return nil, err
	}
	return newSecretKey(string(text), KeyFile(s.path))
}

// createKeyFile generates a key. The key is on disk before anything is encrypted with it.
func (s *Store) createKeyFile() (*secretKey, error) {
	path := KeyFile(s.path)
	file, err := createTempBeside(path)
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name())
	text := rand.Text() + rand.Text()
	if _, err := fmt.Fprintln(file, text); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	if err := commitFile(file, path); err != nil {
		return nil, err
	}
	return newSecretKey(text, path)
}

// readProof returns a stored text that only the database's key decrypts, or "" if no key is in use. It changes
// nothing, and works with any version of the schema.
func (s *Store) readProof(ctx context.Context) (string, error) {
	exists, err := s.hasTable(ctx, "secret_key")
	if err != nil || !exists {
		return "", err
	}
	proof, err := queryOne(ctx, s.reader, oneColumn[string], `SELECT proof FROM secret_key`)
	if errors.Is(err, sql.ErrNoRows) {
		return "", nil
	}
	return proof, err
}

// loadKey sets the store's key, and creates one for a SQLite database that has none. It runs before any
// migration, so that a missing or wrong key leaves the database unchanged.
func (s *Store) loadKey(ctx context.Context, given string) error {
	proof, err := s.readProof(ctx)
	if err != nil {
		return err
	}
	s.key, err = s.readKey(given)
	if err != nil {
		return err
	}
	if proof != "" {
		return s.checkKey(proof)
	}
	if s.key != nil {
		return nil
	}
	if !s.isSQLite() {
		return fmt.Errorf("PostgreSQL needs a key to encrypt secret parameters with; make one with "+
			"`openssl rand -hex 32`, keep a copy, and give it to every replica as $%s", KeyVariable)
	}
	s.key, err = s.createKeyFile()
	return err
}

// checkKey fails unless the store's key decrypts the proof.
func (s *Store) checkKey(proof string) error {
	fix := "set $" + KeyVariable + " to the key that it was first served with"
	if s.isSQLite() {
		fix = fmt.Sprintf("put the key that it was first served with in %s, or in $%s, which overrides that file",
			KeyFile(s.path), KeyVariable)
	}
	if s.key == nil {
		return fmt.Errorf("its secret key is missing; %s; %s", fix, lostKeyHelp)
	}
	if !s.key.decrypts(proof) {
		return fmt.Errorf("%s is not its secret key; %s; %s", s.key.source, fix, lostKeyHelp)
	}
	return nil
}
