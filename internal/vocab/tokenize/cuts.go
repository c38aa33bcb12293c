package tokenize

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A CutRule says where a text without added tokens may be cut.
//
// SentencePiece and BPE merge neighbours into tokens. If no token has the two characters around a cut, no merge
// crosses it, and each side is merged as it would be alone.
type CutRule int

const (
	// NoCuts is for the tokenizers that do not work by merging.
	NoCuts CutRule = iota
	// BetweenCharacters is for SentencePiece.
	BetweenCharacters
	// AfterWords is for BPE, which first splits a text by regular expressions. llama.cpp has dozens of them, and
	// none splits a text differently for what lies beyond the end of a word.
	AfterWords
)

// escapedSpace is what SentencePiece turns a space into, so in a text it is another spelling of one.
const escapedSpace = '▁'

// canCut reports whether a cut between two texts leaves their tokens the same. before has no added token.
func (t *Tokenizer) canCut(before, after string) bool {
	last, lastSize := utf8.DecodeLastRuneInString(before)
	next, nextSize := utf8.DecodeRuneInString(after)
	switch {
	case t.config.Cuts == NoCuts, lastSize == 0, !utf8.RuneStart(after[0]):
		return false
	case last == escapedSpace, next == escapedSpace:
		return false
	case t.config.Strips && isSpace(before[len(before)-1]):
		return false
	case t.config.Cuts == AfterWords && !endsWord(last, next):
		return false
	}
	return !t.joints().has(before[len(before)-1], after[:nextSize])
}

// isSpace is C's, by which an added token strips.
func isSpace(b byte) bool { return b == ' ' || '\t' <= b && b <= '\r' }

func endsWord(last, next rune) bool {
	// Some of the expressions take these as part of a word: it's, a_b and <sentinel:1>.
	const joiners = "'_:>"
	if unicode.In(next, unicode.White_Space, unicode.Punct, unicode.Symbol) && !strings.ContainsRune(joiners, next) {
		return unicode.IsLetter(last) || unicode.IsDigit(last)
	}
	return unicode.IsLetter(last) && unicode.IsDigit(next)
}

// A joint is a place within a token: the byte before it, and as much of the next character as the token has.
type joint struct {
	last byte
	next [utf8.UTFMax]byte
}

func newJoint(last byte, next string) joint {
	j := joint{last: last}
	copy(j.next[:], next)
	return j
}

type joints map[joint]bool

func findJoints(texts iter.Seq[string]) joints {
	found := joints{}
	for text := range texts {
		for start := 1; start < len(text); start++ {
			if !utf8.RuneStart(text[start]) {
				continue
			}
			end := start + 1
			for end < len(text) && !utf8.RuneStart(text[end]) {
				end++
			}
			found[newJoint(text[start-1], text[start:end])] = true
		}
	}
	return found
}

// has reports whether a token could cover both a byte and the start of the character that follows it.
func (j joints) has(last byte, next string) bool {
	for size := 1; size <= len(next); size++ {
		if j[newJoint(last, next[:size])] {
			return true
		}
	}
	return false
}
