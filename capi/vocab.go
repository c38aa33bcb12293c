package main

// #include "bridge.h"
import "C"

import (
	"cmp"
	"errors"
	"slices"
	"unicode/utf8"
	"unsafe"

	"github.com/wasmsample/wasmsample/host"
)

// A copiedVocab is the caller's own.
type copiedVocab struct {
	pieces   string
	offsets  []uint32 // one more than there are tokens
	flags    []byte
	tokenize C.wasmsample_tokenizer
	context  C.uintptr_t // it need not be a pointer that Go would accept
}

// vocabOf returns nil if the options have none.
func vocabOf(o *C.wasmsample_options) (host.Vocab, error) {
	switch hasOwn := o.pieces != nil || o.piece_ends != nil || o.flags != nil || o.tokenize != nil; {
	case o.llama_vocab != nil && hasOwn:
		return nil, errors.New("give either llama_vocab or a vocabulary of your own")
	case o.llama_vocab != nil:
		return llamaVocab(unsafe.Pointer(o.llama_vocab))
	case !hasOwn:
		return nil, nil //nolint:nilnil // that is what manifest.Options take for none
	case o.vocab_size == 0:
		return nil, errors.New("a vocabulary needs a vocab_size")
	}
	ends, endsErr := array[uint32]("piece_ends", o.piece_ends, C.size_t(o.vocab_size))
	flags, flagsErr := array[byte]("flags", o.flags, C.size_t(o.vocab_size))
	if err := cmp.Or(endsErr, flagsErr); err != nil {
		return nil, err
	} else if !slices.IsSorted(ends) {
		return nil, errors.New("piece_ends must never fall")
	}
	pieces, err := array[byte]("pieces", o.pieces, C.size_t(ends[len(ends)-1]))
	context := *(*C.uintptr_t)(unsafe.Pointer(&o.tokenize_context))
	return &copiedVocab{string(pieces), append([]uint32{0}, ends...), slices.Clone(flags), o.tokenize, context}, err
}

func (v *copiedVocab) Size() int { return len(v.flags) }

func (v *copiedVocab) Piece(token host.Token) string {
	return v.pieces[v.offsets[token]:v.offsets[token+1]]
}

func (v *copiedVocab) Flags(token host.Token) host.TokenFlags {
	return host.TokenFlags(v.flags[token]) & (host.EndsGeneration | host.BeginsSequence | host.Control)
}

func (v *copiedVocab) Tokenize(text string, special bool) ([]host.Token, error) {
	if v.tokenize == nil {
		return nil, errors.New("the vocabulary was given no function to tokenize with")
	} else if !utf8.ValidString(text) {
		return nil, errors.New("the text is not valid UTF-8")
	}
	var asSpecial C.int
	if special {
		asSpecial = 1
	}
	chars := append([]byte(text), 0)
	for capacity, tries := len(text)+4, 0; tries < 2; tries++ {
		tokens := make([]host.Token, capacity)
		count := int(C.call_tokenizer(v.tokenize, v.context, (*C.char)(unsafe.Pointer(&chars[0])), C.size_t(len(text)), asSpecial, (*C.int32_t)(&tokens[0]), C.size_t(capacity)))
		if count > capacity {
			capacity = count
			continue
		} else if count >= 0 && !slices.ContainsFunc(tokens[:count], func(t host.Token) bool { return t < 0 || int(t) >= v.Size() }) {
			return tokens[:count], nil
		}
		break
	}
	return nil, errors.New("the tokenizer failed, or gave a token outside the vocabulary")
}
