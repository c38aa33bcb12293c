// Package signing signs and verifies modules in minisign's format (Ed25519 over BLAKE2b-512), so
// that its keys, signatures and program all work with ours.
package signing

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"aead.dev/minisign"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrUnsigned is for a module with no signature, where one is required.
var ErrUnsigned = errors.New("it has no signature, and one by a trusted key is required")

// NewKey returns the two files of a new key. The secret one is encrypted unless password is empty.
func NewKey(password string) (secret, public []byte, err error) {
	publicKey, secretKey, err := minisign.GenerateKey(rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	if password == "" {
		secret, err = secretKey.MarshalText()
	} else {
		secret, err = minisign.EncryptKey(password, secretKey)
	}
	if err == nil {
		public, err = publicKey.MarshalText()
	}
	return append(secret, '\n'), append(public, '\n'), err
}

// Sign returns a module's signature. It asks for a password only if the secret key has one.
func Sign(code, secret []byte, password func() (string, error)) ([]byte, error) {
	var key minisign.PrivateKey
	secret = tidy(secret)
	if minisign.IsEncrypted(secret) {
		phrase, err := password()
		if err != nil {
			return nil, err
		}
		key, err = minisign.DecryptKey(phrase, secret)
		if err != nil {
			return nil, errors.New("the password is wrong, or the key is damaged")
		}
	} else if key.UnmarshalText(secret) != nil {
		return nil, errors.New("it is not a minisign secret key")
	}
	hashing := minisign.NewReader(bytes.NewReader(code))
	if _, err := io.Copy(io.Discard, hashing); err != nil {
		return nil, err
	}
	return hashing.SignWithComments(key, digestComment(code), "signature of a wasmsample plugin"), nil
}

func digestComment(code []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(code)) }

func parseSignature(text []byte) (signature minisign.Signature, err error) {
	if signature.UnmarshalText(tidy(text)) != nil {
		err = errors.New("its signature is not in minisign's format")
	}
	return signature, err
}

// CheckFresh needs no key. It finds a signature that [Sign] made for an earlier build of a module.
func CheckFresh(code, text []byte) error {
	signature, err := parseSignature(text)
	if err == nil && strings.HasPrefix(signature.TrustedComment, "sha256:") && signature.TrustedComment != digestComment(code) {
		return errors.New("its signature is that of another build; sign it again")
	}
	return err
}

// A Keyring holds the keys that are trusted.
type Keyring []minisign.PublicKey

// Add takes a public key's file, or its one line.
func (k *Keyring) Add(text []byte) error {
	var key minisign.PublicKey
	if key.UnmarshalText(tidy(text)) != nil {
		return errors.New("it is not a minisign public key")
	}
	*k = append(*k, key)
	return nil
}

// Signer returns the id of the trusted key that signed a module.
func (k Keyring) Signer(code, text []byte) (string, error) {
	if text == nil {
		return "", ErrUnsigned
	}
	signature, err := parseSignature(text)
	if err != nil {
		return "", err
	}
	id, known := fmt.Sprintf("%016X", signature.KeyID), false
	for _, key := range k {
		if minisign.Verify(key, code, tidy(text)) {
			return id, nil
		}
		known = known || key.ID() == signature.KeyID
	}
	if known {
		return "", fmt.Errorf("its signature by key %s does not match: the module or the signature has changed since", id)
	}
	return "", fmt.Errorf("it is signed by key %s, which is not trusted", id)
}

// Verify suits manifest.Options.
func (k Keyring) Verify(code, signature []byte) error {
	_, err := k.Signer(code, signature)
	return err
}

var lineEnds = regexp.MustCompile(`[\r\n]+`)

// tidy undoes what editors and shells do to a file. It leaves the inside of a line alone, since a
// trusted comment is signed.
func tidy(text []byte) []byte {
	text, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), text) // what is cut short then fails to parse
	return lineEnds.ReplaceAll(bytes.TrimSpace(text), []byte("\n"))
}
