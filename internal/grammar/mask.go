package grammar

import (
	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/grammar/expr"
)

// mask returns the tokens that a state allows.
func (g *Grammar) mask(n *expr.Node) []byte {
	c, x := &g.cache, g.index
	if known := c.masks[n]; known != nil {
		return known
	}
	if c.masks == nil {
		c.allocate(x)
	}
	c.bytes += entryBytes
	// Each character of a bounded string leads to a new state. While no token is long enough to reach the
	// bound, all those states share one mask.
	longestToken := max(sliceDepth, x.long.depth, x.control.depth)
	relaxed := g.machine.Relax(n, longestToken)
	if relaxed != n {
		c.masks[n] = g.mask(relaxed)
		return c.masks[n]
	}
	// Nearer to the bound, they still share the part of the mask that has the short tokens.
	mask := c.scratch
	relaxed = g.machine.Relax(n, sliceDepth)
	if known := c.shortMasks[relaxed]; known != nil {
		copy(mask, known)
	} else {
		g.allowShort(mask, relaxed)
		if relaxed != n {
			c.shortMasks[relaxed] = c.intern(mask)
		}
	}
	g.walk(mask, n, &x.long)
	g.allowSpecial(mask, n)
	unset(mask, x.spareToken())
	c.masks[n] = c.intern(mask)
	return c.masks[n]
}

// allowShort starts a mask with the tokens of up to sliceDepth characters.
func (g *Grammar) allowShort(mask []byte, n *expr.Node) {
	clear(mask)
	for i := range g.index.slices {
		g.allowSlice(mask, n, &g.index.slices[i])
	}
	g.walk(mask, n, &g.index.rest)
}

// allowSlice adds what a state allows of a slice. It walks the slice's trie only if a token's length
// does not decide whether it is allowed.
func (g *Grammar) allowSlice(mask []byte, n *expr.Node, s *slice) {
	afterSpace, spaces := n, 0
	if s.spaced {
		afterSpace = g.machine.Next(n, ' ')
		if afterSpace == expr.Nothing {
			return
		}
		spaces = 1
	}
	r := g.reach(afterSpace, s.alphabet)
	length := min(r.length+spaces, sliceDepth)
	switch {
	case !r.exact && length < sliceDepth:
		g.walk(mask, n, &s.trie)
	case length > spaces:
		addDisjoint(mask, s.upTo[length])
	}
}

// allowSpecial adds the tokens that are allowed for what they are, not for their text.
func (g *Grammar) allowSpecial(mask []byte, n *expr.Node) {
	x := g.index
	isWaiting := g.triggers.isWaiting[n]
	if isWaiting || g.kind == GBNF {
		g.walk(mask, n, &x.control)
	}
	if isWaiting {
		addDisjoint(mask, x.textless)
	}
	if g.machine.Next(n, expr.OtherToken) != expr.Nothing {
		for i := range mask {
			mask[i] = ^(x.endings[i] | x.textless[i])
		}
	}
	if n.CanEnd() {
		addDisjoint(mask, x.endings)
	}
	// A token that the grammar or a trigger names may be an exception to all of the above.
	decide := func(token host.Token) {
		unset(mask, token)
		if g.after(n, token) != expr.Nothing {
			set(mask, token)
		}
	}
	for _, token := range g.named {
		decide(token)
	}
	for token := range g.triggers.afterToken {
		decide(token)
	}
}

// walk sets the bit of each token in a trie that a state can read to its end.
func (g *Grammar) walk(mask []byte, n *expr.Node, t *trie) {
	c := &g.cache
	if len(c.path) <= t.depth {
		c.path = make([]*row, t.depth+1)
	}
	path := c.path
	path[0] = g.row(c.number(n))
	var firstBytes expr.Set
	for _, e := range g.machine.Edges(n) {
		firstBytes = firstBytes.Or(e.On)
	}
	firstBytes = firstBytes.WithoutTokens()
	for first := range firstBytes.All {
		nodes := t.nodes[:t.first[first+1]]
		for i := int(t.first[first]); i < len(nodes); {
			node := &nodes[i]
			depth := node.depth()
			next := path[depth][node.symbol()]
			if next == 0 {
				i = int(node.after) // skip every token with this prefix
				continue
			}
			set(mask, node.token)
			i++
			if hasChildren := i < int(node.after); hasChildren {
				nextRow := c.rows[next] // the usual case is kept free of a call
				if nextRow == nil {
					nextRow = g.row(next)
				}
				path[depth+1] = nextRow
			}
		}
	}
}
