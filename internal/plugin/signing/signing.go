// Package signing signs and verifies modules in minisign's format (Ed25519 over BLAKE2b-512), so
// that minisign and wasmsample can each use the other's keys and signatures.
package signing

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"aead.dev/minisign"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrUnsigned is the error for a module with no signature, where one is required.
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
	if err != nil {
		return nil, nil, err
	}
	public, err = publicKey.MarshalText()
	if err != nil {
		return nil, nil, err
	}
	return append(secret, '\n'), append(public, '\n'), nil
}

// Sign returns a module's signature. It asks for a password only if the secret key has one.
func Sign(code, secret []byte, askPassword func() (string, error)) ([]byte, error) {
	key, err := parseSecretKey(normalize(secret), askPassword)
	if err != nil {
		return nil, err
	}
	hashing := minisign.NewReader(bytes.NewReader(code))
	if _, err := io.Copy(io.Discard, hashing); err != nil {
		return nil, err
	}
	return hashing.SignWithComments(key, digestComment(code), "signature of a wasmsample plugin"), nil
}

func parseSecretKey(text []byte, askPassword func() (string, error)) (minisign.PrivateKey, error) {
	var key minisign.PrivateKey
	if !minisign.IsEncrypted(text) {
		if err := key.UnmarshalText(text); err != nil {
			return key, errors.New("it is not a minisign secret key")
		}
		return key, nil
	}
	password, err := askPassword()
	if err != nil {
		return key, err
	}
	key, err = minisign.DecryptKey(password, text)
	if err != nil {
		return key, errors.New("the password is wrong, or the key is damaged")
	}
	return key, nil
}

// digestComment is the trusted comment of a signature that [Sign] makes.
func digestComment(code []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(code)) }

func parseSignature(text []byte) (minisign.Signature, error) {
	var signature minisign.Signature
	if err := signature.UnmarshalText(normalize(text)); err != nil {
		return signature, errors.New("its signature is not in minisign's format")
	}
	return signature, nil
}

// CheckFresh refuses a signature that [Sign] made for another build of a module. It needs no key,
// and so does not prove that the signature is valid.
func CheckFresh(code, signatureText []byte) error {
	signature, err := parseSignature(signatureText)
	if err != nil {
		return err
	}
	if comment := signature.TrustedComment; strings.HasPrefix(comment, "sha256:") && comment != digestComment(code) {
		return errors.New("its signature is that of another build; sign it again")
	}
	return nil
}

// A Keyring holds the keys that are trusted.
type Keyring []minisign.PublicKey

// Add trusts a public key, given as the content of its file or as that file's last line.
func (k *Keyring) Add(text []byte) error {
	var key minisign.PublicKey
	if err := key.UnmarshalText(normalize(text)); err != nil {
		return errors.New("it is not a minisign public key")
	}
	*k = append(*k, key)
	return nil
}

// Signer returns the id of the trusted key that signed a module. A nil signature means it has none.
func (k Keyring) Signer(code, signatureText []byte) (string, error) {
	if signatureText == nil {
		return "", ErrUnsigned
	}
	signature, err := parseSignature(signatureText)
	if err != nil {
		return "", err
	}
	id := fmt.Sprintf("%016X", signature.KeyID)
	for _, key := range k {
		if minisign.Verify(key, code, normalize(signatureText)) {
			return id, nil
		}
	}
	if !slices.ContainsFunc(k, func(key minisign.PublicKey) bool { return key.ID() == signature.KeyID }) {
		return "", fmt.Errorf("it is signed by key %s, which is not trusted", id)
	}
	return "", fmt.Errorf("its signature by key %s does not match: the module or the signature has changed since", id)
}

// Verify is [Keyring.Signer] in the form that manifest.Options.Verify takes.
func (k Keyring) Verify(code, signature []byte) error {
	_, err := k.Signer(code, signature)
	return err
}

var lineEnds = regexp.MustCompile(`[\r\n]+`)

// normalize undoes what editors and shells do to a file: UTF-16, a byte-order mark, CRLF and blank
// lines. It leaves the inside of a line alone, since a trusted comment is signed.
func normalize(text []byte) []byte {
	// If decoding fails, the text is cut short and then fails to parse.
	text, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	return lineEnds.ReplaceAll(bytes.TrimSpace(text), []byte("\n"))
}
