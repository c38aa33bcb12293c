package grammar

import (
	"slices"

	"github.com/wasmsample/wasmsample/internal/grammar/expr"
)

// A reach says that a state can read any run of an alphabet's characters, up to a length.
type reach struct {
	length int
	// exact is set if it can read no longer one.
	exact bool
}

// A stride is what one character of an alphabet does to a state.
type stride struct {
	to  []*expr.Node
	all bool // every character leads somewhere
}

type reachKey struct {
	state    *expr.Node
	alphabet int
}

// allowWholesale adds what a state allows of a slice, if it can tell that without a walk.
func (g *Grammar) allowWholesale(mask []byte, n *expr.Node, s *slice) bool {
	spaces := 0
	if s.spaced {
		n, spaces = g.machine.Next(n, ' '), 1
		if n == expr.Nothing {
			return true
		}
	}
	r := g.reach(n, s.alphabet)
	if length := min(r.length+spaces, sliceDepth); r.exact || length == sliceDepth {
		if length > spaces {
			toggle(mask, s.upTo[length])
		}
		return true
	}
	return false
}

func (g *Grammar) reach(n *expr.Node, alphabet int) reach {
	key := reachKey{n, alphabet}
	r, known := g.cache.reaches[key]
	if !known {
		r = g.findReach(n, alphabet)
		g.cache.reaches[key], g.cache.bytes = r, g.cache.bytes+entryBytes
	}
	return r
}

func (g *Grammar) findReach(n *expr.Node, alphabet int) reach {
	if !g.stride(n, alphabet).all {
		return reach{exact: g.stride(n, alphabet).to == nil}
	}
	// What is true of the top of a stack holds wherever that stands, and so is often known already.
	for head := range n.Heads {
		if g.reach(head, alphabet).length == sliceDepth {
			return reach{length: sliceDepth}
		}
	}
	const widest = 256 // states, beyond which a walk is cheaper
	states := []*expr.Node{n}
	for length := range sliceDepth {
		var next []*expr.Node
		all := true
		for _, state := range states {
			s := g.stride(state, alphabet)
			all, next = all && s.all, including(next, s.to...)
		}
		if !all || len(next) > widest {
			return reach{length, next == nil}
		}
		if slices.Equal(next, states) {
			break
		}
		states = next
	}
	return reach{length: sliceDepth}
}

func including(set []*expr.Node, more ...*expr.Node) []*expr.Node {
	for _, n := range more {
		if !slices.Contains(set, n) {
			set = append(set, n)
		}
	}
	return set
}

func (g *Grammar) stride(n *expr.Node, alphabet int) stride {
	key := reachKey{n, alphabet}
	s, known := g.cache.strides[key]
	if !known {
		s.all = true
		g.follow(&s, n, letters[alphabet])
		g.cache.strides[key], g.cache.bytes = s, g.cache.bytes+2*entryBytes
	}
	return s
}

// follow reads the bytes of each character that a table matches.
func (g *Grammar) follow(s *stride, n, table *expr.Node) {
	if table == expr.Empty {
		s.to = including(s.to, n)
		return
	}
	edges := g.machine.Edges(n)
	for _, wanted := range g.machine.Edges(table) {
		missing := wanted.On
		for i := range edges {
			if !edges[i].On.And(wanted.On).IsEmpty() {
				missing = missing.Minus(edges[i].On)
				g.follow(s, edges[i].To, wanted.To)
			}
		}
		s.all = s.all && missing.IsEmpty()
	}
}
