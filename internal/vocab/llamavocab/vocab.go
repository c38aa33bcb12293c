//go:build llama

// Package llamavocab reads a llama.cpp vocabulary: that of a llama.Model, or one that a C program owns.
package llamavocab

// #cgo pkg-config: llama
// #include <llama.h>
import "C"

import (
	"errors"
	"slices"
	"sync"
	"unsafe"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/vocab/tokenize"
)

// A Vocab is a [host.Vocab]. The zero value has no tokens.
type Vocab struct {
	vocab     *C.struct_llama_vocab
	size      int
	tokenizer func() *tokenize.Tokenizer
}

// Names are the tokenizer.ggml.model and tokenizer.ggml.pre of a model's file. Without them, a BPE vocabulary's
// texts are cut only at added tokens.
type Names struct{ Model, Pre string }

// At wraps a pointer to a llama_vocab, which must outlive the result.
func At(pointer unsafe.Pointer, names Names) (Vocab, error) {
	vocab := (*C.struct_llama_vocab)(pointer)
	if C.llama_vocab_type(vocab) == C.LLAMA_VOCAB_TYPE_NONE {
		return Vocab{}, errors.New("the model has no tokenizer")
	}
	v := Vocab{vocab: vocab, size: int(C.llama_vocab_n_tokens(vocab))}
	v.tokenizer = sync.OnceValue(func() *tokenize.Tokenizer { return tokenize.New(v.Config(names)) })
	return v, nil
}

// Size implements [host.Vocab].
func (v Vocab) Size() int { return v.size }

// Has reports whether a token is in the vocabulary. llama.cpp aborts the process on one that is not.
func (v Vocab) Has(token host.Token) bool { return token >= 0 && int(token) < v.size }

// BeginningOfSequence returns -1 if there is no such token.
func (v Vocab) BeginningOfSequence() host.Token { return host.Token(C.llama_vocab_bos(v.vocab)) }

// AddsBeginningOfSequence reports whether the model expects each prompt to start with that token.
func (v Vocab) AddsBeginningOfSequence() bool { return bool(C.llama_vocab_get_add_bos(v.vocab)) }

// EndOfSequence returns -1 if there is no such token.
func (v Vocab) EndOfSequence() host.Token { return host.Token(C.llama_vocab_eos(v.vocab)) }

// Piece implements [host.Vocab].
func (v Vocab) Piece(token host.Token) string {
	if !v.Has(token) {
		return ""
	}
	const usualLength, spacesToStrip, showSpecial = 32, 0, true
	return string(fillBuffer(usualLength, func(buffer []byte) C.int32_t {
		chars := (*C.char)(unsafe.Pointer(&buffer[0]))
		size := C.int32_t(len(buffer))
		return C.llama_token_to_piece(v.vocab, C.llama_token(token), chars, size, spacesToStrip, showSpecial)
	}))
}

// Flags implements [host.Vocab].
func (v Vocab) Flags(token host.Token) (flags host.TokenFlags) {
	if !v.Has(token) {
		return 0
	}
	if C.llama_vocab_is_eog(v.vocab, C.llama_token(token)) {
		flags |= host.EndsGeneration
	}
	if C.llama_vocab_bos(v.vocab) == C.llama_token(token) {
		flags |= host.BeginsSequence
	}
	if C.llama_vocab_is_control(v.vocab, C.llama_token(token)) {
		flags |= host.Control
	}
	return flags
}

// EndOfTurn implements [host.TurnEnder].
func (v Vocab) EndOfTurn() host.Token {
	if v.vocab == nil {
		return -1
	}
	if token := host.Token(C.llama_vocab_eot(v.vocab)); v.Has(token) {
		return token
	}
	return v.EndOfSequence()
}

// Suppressed implements [host.Suppressor].
func (v Vocab) Suppressed() []host.Token {
	if v.vocab == nil {
		return nil
	}
	var count C.int32_t
	tokens := C.llama_vocab_get_suppress_tokens(v.vocab, &count)
	return slices.Clone(unsafe.Slice((*host.Token)(tokens), count))
}

const addedAttributes = C.LLAMA_TOKEN_ATTR_CONTROL | C.LLAMA_TOKEN_ATTR_USER_DEFINED | C.LLAMA_TOKEN_ATTR_UNKNOWN

// IsAdded reports whether the tokenizer looks for a token's text before it splits the rest. Unless it is a
// control token, it does so even when it is asked to read no special tokens.
func (v Vocab) IsAdded(token host.Token) bool {
	return v.Has(token) && C.llama_vocab_get_attr(v.vocab, C.llama_token(token))&addedAttributes != 0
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
