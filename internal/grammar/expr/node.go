// Package expr is the form that every kind of grammar is compiled to, and the machine that runs it.
//
// An expression stands for a set of texts. Reading a byte leaves the expression for what may still
// follow, which is its derivative. So a parser's whole state is one immutable node, and since equal
// nodes are made only once, the states that a text passes through form an automaton that is built
// as it is needed.
package expr

import "math"

// Unbounded stands for the greatest count of a repetition that has no upper limit.
const Unbounded = math.MaxInt32

type kind uint8

const (
	// A grammar is made of these.
	table    kind = iota // its edges are given
	sequence             // a, then b
	choice               // any of the members
	repeat               // a, from least to most times
	rule                 // a, which may contain the rule
	and                  // both a and b, which contain no rule
	minus                // a but not b, likewise

	// The machine also makes these. They mean the same as sequence and choice, but are kept in a normal form.
	stack
	union
)

// liveness says whether a node matches any text at all.
type liveness uint8

const (
	unknown liveness = iota
	live             // it matches some text
	dead
)

// A Node is an expression. Only its caches change once it is linked.
type Node struct {
	kind        kind
	liveness    liveness
	canEnd      bool // it matches the empty text
	expanded    bool // its edges are known
	least, most int32
	id          uint64
	a, b        *Node
	members     []*Node
	edges       []Edge
}

// An Edge leads to what is left after any of some symbols. A node's edges share no symbol, and
// each leads to a node that matches some text.
type Edge struct {
	On Set
	To *Node
}

var (
	// Empty matches only the empty text.
	Empty = &Node{liveness: live, canEnd: true, expanded: true, id: 1}
	// Nothing matches no text.
	Nothing = &Node{liveness: dead, expanded: true}
)

// CanEnd reports whether a linked node matches the empty text.
func (n *Node) CanEnd() bool { return n.canEnd }

// Heads yields the top of each stack in a node. Whatever a top can read, the node can read too.
func (n *Node) Heads(yield func(*Node) bool) {
	members := n.members
	if n.kind != union {
		members = []*Node{n}
	}
	for _, member := range members {
		if member.kind == stack && !yield(member.a) {
			return
		}
	}
}

// addEdge keeps one edge for each target.
func addEdge(edges []Edge, on Set, to *Node) []Edge {
	if to == Nothing || on.IsEmpty() {
		return edges
	}
	for i := range edges {
		if edges[i].To == to {
			edges[i].On = edges[i].On.Or(on)
			return edges
		}
	}
	return append(edges, Edge{on, to})
}
