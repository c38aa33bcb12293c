package signing_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"aead.dev/minisign"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/wasmsample/wasmsample/internal/plugin/signing"
)

var module = []byte("\x00asm, the first build")

var errAsked = errors.New("a password was asked for")

func noPassword() (string, error) { return "", errAsked }

type keyFiles struct{ secret, public []byte }

func newKey(t *testing.T) keyFiles {
	t.Helper()
	secret, public, err := signing.NewKey("")
	require.NoError(t, err)
	return keyFiles{secret, public}
}

func (k keyFiles) sign(t *testing.T, code []byte) []byte {
	t.Helper()
	signature, err := signing.Sign(code, k.secret, noPassword)
	require.NoError(t, err)
	return signature
}

func (k keyFiles) id(t *testing.T) string {
	t.Helper()
	var key minisign.PublicKey
	require.NoError(t, key.UnmarshalText(k.public))
	return fmt.Sprintf("%016X", key.ID())
}

func trusting(t *testing.T, keys ...keyFiles) signing.Keyring {
	t.Helper()
	var keyring signing.Keyring
	for _, key := range keys {
		require.NoError(t, keyring.Add(key.public))
	}
	return keyring
}

func TestAnyTrustedKeyMaySign(t *testing.T) {
	keys := []keyFiles{newKey(t), newKey(t)}
	for _, key := range keys {
		signer, err := trusting(t, keys...).Signer(module, key.sign(t, module))
		require.NoError(t, err)
		assert.Equal(t, key.id(t), signer)
	}
}

func TestARefusalSaysWhy(t *testing.T) {
	owner, stranger := newKey(t), newKey(t)
	keyring, signature := trusting(t, owner), owner.sign(t, module)
	mismatch := "its signature by key " + owner.id(t) + " does not match"

	require.ErrorIs(t, keyring.Verify(module, nil), signing.ErrUnsigned)
	require.EqualError(t, keyring.Verify(module, []byte{}), "its signature is not in minisign's format")
	require.EqualError(t, keyring.Verify(module, stranger.sign(t, module)),
		"it is signed by key "+stranger.id(t)+", which is not trusted")
	require.ErrorContains(t, signing.Keyring{}.Verify(module, signature), "which is not trusted")
	require.ErrorContains(t, keyring.Verify([]byte("another module"), signature), mismatch)

	editedComment := bytes.Replace(signature, []byte("sha256:"), []byte("sha256: "), 1)
	require.ErrorContains(t, keyring.Verify(module, editedComment), mismatch)
}

func TestChangingAnyBitOfAModuleOrItsSignatureIsNoticed(t *testing.T) {
	key := newKey(t)
	keyring, text := trusting(t, key), key.sign(t, module)
	random := rand.New(rand.NewPCG(1, 1))
	flipBit := func(b []byte) { b[random.IntN(len(b))] ^= 1 << random.IntN(8) }
	for range 100 {
		changed := slices.Clone(module)
		flipBit(changed)
		require.ErrorContains(t, keyring.Verify(changed, text), "does not match")

		var signature minisign.Signature
		require.NoError(t, signature.UnmarshalText(text))
		flipBit(signature.Signature[:])
		changed, err := signature.MarshalText()
		require.NoError(t, err)
		require.ErrorContains(t, keyring.Verify(module, changed), "does not match")
	}
}

func TestFilesSurviveEditorsAndShells(t *testing.T) {
	withCRLF := func(text []byte) []byte { return bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n")) }
	for name, save := range map[string]func([]byte) []byte{
		"CRLF":              withCRLF,
		"no last newline":   bytes.TrimSpace,
		"blank lines":       func(text []byte) []byte { return bytes.ReplaceAll(text, []byte("\n"), []byte("\n\n")) },
		"a byte-order mark": func(text []byte) []byte { return append([]byte("\ufeff"), text...) },
		"UTF-16": func(text []byte) []byte {
			encoded, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(withCRLF(text))
			require.NoError(t, err)
			return encoded
		},
	} {
		key := newKey(t)
		saved := keyFiles{save(key.secret), save(key.public)}
		signature := save(saved.sign(t, module))
		require.NoError(t, trusting(t, saved).Verify(module, signature), name)
		require.NoError(t, signing.CheckFresh(module, signature), name)
	}
}

func TestAPublicKeyMayBeItsLastLine(t *testing.T) {
	key := newKey(t)
	_, lastLine, _ := strings.Cut(string(key.public), "\n")
	require.NoError(t, trusting(t, keyFiles{public: []byte(lastLine)}).Verify(module, key.sign(t, module)))
}

func TestTheWrongFileIsRefusedAndNotQuoted(t *testing.T) {
	key := newKey(t)
	var keyring signing.Keyring
	for _, text := range [][]byte{nil, key.secret, key.sign(t, module), key.public[:len(key.public)-9]} {
		require.EqualError(t, keyring.Add(text), "it is not a minisign public key")
	}
	assert.Empty(t, keyring)
	for _, text := range [][]byte{nil, key.public, key.secret[:len(key.secret)-9]} {
		_, err := signing.Sign(module, text, noPassword)
		require.EqualError(t, err, "it is not a minisign secret key")
	}
}

func TestCheckFreshFindsTheSignatureOfAnotherBuild(t *testing.T) {
	key := newKey(t)
	signature := key.sign(t, module)
	require.NoError(t, signing.CheckFresh(module, signature))
	require.ErrorContains(t, signing.CheckFresh([]byte("the second build"), signature), "another build; sign it again")
	require.ErrorContains(t, signing.CheckFresh(module, key.public), "not in minisign's format")

	var secret minisign.PrivateKey
	require.NoError(t, secret.UnmarshalText(key.secret))
	withoutDigest := minisign.SignWithComments(secret, module, "a comment  with two spaces", "")
	require.NoError(t, signing.CheckFresh([]byte("the second build"), withoutDigest), "it names no build")
	require.NoError(t, trusting(t, key).Verify(module, withoutDigest))
}

// By minisign's design, each use of a password takes 1 GiB and some seconds.
func TestAnEncryptedKeyNeedsItsPassword(t *testing.T) {
	secret, public, err := signing.NewKey("right")
	require.NoError(t, err)

	_, err = signing.Sign(module, secret, noPassword)
	require.ErrorIs(t, err, errAsked)

	runtime.GC() // so that only one of those gibibytes is held at a time
	_, err = signing.Sign(module, secret, func() (string, error) { return "wrong", nil })
	require.EqualError(t, err, "the password is wrong, or the key is damaged")

	runtime.GC()
	signature, err := signing.Sign(module, secret, func() (string, error) { return "right", nil })
	require.NoError(t, err)
	require.NoError(t, trusting(t, keyFiles{public: public}).Verify(module, signature))
}
