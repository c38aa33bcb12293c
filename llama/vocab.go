//go:build llama

package llama

// #include <llama.h>
import "C"

import (
	"errors"
	"fmt"
	"unicode/utf8"
	"unsafe"

	"github.com/wasmsample/wasmsample/host"
)

// maxTextBytes keeps lengths well inside the 32 bits that llama.cpp counts in.
const maxTextBytes = 256 << 20

// Size implements [host.Vocab].
func (m *Model) Size() int { return m.size }

// has guards each call that takes a token, since llama.cpp aborts the process on a bad one.
func (m *Model) has(token host.Token) bool { return token >= 0 && int(token) < m.size }

// Piece implements [host.Vocab]. It is empty for a token outside the vocabulary.
func (m *Model) Piece(token host.Token) string {
	if !m.has(token) {
		return ""
	}
	return string(fillBuffer(32, func(buffer []byte) C.int32_t {
		return C.llama_token_to_piece(m.vocab, C.llama_token(token), (*C.char)(unsafe.Pointer(&buffer[0])), C.int32_t(len(buffer)), 0, true)
	}))
}

// Flags implements [host.Vocab].
func (m *Model) Flags(token host.Token) (flags host.TokenFlags) {
	if !m.has(token) {
		return 0
	}
	if C.llama_vocab_is_eog(m.vocab, C.llama_token(token)) {
		flags |= host.EndsGeneration
	}
	if C.llama_vocab_bos(m.vocab) == C.llama_token(token) {
		flags |= host.BeginsSequence
	}
	if C.llama_vocab_is_control(m.vocab, C.llama_token(token)) {
		flags |= host.Control
	}
	return flags
}

// EndOfTurn implements [host.TurnEnder].
func (m *Model) EndOfTurn() host.Token {
	if m.model == nil {
		return -1
	}
	if token := host.Token(C.llama_vocab_eot(m.vocab)); m.has(token) {
		return token
	}
	return host.Token(C.llama_vocab_eos(m.vocab))
}

// Tokenize implements [host.Vocab].
func (m *Model) Tokenize(text string, special bool) ([]host.Token, error) {
	return m.tokenize(text, false, special)
}

func (m *Model) tokenize(text string, addMarkers, special bool) ([]host.Token, error) {
	switch {
	case m.model == nil:
		return nil, errors.New("the model is closed")
	case len(text) > maxTextBytes:
		return nil, fmt.Errorf("the text is over the limit of %d MiB", maxTextBytes>>20)
	case !utf8.ValidString(text):
		return nil, errors.New("the text is not valid UTF-8")
	}
	chars := append([]byte(text), 0)
	return fillBuffer(len(text)+4, func(buffer []host.Token) C.int32_t {
		return C.llama_tokenize(m.vocab, (*C.char)(unsafe.Pointer(&chars[0])), C.int32_t(len(text)),
			(*C.llama_token)(&buffer[0]), C.int32_t(len(buffer)), C.bool(addMarkers), C.bool(special))
	}), nil
}

// fillBuffer calls a function that returns the length that it wrote, or minus the length it needs.
func fillBuffer[T any](guess int, write func(buffer []T) C.int32_t) []T {
	buffer := make([]T, guess)
	n := write(buffer)
	if n < 0 {
		buffer = make([]T, -n)
		n = write(buffer)
	}
	return buffer[:n]
}
