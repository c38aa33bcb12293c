package grammar

import (
	"slices"

	"github.com/wasmsample/wasmsample/internal/grammar/expr"
)

// A reach says that a state can read any run of an alphabet's characters, up to a length.
type reach struct {
	length int
	// exact is set if the state can read no run that is longer.
	exact bool
}

// A stride is what one character of an alphabet does to a state.
type stride struct {
	to  []*expr.Node // the states to which some character leads
	all bool         // every character is allowed
}

type reachKey struct {
	state    *expr.Node
	alphabet int
}

func (g *Grammar) reach(n *expr.Node, alphabet int) reach {
	key := reachKey{n, alphabet}
	r, known := g.cache.reaches[key]
	if !known {
		r = g.findReach(n, alphabet)
		g.cache.reaches[key] = r
		g.cache.bytes += entryBytes
	}
	return r
}

func (g *Grammar) findReach(n *expr.Node, alphabet int) reach {
	first := g.stride(n, alphabet)
	if !first.all {
		return reach{exact: first.to == nil}
	}
	// A stack reaches at least as far as its top. Many stacks share a top, so its reach is often cached.
	for head := range n.Heads {
		if g.reach(head, alphabet).length == sliceDepth {
			return reach{length: sliceDepth}
		}
	}
	const maxStates = 256 // beyond which a walk is cheaper
	states := []*expr.Node{n}
	for length := range sliceDepth {
		var next []*expr.Node
		all := true
		for _, state := range states {
			s := g.stride(state, alphabet)
			all = all && s.all
			next = appendMissing(next, s.to...)
		}
		if !all || len(next) > maxStates {
			return reach{length: length, exact: next == nil}
		}
		if slices.Equal(next, states) {
			break
		}
		states = next
	}
	return reach{length: sliceDepth}
}

func appendMissing(set []*expr.Node, more ...*expr.Node) []*expr.Node {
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
		g.follow(&s, n, alphabetNodes[alphabet])
		g.cache.strides[key] = s
		g.cache.bytes += 2 * entryBytes
	}
	return s
}

// follow reads, from a state, the bytes of each character that a table matches. It records in s where
// they lead.
func (g *Grammar) follow(s *stride, n, table *expr.Node) {
	if table == expr.Empty {
		s.to = appendMissing(s.to, n)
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
