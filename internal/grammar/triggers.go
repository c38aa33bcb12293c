package grammar

import (
	"cmp"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/grammar/expr"
)

// maxTriggerBytes is for all the texts together.
const maxTriggerBytes = 1024

// triggers is the automaton that comes before a grammar and waits for a trigger. It is part of the
// same machine, so a token that would finish a trigger and then break the grammar is banned.
type triggers struct {
	start      *expr.Node
	isWaiting  map[*expr.Node]bool       // has the automaton's own states
	afterToken map[host.Token]*expr.Node // has the state after each token that is a trigger
}

// addTriggers takes texts and [host.Token] values.
func (g *Grammar) addTriggers(b *expr.Builder, list []any) {
	if len(list) == 0 {
		return
	}
	g.triggers = triggers{
		start:      b.Table(true),
		isWaiting:  map[*expr.Node]bool{},
		afterToken: map[host.Token]*expr.Node{},
	}
	afterPrefix := map[string]*expr.Node{"": g.triggers.start}
	afterText := map[string]*expr.Node{}
	var allTexts string
	for _, trigger := range list {
		switch t := trigger.(type) {
		case string:
			allTexts += t
			if t == "" || len(allTexts) > maxTriggerBytes {
				const limits = "a trigger cannot be empty, and all together may have %d bytes"
				expr.Fail(expr.NoOffset, limits, maxTriggerBytes)
			}
			afterText[t] = g.orRoot(g.machine.After(g.root, t))
			for end := 1; end < len(t); end++ {
				afterPrefix[t[:end]] = b.Table(true)
			}
		case host.Token:
			g.addTokenTrigger(t)
		}
	}
	g.addNamedTokenTriggers(afterText)

	// Each byte leads to the longest trigger that the text now ends in, or else to the longest prefix of one.
	used := expr.Bytes(allTexts)
	for prefix, state := range afterPrefix {
		g.triggers.isWaiting[state] = true
		b.Connect(state, expr.Span(0, 255).Minus(used), g.triggers.start)
		for symbol := range used.All {
			text := prefix + string([]byte{byte(symbol)})
			next := cmp.Or(longestSuffix(text, afterText), longestSuffix(text, afterPrefix))
			b.Connect(state, expr.One(symbol), next)
		}
	}
}

// orRoot takes the state after the grammar has read a trigger. If the grammar cannot begin with the
// trigger, it begins after it.
func (g *Grammar) orRoot(afterTrigger *expr.Node) *expr.Node {
	if afterTrigger == expr.Nothing {
		return g.root
	}
	return afterTrigger
}

func (g *Grammar) addTokenTrigger(token host.Token) {
	if g.vocab == nil {
		return
	}
	if token < 0 || int(token) >= g.vocab.Size() {
		expr.Fail(expr.NoOffset, "the trigger %d is outside the vocabulary", token)
	}
	g.triggers.afterToken[token] = g.orRoot(g.afterTextOrSymbol(g.root, g.vocab.Piece(token), token))
}

// addNamedTokenTriggers handles a trigger that is given as a text, where the grammar begins by naming
// the token that has that text.
func (g *Grammar) addNamedTokenTriggers(afterText map[string]*expr.Node) {
	if g.vocab == nil {
		return
	}
	for _, token := range g.named {
		piece := g.vocab.Piece(token)
		if afterText[piece] != nil && g.machine.Next(g.root, g.symbolOf(token)) != expr.Nothing {
			g.triggers.afterToken[token] = g.afterTextOrSymbol(g.root, piece, token)
		}
	}
}

// longestSuffix returns the state for the longest suffix of text that has one, or nil.
func longestSuffix(text string, states map[string]*expr.Node) *expr.Node {
	for start := range len(text) + 1 {
		if n := states[text[start:]]; n != nil {
			return n
		}
	}
	return nil
}
