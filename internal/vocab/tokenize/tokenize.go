// Package tokenize feeds a long text to llama.cpp's tokenizer in pieces, which are cut only where the tokens
// stay the same.
//
// One call of that tokenizer cannot be stopped. Its time is quadratic in the number of added tokens that it
// finds, and with SentencePiece, in the number of characters that it has to spell as bytes.
package tokenize

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/preempt"
)

const (
	// NoLimit stands for a limit of tokens, and also allows a piece of any size.
	NoLimit = math.MaxInt32
	// MaxPieceBytes bounds a piece of a text that has a limit, and so the time between two chances to stop.
	MaxPieceBytes = 64 << 10
	// maxSlowRun bounds a run of the characters of [Config.IsSlow], in a text that has a limit.
	maxSlowRun = 1024
	// defaultPieceBytes takes a few milliseconds, which is well above the cost of starting a call.
	defaultPieceBytes = 8 << 10
)

var (
	// ErrTooManyTokens means that a text is over its limit.
	ErrTooManyTokens = errors.New("the text has too many tokens")
	// ErrWordTooLong means that a text with a limit cannot be cut into pieces.
	ErrWordTooLong = fmt.Errorf("the text goes on for over %d KiB with no end of a word", MaxPieceBytes>>10)
	errSlowRun     = fmt.Errorf("the text has over %d digits or spaces in a row, too many for this model", maxSlowRun)
)

// Config describes a vocabulary.
type Config struct {
	// Whole tokenizes a text in one call, and adds no markers around it.
	Whole func(text string, special bool) []host.Token
	Added []AddedToken
	// Strips is set if any added token removes the white space beside it.
	Strips bool
	Cuts   CutRule
	// Texts yields every text that merging can make into a token, with its spaces as spaces.
	Texts iter.Seq[string]
	// IsSlow, if set, tells the characters whose runs take the pre-tokenizer quadratic time.
	IsSlow func(rune) bool
	// PieceBytes is the size at which a piece ends at the next cut. 0 is the default.
	PieceBytes int
}

// A Tokenizer is safe for concurrent use.
type Tokenizer struct {
	config Config
	added  *trie
	// splitsAtAdded is set if the text after an added token is tokenized as it would be alone.
	splitsAtAdded bool
	// joints takes a pass over the vocabulary, so it is built only for a long text.
	joints func() joints
}

// New returns the tokenizer for a vocabulary.
func New(config Config) *Tokenizer {
	if config.PieceBytes == 0 {
		config.PieceBytes = defaultPieceBytes
	}
	t := &Tokenizer{
		config: config,
		added:  newTrie(config.Added),
		joints: sync.OnceValue(func() joints { return findJoints(config.Texts) }),
	}
	// A few tokenizers put a space before the first text, and not before a text that follows an added token.
	if len(config.Added) > 0 {
		first := config.Added[0]
		apart := slices.Concat([]host.Token{first.Token}, config.Whole("a", true))
		t.splitsAtAdded = slices.Equal(config.Whole(first.Text+"a", true), apart)
	}
	return t
}

// Tokenize returns what [Config.Whole] would for a text of valid UTF-8. It returns [ErrTooManyTokens] as soon as
// it has more than limit, and calls [preempt.Check] before each piece.
func (t *Tokenizer) Tokenize(ctx context.Context, text string, special bool, limit int) ([]host.Token, error) {
	tokens := []host.Token{}
	for p := range t.pieces(text, special) {
		if err := preempt.Check(ctx); err != nil {
			return nil, err
		}
		if limit != NoLimit {
			if err := t.checkCost(p.text); err != nil {
				return nil, err
			}
		}
		tokens = append(tokens, t.tokensOf(p, special)...)
		if p.then != noToken {
			tokens = append(tokens, p.then)
		}
		if len(tokens) > limit {
			return nil, ErrTooManyTokens
		}
	}
	return tokens, nil
}

// checkCost refuses a piece that would take too long.
func (t *Tokenizer) checkCost(text string) error {
	if len(text) > MaxPieceBytes && t.config.Cuts != NoCuts {
		return ErrWordTooLong
	}
	if t.config.IsSlow == nil {
		return nil
	}
	for run := range strings.FieldsFuncSeq(text, func(r rune) bool { return !t.config.IsSlow(r) }) {
		if utf8.RuneCountInString(run) > maxSlowRun {
			return errSlowRun
		}
	}
	return nil
}

// A piece is a text for one call of the tokenizer, and perhaps an added token that follows it.
type piece struct {
	text string
	// overlap is the size of the text's first character, if the piece before ended with that character. It is
	// repeated to take the space that some tokenizers put before a text.
	overlap int
	// hasAdded is set if the text has added tokens, which the tokenizer must find itself.
	hasAdded bool
	then     host.Token
}

func (t *Tokenizer) tokensOf(p piece, special bool) []host.Token {
	if len(p.text) == p.overlap {
		return nil
	}
	// The search for special tokens takes a pass over the text for each, and a vocabulary may have thousands.
	tokens := t.config.Whole(p.text, special && p.hasAdded)
	if p.overlap > 0 {
		tokens = tokens[len(t.config.Whole(p.text[:p.overlap], false)):]
	}
	return tokens
}

// pieces cuts a text around each added token that is sure to be read as one, and within a long text between them.
func (t *Tokenizer) pieces(text string, special bool) iter.Seq[piece] {
	return func(yield func(piece) bool) {
		var p piece
		start := 0    // of p
		endAdded := 0 // where the last added token ended
		for at := 0; at < len(text); {
			token, end := t.added.cluster(text, at, special)
			switch {
			case token != noToken && t.isSure(text, at, end):
				p.text, p.then = text[start:at], token
				if !yield(p) {
					return
				}
				p = piece{}
				start, at, endAdded = end, end, end
			case end > at:
				p.hasAdded = true
				at, endAdded = end, end
			case at-start >= t.config.PieceBytes && t.canCut(text[endAdded:at], text[at:]):
				p.text, p.then = text[start:at], noToken
				if !yield(p) {
					return
				}
				_, size := utf8.DecodeLastRuneInString(p.text)
				p = piece{overlap: size}
				start = at - size
				at++
			default:
				at++
			}
		}
		p.text, p.then = text[start:], noToken
		yield(p)
	}
}

// isSure reports whether the text can be cut around an added token that no other overlaps.
func (t *Tokenizer) isSure(text string, start, end int) bool {
	if !t.splitsAtAdded {
		return false
	}
	isSpaceAt := func(i int) bool { return i >= 0 && i < len(text) && isSpace(text[i]) }
	return !t.config.Strips || !slices.ContainsFunc([]int{start - 1, start, end - 1, end}, isSpaceAt)
}
