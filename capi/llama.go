//go:build llama

package main

// #cgo pkg-config: llama
// #include <llama.h>
// #include "bridge.h"
// __attribute__((visibility("hidden"))) struct llama_sampler *wrap_chain(wasmsample_chain chain);
// __attribute__((visibility("hidden"))) wasmsample_chain unwrap_chain(const struct llama_sampler *sampler);
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"unsafe"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/vocab/llamavocab"
)

// llamaVocab gives a pointer, since grammars know a vocabulary by its identity, and a later model may get this one's address.
func llamaVocab(pointer unsafe.Pointer) (host.Vocab, error) {
	vocab, err := llamavocab.At(pointer)
	return &vocab, err
}

//export wasmsample_llama_sampler
func wasmsample_llama_sampler(handle C.wasmsample_chain) (sampler *C.struct_llama_sampler) {
	onChain(handle, func(s *sequence) error {
		if s.from.ending() < 0 {
			return errors.New("the manifest must be opened with llama_vocab, or another vocabulary in which a token ends generation")
		}
		sampler = C.wrap_chain(handle)
		return nil
	})
	return sampler
}

//export wasmsample_llama_sampler_chain
func wasmsample_llama_sampler_chain(sampler *C.struct_llama_sampler) (handle C.wasmsample_chain) {
	report(func() error {
		handle = C.unwrap_chain(sampler)
		if handle == 0 {
			return errors.New("the sampler is not one that wasmsample_llama_sampler made")
		}
		return nil
	})
	return handle
}

//export wasmsample_llama_sampler_check
func wasmsample_llama_sampler_check(sampler *C.struct_llama_sampler) C.int {
	handle := wasmsample_llama_sampler_chain(sampler)
	if handle == 0 {
		return -1
	}
	return onChain(handle, func(s *sequence) error { return s.failure })
}

// ending returns a token that ends generation, or -1. It prefers the end of sequence, since some programs look for no other.
func (m *opened) ending() host.Token {
	if vocab, ok := m.env.Vocab.(*llamavocab.Vocab); ok && vocab.Has(vocab.EndOfSequence()) {
		return vocab.EndOfSequence()
	}
	for token := host.Token(0); m.env.Vocab != nil && int(token) < m.env.Tokens(); token++ {
		if m.env.Vocab.Flags(token)&host.EndsGeneration != 0 {
			return token
		}
	}
	return -1
}

// llama.cpp cannot be told of an error, so each of these keeps its first, and the sequence ends there.

//export wasmsampleLlamaAccept
func wasmsampleLlamaAccept(handle C.wasmsample_chain, token C.llama_token) {
	onChain(handle, func(s *sequence) error {
		return s.unlessFailed(func() error { return s.Accept(background, host.Token(token)) })
	})
}

//export wasmsampleLlamaReset
func wasmsampleLlamaReset(handle C.wasmsample_chain) {
	onChain(handle, func(s *sequence) error {
		s.failure = nil
		return s.unlessFailed(func() error { return s.Reset(background) })
	})
}

//export wasmsampleLlamaClone
func wasmsampleLlamaClone(handle C.wasmsample_chain) (clone C.wasmsample_chain) {
	onChain(handle, func(s *sequence) error {
		fork, err := s.Fork(background)
		if err != nil {
			fork = host.NewChain(s.from.env, s.Seed())
		}
		clone = newHandle(&sequence{Chain: fork, from: s.from, failure: cmp.Or(s.failure, err)})
		return err
	})
	return clone
}

//export wasmsampleLlamaApply
func wasmsampleLlamaApply(handle C.wasmsample_chain, array *C.llama_token_data_array) {
	onChain(handle, func(s *sequence) error {
		records := unsafe.Slice((*host.Record)(unsafe.Pointer(array.data)), array.size)
		err := s.unlessFailed(func() error { return s.applyTo(records, bool(array.sorted)) })
		if err != nil && len(records) > 0 {
			records[0], array.size, array.selected, array.sorted = host.Record{ID: s.from.ending(), P: 1}, 1, 0, true
		} else if err == nil {
			c := &s.candidates
			token, _ := c.Selected()
			c.Softmax() // programs read the probabilities
			records = records[:copy(records, c.Records())]
			array.size, array.sorted = C.size_t(len(records)), C.bool(c.Sorted())
			array.selected = C.int64_t(slices.IndexFunc(records, func(r host.Record) bool { return r.ID == token }))
		}
		return err
	})
}

func (s *sequence) unlessFailed(work func() error) error {
	if s.failure == nil {
		s.failure = safely(work)
		if s.failure != nil { // a program that never checks would take it for a normal end
			slog.Error("a wasmsample sampler failed, and ends its text", "error", s.failure.Error())
		}
	}
	return s.failure
}

// applyTo takes the fast path for a whole row in order. After another sampler, it keeps that one's order.
func (s *sequence) applyTo(records []host.Record, sorted bool) error {
	size := s.from.env.Tokens()
	s.row = slices.Grow(s.row[:0], size)[:size]
	inOrder := 0
	for row := s.row[:min(size, len(records))]; inOrder < len(row) && int(records[inOrder].ID) == inOrder; inOrder++ {
		row[inOrder] = records[inOrder].Logit
	}
	for id := inOrder; id < size; id++ {
		s.row[id] = banned
	}
	for _, r := range records[inOrder:] {
		if r.ID < 0 || int(r.ID) >= size {
			return fmt.Errorf("token %d is outside the vocabulary", r.ID)
		}
		s.row[r.ID] = r.Logit
	}
	err := s.start(s.row)
	if err == nil && inOrder < size {
		_, err = s.candidates.Replace(records, 0, sorted)
	}
	if err != nil {
		return err
	}
	return s.Apply(background, &s.candidates)
}
