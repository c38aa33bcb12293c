// Package expr is the form that every kind of grammar is compiled to, and the machine that runs it.
//
// An expression stands for a set of texts. Reading a byte leaves the expression for what may still
// follow, which is its derivative. So a parser's whole state is one immutable node, and since equal
// nodes are made only once, the states that a text passes through form an automaton that is built
// as it is needed.
package expr

import (
	"fmt"
	"math"
)

// Unbounded is the greatest count of a repetition that has none.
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

	// Reading makes these too. They mean the same as sequence and choice, but are kept in a normal form.
	stack
	union
)

type life uint8

const (
	unknown life = iota
	live         // it matches some text
	dead
)

// A Node is an expression. Only its caches change once it is linked.
type Node struct {
	kind        kind
	life        life
	canEnd      bool
	expanded    bool // edges are known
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
	Empty = &Node{life: live, canEnd: true, expanded: true, id: 1}
	// Nothing matches no text.
	Nothing = &Node{life: dead, expanded: true}
)

// CanEnd reports whether a linked node matches the empty text.
func (n *Node) CanEnd() bool { return n.canEnd }

// Heads calls yield with expressions that a node can start with, whatever follows them.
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

// An Error is a mistake in a grammar, or a limit that it is past.
type Error struct {
	// Offset is that of the byte in the source, or Nowhere.
	Offset int
	Err    error
}

// Nowhere is the offset of an error that has no place.
const Nowhere = -1

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Fail unwinds to [Catch], since any step of these deep recursions can reach a limit.
func Fail(offset int, format string, args ...any) {
	panic(&Error{offset, fmt.Errorf(format, args...)})
}

// Catch turns a call of Fail into an error, when it is deferred.
func Catch(err *error) {
	switch r := recover().(type) {
	case nil:
	case *Error:
		*err = r
	default:
		panic(r)
	}
}
