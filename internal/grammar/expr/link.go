package expr

import "slices"

// Link finishes a grammar, and returns the machine that runs it. It refuses left recursion, and
// cuts each part that can match no text, so that reading never leads into a dead end.
func (b *Builder) Link() *Machine {
	m := newMachine()
	m.Interrupt = b.Interrupt
	b.findEnds()
	b.findLiveness(m)
	return m
}

// IsDead reports whether a linked node matches no text.
func (n *Node) IsDead() bool { return n.liveness == dead }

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

// findEnds sets canEnd on each node. It visits only the parts that can come first in a node, so to
// meet a node that it is still visiting means left recursion.
func (b *Builder) findEnds() {
	const visiting, visited = 1, 2
	progress := make([]uint8, len(b.nodes))
	var openRules []*Node
	var canEnd func(n *Node) bool
	canEnd = func(n *Node) bool {
		if n.kind == table || progress[n.index()] == visited {
			return n.canEnd
		}
		if progress[n.index()] == visiting {
			b.failLeftRecursive(openRules[len(openRules)-1])
		}
		progress[n.index()] = visiting
		switch n.kind {
		case sequence, and:
			n.canEnd = canEnd(n.a) && canEnd(n.b)
		case minus:
			n.canEnd = canEnd(n.a) && !canEnd(n.b)
		case choice:
			for _, member := range n.members {
				if canEnd(member) {
					n.canEnd = true
				}
			}
		case repeat:
			n.canEnd = canEnd(n.a) || n.least == 0
		case rule:
			openRules = append(openRules, n)
			n.canEnd = canEnd(n.a)
			openRules = openRules[:len(openRules)-1]
		}
		progress[n.index()] = visited
		return n.canEnd
	}
	for _, n := range b.nodes {
		canEnd(n)
	}
}

func (b *Builder) failLeftRecursive(rule *Node) {
	const advice = `write a repetition, such as item ("," item)*`
	r := b.rules[rule]
	Fail(r.offset, "rule %s is left-recursive: it can begin with itself; %s", r.name, advice)
}

// findLiveness marks each node as live or dead. One pass in order decides all but the nodes that
// depend on a rule. Liveness then spreads to those from their parts, and any that it misses are dead.
func (b *Builder) findLiveness(m *Machine) {
	dependents := make([][]*Node, len(b.nodes)) // the undecided nodes that each node is a part of
	var liveNodes []*Node                       // those whose dependents are still to be looked at
	markLive := func(n *Node) {
		n.liveness = live
		liveNodes = append(liveNodes, n)
	}
	for _, n := range b.nodes {
		if n.kind == table || m.isLiveByParts(n) {
			markLive(n)
			continue
		}
		isUndecided := false
		for _, part := range n.parts() {
			if part.liveness == unknown {
				isUndecided = true
				dependents[part.index()] = append(dependents[part.index()], n)
			}
		}
		if !isUndecided {
			n.markDead()
		}
	}
	for len(liveNodes) > 0 {
		part := liveNodes[0]
		liveNodes = liveNodes[1:]
		for _, n := range dependents[part.index()] {
			// One live part is enough, except in a sequence.
			if n.liveness == unknown && (n.kind != sequence || m.isLiveByParts(n)) {
				markLive(n)
			}
		}
	}
	for _, n := range b.nodes {
		if n.liveness == unknown {
			n.markDead()
		}
	}
}

// isLiveByParts reports whether what is known of a node's parts shows that it matches some text.
func (m *Machine) isLiveByParts(n *Node) bool {
	switch n.kind {
	case sequence:
		return n.a.isLive() && n.b.isLive()
	case and, minus:
		return m.matchesSomething(n)
	}
	return n.canEnd || slices.ContainsFunc(n.parts(), (*Node).isLive)
}

func (n *Node) isLive() bool { return n.liveness == live }

// markDead also removes the node's edges, so that no text leads into it.
func (n *Node) markDead() {
	n.liveness = dead
	n.expanded = true
	n.edges = nil
}
