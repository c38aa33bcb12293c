package expr

import "slices"

// Link finishes a grammar, and returns the machine that runs it. It refuses left recursion, and
// cuts each part that can match no text, so that reading never leads into a dead end.
func (b *Builder) Link() *Machine {
	m := newMachine()
	b.findEnds()
	b.findLife(m)
	return m
}

// IsDead reports whether a linked node matches no text.
func (n *Node) IsDead() bool { return n.life == dead }

func (n *Node) parts() []*Node {
	switch n.kind {
	case table:
		return nil
	case choice:
		return n.members
	case repeat, rule:
		return []*Node{n.a}
	}
	return []*Node{n.a, n.b}
}

// index is a node's place in the builder's list.
func (n *Node) index() int { return int(n.id - Empty.id - 1) }

// findEnds looks only at what can come first in each node, so meeting a node again is left recursion.
func (b *Builder) findEnds() {
	const started, done = 1, 2
	progress := make([]uint8, len(b.nodes))
	var open []*Node // rules
	var canEnd func(n *Node) bool
	canEnd = func(n *Node) bool {
		if n.kind == table || progress[n.index()] == done {
			return n.canEnd
		}
		if progress[n.index()] == started {
			r := b.rules[open[len(open)-1]]
			Fail(r.offset, "rule %s is left-recursive: it can begin with itself; write a repetition, such as item (\",\" item)*", r.name)
		}
		progress[n.index()] = started
		switch n.kind {
		case sequence:
			n.canEnd = canEnd(n.a) && canEnd(n.b)
		case choice:
			for _, member := range n.members {
				n.canEnd = canEnd(member) || n.canEnd
			}
		case repeat:
			n.canEnd = canEnd(n.a) || n.least == 0
		case rule:
			open = append(open, n)
			n.canEnd, open = canEnd(n.a), open[:len(open)-1]
		default:
			n.canEnd = canEnd(n.a) && canEnd(n.b) == (n.kind == and)
		}
		progress[n.index()] = done
		return n.canEnd
	}
	for _, n := range b.nodes {
		canEnd(n)
	}
}

// findLife settles the nodes in order, and then lets life spread through those that wait on a rule.
func (b *Builder) findLife(m *Machine) {
	isLive := func(n *Node) bool { return n.life == live }
	lives := func(n *Node) bool {
		switch n.kind {
		case sequence:
			return isLive(n.a) && isLive(n.b)
		case and, minus:
			return m.matchesSomething(n)
		}
		return n.canEnd || slices.ContainsFunc(n.parts(), isLive)
	}
	waiting := make([][]*Node, len(b.nodes)) // on each node
	var born []*Node
	for _, n := range b.nodes {
		if n.kind == table {
			born = append(born, n)
			continue
		}
		if lives(n) {
			n.life, born = live, append(born, n)
			continue
		}
		undecided := false
		for _, part := range n.parts() {
			if part.life == unknown {
				undecided, waiting[part.index()] = true, append(waiting[part.index()], n)
			}
		}
		if !undecided {
			n.kill()
		}
	}
	for i := 0; i < len(born); i++ {
		for _, n := range waiting[born[i].index()] {
			if n.life == unknown && (n.kind != sequence || lives(n)) {
				n.life, born = live, append(born, n)
			}
		}
	}
	for _, n := range b.nodes {
		if n.life == unknown {
			n.kill()
		}
	}
}

func (n *Node) kill() { n.life, n.expanded, n.edges = dead, true, nil }
