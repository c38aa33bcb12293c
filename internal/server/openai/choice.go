package openai

import (
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/generate"
)

// ErrStopped ends a choice at a stop string.
var ErrStopped = errors.New("a stop string was reached")

// A Delta is the next part of a choice.
type Delta struct {
	Index    int
	Text     string
	Logprobs []Logprob
	// Finish is stop or length in the last one.
	Finish string
	// Skipped names the fault of each stage that stepped aside, in the last one.
	Skipped string
}

// A Logprob is a token's log of its probability, by the model's logits before any stage.
type Logprob struct {
	Token   string    `json:"token"`
	Logprob float64   `json:"logprob"`
	Bytes   []int     `json:"bytes"`
	Top     []Logprob `json:"top_logprobs,omitzero"`
	// Its place in the text, in bytes and in characters.
	start, offset int
	id            host.Token
}

// A Choice turns tokens into deltas. It holds back what could be the start of a stop string.
type Choice struct {
	request *Request
	vocab   host.Vocab
	send    func(Delta)
	writer  *generate.TextWriter
	text    strings.Builder
	sent    int
	stops   []stopMatcher
	// Tokens counts those that have settled.
	Tokens int

	scorer   host.Candidates
	logprobs []Logprob // by token
	told     int
}

// NewChoice calls send with each delta but the last, which Finish returns.
func NewChoice(r *Request, vocab host.Vocab, send func(Delta)) *Choice {
	c := &Choice{request: r, vocab: vocab, send: send}
	c.writer = generate.NewTextWriter(&c.text, vocab)
	for _, stop := range r.Stops {
		c.stops = append(c.stops, stopMatcher{stop: stop})
	}
	return c
}

// Sampled scores the token at an index, in place of any that was taken back.
func (c *Choice) Sampled(index int, logits []float32, token host.Token) {
	if c.request.Logprobs < 0 || c.scorer.Reset(logits) != nil {
		return
	}
	total := c.scorer.Stats().LogSumExp
	score := func(token host.Token) Logprob {
		l := Logprob{Token: c.vocab.Piece(token), Logprob: min(0, max(-9999, float64(logits[token])-total)), Bytes: []int{}, id: token}
		for _, b := range []byte(l.Token) {
			l.Bytes = append(l.Bytes, int(b))
		}
		return l
	}
	own := score(token)
	own.Top = []Logprob{}
	if !generate.HasText(c.vocab, token) { // so that the entries add up to the text
		own.Token, own.Bytes = "", []int{}
	}
	for _, r := range c.scorer.Top(c.request.Logprobs) {
		own.Top = append(own.Top, score(r.ID))
	}
	c.logprobs = append(c.logprobs[:index], own)
}

// Add takes a token that has settled. It returns [ErrStopped] once the text has a stop string.
func (c *Choice) Add(token host.Token) error {
	c.Tokens++
	if c.Tokens <= len(c.logprobs) {
		var before Logprob
		if c.Tokens > 1 {
			before = c.logprobs[c.Tokens-2]
		}
		own := &c.logprobs[c.Tokens-1]
		own.start, own.offset = c.text.Len(), before.offset+utf8.RuneCountInString(c.text.String()[before.start:])
	}
	before := c.text.Len()
	if err := c.writer.WriteToken(token); err != nil {
		return err
	}
	stop, safe := noMatch, c.text.Len()
	for i := range c.stops {
		matcher := &c.stops[i]
		if generate.HasText(c.vocab, token) {
			stop = min(stop, matcher.addText(c.text.String()[before:], before))
		} else {
			stop = min(stop, matcher.addControl(c.vocab.Piece(token), before))
		}
		safe = min(safe, matcher.heldFrom())
	}
	if stop != noMatch {
		safe = stop
	}
	if safe > c.sent {
		c.send(c.release(safe - c.sent))
	}
	if stop != noMatch {
		c.sent, c.told = c.text.Len(), c.Tokens
		return ErrStopped
	}
	return nil
}

// release takes the scores of the tokens that start within the text.
func (c *Choice) release(length int) Delta {
	d := Delta{Text: c.text.String()[c.sent:][:length]}
	c.sent += length
	for ; c.told < min(c.Tokens, len(c.logprobs)) && c.logprobs[c.told].start < c.sent; c.told++ {
		d.Logprobs = append(d.Logprobs, c.logprobs[c.told])
	}
	return d
}

// Finish gives what was held back for a stop string that never came, and the scores of the last
// tokens, which may have added no text.
func (c *Choice) Finish(stop generate.Stop) Delta {
	d := c.release(c.text.Len() - c.sent)
	if scored := min(c.Tokens, len(c.logprobs)); c.told < scored {
		d.Logprobs = append(d.Logprobs, c.logprobs[c.told:scored]...)
	}
	d.Finish = "stop"
	if slices.Contains([]generate.Stop{generate.TokenLimit, generate.ContextFull}, stop) {
		d.Finish = "length"
	}
	return d
}
