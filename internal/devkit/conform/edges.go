package conform

import (
	"math"
	"slices"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/vocab/synthetic"
)

var banned = float32(math.Inf(-1))

func edgeChecks() []check {
	return []check{
		{"one candidate", edge("alone, and among banned ones", func(row []float32, keep host.Token) {
			for id := range row {
				row[id] = banned
			}
			row[keep] = 1
		}, lead{"after top_k 1", func(c *host.Candidates) { c.KeepTop(1) }})},
		{"ties", edge("every logit the same", func(row []float32, _ host.Token) { clear(row) })},
		{"-inf", edge("two tokens in three banned", func(row []float32, keep host.Token) {
			for id := range row {
				if id%3 != int(keep)%3 {
					row[id] = banned
				}
			}
		}, lead{"after top_n_sigma", func(c *host.Candidates) { c.BanBelow(c.Max() - 3) }})},
		{"262k tokens", (*suite).checkLargeVocab},
	}
}

// edge plays changed rows of the script after each kind of earlier stage.
func edge(detail string, change func(row []float32, keep host.Token), more ...lead) func(*suite) (string, error) {
	return func(s *suite) (string, error) {
		var steps []step
		for _, before := range s.leads(slices.Concat(leading, more)...) {
			for _, next := range s.script.steps[:8] { // several, for a sampler that acts only at random
				next.row, next.before = slices.Clone(next.row), before
				change(next.row, next.token)
				steps = append(steps, next)
			}
		}
		_, err := s.begin(s.factory, s.script.prompt, steps)
		if s.headOnly && lacksTokens(err) {
			err = warning("nothing, if it enforces a rule that none of those tokens meets", "%v", err)
		}
		return detail, err
	}
}

func (s *suite) checkLargeVocab() (string, error) {
	factory, script, err := s.resized(largeVocab)
	if err == nil {
		_, err = s.begin(factory, script.prompt, script.steps[:2*len(leading)])
	}
	return "within its limits", err
}

// resized prepares the plugin for the subject's vocabulary with made-up tokens added, up to a size.
func (s *suite) resized(size int) (host.Factory, *script, error) {
	vocab := padded{s.Vocab, synthetic.Vocab(max(size, s.Vocab.Size()))}
	factory, err := s.Plugin.Prepare(s.ctx, s.Params, s.env(vocab))
	return factory, newScript(vocab, s.leads(leading...)), err
}

type padded struct {
	host.Vocab
	more synthetic.Vocab
}

func (p padded) owner(token host.Token) host.Vocab {
	if int(token) < p.Vocab.Size() {
		return p.Vocab
	}
	return p.more
}

func (p padded) Size() int                              { return p.more.Size() }
func (p padded) Piece(token host.Token) string          { return p.owner(token).Piece(token) }
func (p padded) Flags(token host.Token) host.TokenFlags { return p.owner(token).Flags(token) }
