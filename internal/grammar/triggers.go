package grammar

import (
	"cmp"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/grammar/expr"
)

// maxTriggerBytes is for all the texts together.
const maxTriggerBytes = 1024

// waiting is the automaton that comes before a grammar with triggers. Being part of the same machine,
// it bans a token that would finish a trigger and then break the grammar.
type waiting struct {
	start  *expr.Node
	states map[*expr.Node]bool
	tokens map[host.Token]*expr.Node // the state after each that is a trigger
}

// wait feeds a trigger to the grammar if that can begin with it, and else starts the grammar after it.
func (g *Grammar) wait(b *expr.Builder, triggers []any) {
	if len(triggers) == 0 {
		return
	}
	woken := func(fed *expr.Node) *expr.Node {
		if fed == expr.Nothing {
			return g.root
		}
		return fed
	}
	g.waiting = waiting{b.Table(true), map[*expr.Node]bool{}, map[host.Token]*expr.Node{}}
	prefixes, whole := map[string]*expr.Node{"": g.waiting.start}, map[string]*expr.Node{}
	var all string
	for _, trigger := range triggers {
		switch t := trigger.(type) {
		case string:
			all += t
			if t == "" || len(all) > maxTriggerBytes {
				expr.Fail(expr.Nowhere, "a trigger cannot be empty, and all together may have %d bytes", maxTriggerBytes)
			}
			whole[t] = woken(g.machine.After(g.root, t))
			for end := 1; end < len(t); end++ {
				prefixes[t[:end]] = b.Table(true)
			}
		case host.Token:
			if g.vocab != nil && (t < 0 || int(t) >= g.vocab.Size()) {
				expr.Fail(expr.Nowhere, "the trigger %d is outside the vocabulary", t)
			} else if g.vocab != nil {
				g.waiting.tokens[t] = woken(g.machine.Union(g.machine.After(g.root, g.vocab.Piece(t)), g.machine.Next(g.root, g.symbolOf(t))))
			}
		}
	}
	// A trigger that is one token may be named as one in the grammar.
	for _, token := range g.named {
		if fed := g.machine.Next(g.root, g.symbolOf(token)); fed != expr.Nothing && g.vocab != nil && whole[g.vocab.Piece(token)] != nil {
			g.waiting.tokens[token] = g.machine.Union(fed, g.machine.After(g.root, g.vocab.Piece(token)))
		}
	}
	used := expr.Bytes(all)
	for prefix, state := range prefixes {
		g.waiting.states[state] = true
		b.Connect(state, expr.Span(0, 255).Minus(used), g.waiting.start)
		for symbol := range used.All {
			text := prefix + string([]byte{byte(symbol)})
			b.Connect(state, expr.One(symbol), cmp.Or(longestEnding(text, whole), longestEnding(text, prefixes)))
		}
	}
}

func longestEnding(text string, among map[string]*expr.Node) *expr.Node {
	for start := range len(text) + 1 {
		if n := among[text[start:]]; n != nil {
			return n
		}
	}
	return nil
}
