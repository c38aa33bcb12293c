package generate

import (
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/wasmsample/wasmsample/host"
)

// An output turns settled tokens into text. It holds back what could be the start of a stop string.
type output struct {
	vocab host.Vocab
	text  strings.Builder
	// decoder writes to text. It holds back a character until its last byte arrives, so one that never completes
	// is dropped. A byte that no character can have there becomes U+FFFD.
	decoder io.Writer
	// piece is the decoder's input, which is reused.
	piece []byte
	stops []stopMatcher
	// logprobs stays empty unless the job asks for them.
	logprobs logprobs

	// releasable is how many bytes of the text come before any stop string, whole or partial.
	releasable int
	released   int
}

func newOutput(job Job) *output {
	o := &output{vocab: job.Vocab, logprobs: logprobs{vocab: job.Vocab, top: job.TopLogprobs}}
	o.decoder = transform.NewWriter(&o.text, unicode.UTF8.NewDecoder())
	for _, stop := range job.Stops {
		o.stops = append(o.stops, stopMatcher{stop: stop})
	}
	return o
}

// hasText is false for a control token, and for one that ends generation.
func hasText(vocab host.Vocab, token host.Token) bool {
	return vocab.Flags(token)&(host.Control|host.EndsGeneration) == 0
}

// add takes the next settled token. It returns the characters that the token completes, and whether the text
// has reached a stop string.
func (o *output) add(token host.Token) (added string, stopped bool) {
	if o.vocab == nil {
		return "", false
	}
	o.logprobs.settle(o.text.String())

	start := o.text.Len()
	isText := hasText(o.vocab, token)
	if isText {
		o.piece = append(o.piece[:0], o.vocab.Piece(token)...)
		_, _ = o.decoder.Write(o.piece) // neither the decoder nor a strings.Builder fails
	}
	added = o.text.String()[start:]

	match := noMatch
	o.releasable = o.text.Len()
	for i := range o.stops {
		matcher := &o.stops[i]
		if isText {
			match = min(match, matcher.addText(added, start))
		} else {
			match = min(match, matcher.addControl(o.vocab.Piece(token), start))
		}
		o.releasable = min(o.releasable, matcher.earliestPartial())
	}
	if match != noMatch {
		o.releasable = match
	}
	return added, match != noMatch
}

// release returns the text that has become safe to show since the last call.
func (o *output) release() Text {
	if o.releasable <= o.released {
		return Text{}
	}
	text := o.text.String()[o.released:o.releasable]
	o.released = o.releasable
	return Text{Text: text, Logprobs: o.logprobs.releaseBefore(o.released)}
}

// releaseRest returns all that is held back, for a generation that has ended without a stop string.
func (o *output) releaseRest() Text {
	return Text{Text: o.text.String()[o.released:], Logprobs: o.logprobs.releaseRest(), Last: true}
}
