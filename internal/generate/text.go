package generate

import (
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/wasmsample/wasmsample/host"
)

// A TextWriter writes tokens as whole UTF-8 characters. It holds back a character until its last
// byte arrives, so one that never completes is dropped. A byte that no character can have there
// becomes U+FFFD.
type TextWriter struct {
	output io.Writer
	vocab  host.Vocab
}

// NewTextWriter returns a TextWriter. It needs no closing.
func NewTextWriter(output io.Writer, vocab host.Vocab) *TextWriter {
	return &TextWriter{transform.NewWriter(output, unicode.UTF8.NewDecoder()), vocab}
}

// HasText is false for a control token, and for one that ends generation.
func HasText(vocab host.Vocab, token host.Token) bool {
	return vocab.Flags(token)&(host.Control|host.EndsGeneration) == 0
}

// WriteToken writes a token's text, if it has any.
func (w *TextWriter) WriteToken(token host.Token) error {
	if !HasText(w.vocab, token) {
		return nil
	}
	_, err := io.WriteString(w.output, w.vocab.Piece(token))
	return err
}
