package store

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// KeyVariable is the environment variable that gives the secret key.
const KeyVariable = "WASMSAMPLE_SECRET_KEY"

const (
	shortestKey  = 32
	sealedPrefix = "sealed:"
	lostKeyHelp  = "if it is lost for good, `wasmsample reset-secret-key` lets the server start without the secrets"
)

// A secretKey encrypts with AES-256-GCM.
type secretKey struct {
	aead cipher.AEAD
	// source is its file or its variable, for messages.
	source string
}

func newSecretKey(text, source string) (*secretKey, error) {
	text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	if len(text) < shortestKey {
		return nil, fmt.Errorf("%s: a secret key has at least %d random characters, such as `openssl rand -hex 32` prints", source, shortestKey)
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
	return &secretKey{aead, source}, err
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

// KeyFile is where a SQLite database's key is, unless the environment gives it.
func KeyFile(database string) string { return database + ".key" }

// readKey returns nil if there is none.
func (s *Store) readKey(given string) (*secretKey, error) {
	if given != "" {
		return newSecretKey(given, "$"+KeyVariable)
	}
	if s.path == "" {
		return nil, nil //nolint:nilnil // the caller decides whether that is an error
	}
	text, err := os.ReadFile(KeyFile(s.path))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil //nolint:nilnil // likewise
	} else if err != nil {
		return nil, err
	}
	return newSecretKey(string(text), KeyFile(s.path))
}

// makeKeyFile has the key on disk before anything is encrypted with it.
func (s *Store) makeKeyFile() (*secretKey, error) {
	text, path := rand.Text()+rand.Text(), KeyFile(s.path)
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*")
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name())
	_, err = fmt.Fprintln(file, text)
	if err := errors.Join(err, publish(file, path)); err != nil {
		return nil, err
	}
	return newSecretKey(text, path)
}

// readProof returns "" if no key is in use. It changes nothing, and reads a database of any version.
func (s *Store) readProof(ctx context.Context) (string, error) {
	if exists, err := s.hasTable(ctx, "secret_key"); !exists {
		return "", err
	}
	proofs, err := all(ctx, s.db, itself[string], `SELECT proof FROM secret_key`)
	return append(proofs, "")[0], err
}

// findKey runs before the database is changed.
func (s *Store) findKey(ctx context.Context, given string) error {
	proof, err := s.readProof(ctx)
	if err != nil {
		return err
	}
	s.key, err = s.readKey(given)
	switch {
	case err != nil:
		return err
	case proof != "":
		return s.checkKey(proof)
	case s.key != nil:
		return nil
	case s.path == "":
		return fmt.Errorf("PostgreSQL needs a key to encrypt secret parameters with; make one with `openssl rand -hex 32`, "+
			"keep a copy, and give it to every replica as $%s", KeyVariable)
	}
	s.key, err = s.makeKeyFile()
	return err
}

// KeySource returns the file or the variable that the secret key came from.
func (s *Store) KeySource() string { return s.key.source }

func (s *Store) checkKey(proof string) error {
	fix := "set $" + KeyVariable + " to the key that it was first served with"
	if s.path != "" {
		fix = fmt.Sprintf("put the key that it was first served with in %s, or in $%s, which outranks that file", KeyFile(s.path), KeyVariable)
	}
	if s.key == nil {
		return fmt.Errorf("its secret key is missing; %s; %s", fix, lostKeyHelp)
	}
	if _, err := s.key.unseal(proof); err != nil {
		return fmt.Errorf("%s is not its secret key; %s; %s", s.key.source, fix, lostKeyHelp)
	}
	return nil
}
