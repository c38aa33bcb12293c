package grammar

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/grammar/expr"
)

// A State is how far one sequence has got. It never changes, so a copy is a clone.
type State struct{ node *expr.Node }

// Start returns the state before any generated token.
func (g *Grammar) Start() State { return State{cmp.Or(g.waiting.start, g.root)} }

// CanEnd reports whether the text so far is whole.
func (s State) CanEnd() bool { return s.node.CanEnd() }

// Mask has a bit for each token that may come next, as [host.Candidates.Mask] takes it. It is
// read-only, and stays valid.
func (g *Grammar) Mask(s State) (allowed []byte, err error) {
	err = g.step(func() { allowed = g.mask(s.node) })
	return allowed, err
}

// MustEnd reports whether the text is whole, and only a token that ends generation may come next.
func (g *Grammar) MustEnd(s State) bool {
	if !s.CanEnd() {
		return false
	}
	allowed, err := g.Mask(s)
	if err != nil { // the next mask reports it
		return false
	}
	for i, bits := range allowed {
		if bits&^g.index.endings[i] != 0 {
			return false
		}
	}
	return true
}

// Accept returns the state after a token, and refuses one that is not in the mask.
func (g *Grammar) Accept(s State, token host.Token) (State, error) {
	if token < 0 || int(token) >= len(g.index.pieces) {
		return s, fmt.Errorf("token %d is outside the vocabulary", token)
	}
	next := expr.Nothing
	err := g.step(func() { next = g.after(s.node, token) })
	if err == nil && next == expr.Nothing {
		err = fmt.Errorf("token %d, %.40q, is not allowed here, where the grammar expects %s", token, g.index.pieces[token], g.Expected(s))
	}
	if err != nil {
		return s, err
	}
	return State{next}, nil
}

func (g *Grammar) after(n *expr.Node, token host.Token) *expr.Node {
	isWaiting, piece := g.waiting.states[n], g.index.pieces[token]
	switch woken := g.waiting.tokens[token]; {
	case has(g.index.endings, token) && n.CanEnd():
		return n
	case isWaiting && woken != nil:
		return woken
	case isWaiting && has(g.index.mute, token):
		return n
	case has(g.index.endings, token) || has(g.index.mute, token) || has(g.index.control.mask, token) && !isWaiting && g.kind != GBNF:
		return expr.Nothing
	case g.named == nil:
		return g.machine.After(n, piece)
	}
	return g.machine.Union(g.machine.After(n, piece), g.machine.Next(n, g.symbolOf(token)))
}

func (g *Grammar) symbolOf(token host.Token) int {
	if i := slices.Index(g.named, token); i >= 0 {
		return expr.FirstToken + i
	}
	return expr.OtherToken
}
