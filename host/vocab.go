package host

import "errors"

// ErrNoVocab is wrapped by the error of a stage that needs text but has no [Env.Vocab].
var ErrNoVocab = errors.New("needs a model's vocabulary")

// A Vocab maps between a model's tokens and text. It is safe for concurrent use.
type Vocab interface {
	// Size is the number of tokens.
	Size() int
	// Piece returns a token's bytes, which may be part of a UTF-8 character. Special tokens are
	// spelled out.
	Piece(token Token) string
	// Flags says what kind of token this is.
	Flags(token Token) TokenFlags
	// Tokenize splits text, adding no beginning-of-sequence token. If special is set, the names
	// of special tokens are read as those tokens.
	Tokenize(text string, special bool) ([]Token, error)
}

// A TurnEnder is a [Vocab] that knows which of the tokens that end generation is the usual one.
type TurnEnder interface {
	// EndOfTurn returns the token that usually ends a turn, or -1.
	EndOfTurn() Token
}

// A Suppressor is a [Vocab] whose model must never generate some tokens. A [Chain] bans them before
// its first stage.
type Suppressor interface {
	// Suppressed returns those tokens. The list is read-only, and never changes.
	Suppressed() []Token
}

// TokenFlags mark the tokens that are not ordinary text.
type TokenFlags uint32

// The kinds of token. The values are those of the plugin ABI.
const (
	EndsGeneration TokenFlags = 1 << iota
	BeginsSequence
	Control
)
