package wasm

import (
	"fmt"

	"github.com/wasmsample/wasmsample/abi"
	"github.com/wasmsample/wasmsample/host"
)

// maxTokenizeBytes is low because a tokenizer cannot be interrupted, and may not be linear.
const maxTokenizeBytes = 4 << 10

// tokens returns the size of the vocabulary, or 0 if it is unknown.
func (in *instance) tokens() int {
	if c := in.buffer.candidates; c != nil {
		return c.VocabSize()
	}
	return in.env.Tokens()
}

func (in *instance) returnSize(s stack, size int) error {
	if size <= 0 {
		size = abi.None
		in.lackedVocab = true
	}
	s.returnInt(size)
	return nil
}

func vocabSize(in *instance, s stack) error   { return in.returnSize(s, in.tokens()) }
func contextSize(in *instance, s stack) error { return in.returnSize(s, in.env.ContextSize) }

// vocab returns the vocabulary, or nil. It records a nil, to explain the error if the guest then fails.
func (in *instance) vocab() host.Vocab {
	in.lackedVocab = in.lackedVocab || in.env.Vocab == nil
	return in.env.Vocab
}

func tokenFlags(in *instance, s stack) error {
	id := s.i32(0)
	vocab := in.vocab()
	switch {
	case vocab != nil && id >= 0 && int(id) < vocab.Size():
		s.returnInt(int(vocab.Flags(id)))
	case id >= 0 && int(id) < in.tokens():
		s.returnInt(0)
	default:
		s.returnInt(abi.None)
	}
	return nil
}

func tokenPiece(in *instance, s stack) error {
	id := s.i32(0)
	vocab := in.vocab()
	if vocab == nil || id < 0 || int(id) >= vocab.Size() {
		s.returnInt(abi.None)
		return nil
	}
	return returnText(in, s, vocab.Piece(id), s.u32(1), s.u32(2))
}

func tokenize(in *instance, s stack) error {
	text, err := view[byte](in, s.u32(0), s.u32(1))
	if err != nil {
		return err
	}
	if len(text) > maxTokenizeBytes {
		return fmt.Errorf("the text of %d bytes is over the limit of %d", len(text), maxTokenizeBytes)
	}
	if err := in.charge(10_000 + 2000*int64(len(text))); err != nil {
		return err
	}
	special, err := boolean("special", s.u32(2))
	if err != nil {
		return err
	}
	vocab := in.vocab()
	if vocab == nil {
		s.returnInt(abi.None)
		return nil
	}
	tokens, err := vocab.Tokenize(string(text), special)
	if err != nil {
		return err
	}
	buffer, err := resultBuffer[host.Token](in, s, len(tokens), s.u32(3), s.u32(4))
	if err != nil {
		return err
	}
	copy(buffer, tokens)
	return nil
}
