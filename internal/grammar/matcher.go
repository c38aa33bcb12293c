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
func (g *Grammar) Start() State { return State{cmp.Or(g.triggers.start, g.root)} }

// CanEnd reports whether the text so far is complete.
func (s State) CanEnd() bool { return s.node.CanEnd() }

// Mask has a bit for each token that may come next, as [host.Candidates.Mask] takes it. It is
// read-only, and stays valid.
func (g *Grammar) Mask(s State) (allowed []byte, err error) {
	err = g.step(func() { allowed = g.mask(s.node) })
	return allowed, err
}

// MustEnd reports whether the text is complete, and only a token that ends generation may come next.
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
	if err != nil {
		return s, err
	}
	if next == expr.Nothing {
		const refusal = "token %d, %.40q, is not allowed here, where the grammar expects %s"
		return s, fmt.Errorf(refusal, token, g.index.pieces[token], g.Expected(s))
	}
	return State{next}, nil
}

// after returns the state after a token, which is [expr.Nothing] if the token is not allowed.
func (g *Grammar) after(n *expr.Node, token host.Token) *expr.Node {
	x := g.index
	isWaiting := g.triggers.isWaiting[n]
	afterTrigger := g.triggers.afterToken[token]
	switch {
	case has(x.endings, token) && n.CanEnd():
		return n
	case isWaiting && afterTrigger != nil:
		return afterTrigger
	case isWaiting && has(x.textless, token):
		return n
	case has(x.endings, token) || has(x.textless, token):
		return expr.Nothing
	case has(x.controlMask, token) && !isWaiting && g.kind != GBNF:
		return expr.Nothing
	case g.named == nil:
		return g.machine.After(n, x.pieces[token])
	}
	return g.afterTextOrSymbol(n, x.pieces[token], token)
}

// afterTextOrSymbol reads a token both ways: as the bytes of its piece, and as one symbol.
func (g *Grammar) afterTextOrSymbol(n *expr.Node, piece string, token host.Token) *expr.Node {
	return g.machine.Union(g.machine.After(n, piece), g.machine.Next(n, g.symbolOf(token)))
}

func (g *Grammar) symbolOf(token host.Token) int {
	if i := slices.Index(g.named, token); i >= 0 {
		return expr.FirstToken + i
	}
	return expr.OtherToken
}
