package expr

import "slices"

const (
	// maxWork bounds what one step of a very ambiguous grammar can cost, at about a tenth of a second.
	maxWork  = 2_000_000
	maxDepth = 20_000

	// These estimate the memory that the caches hold for each node, edge and member of a union.
	nodeBytes, edgeBytes, memberBytes = 200, 48, 16
)

// A Machine takes derivatives and remembers them. It is not safe for concurrent use. Its methods
// call [Fail] if a step takes too much work.
//
// The slow way to parse any grammar is to keep a stack for each way of reading the text so far, and
// there can be exponentially many. Here, stacks with the same top are joined into one, whose rest is
// the union of theirs. Only the tops are looked at, and there are few of those.
type Machine struct {
	interned map[nodeKey]*Node
	unions   map[string]*Node
	expanded []*Node
	lastID   uint64

	work, depth, bytes int
	key                []byte // a buffer for the keys of unions
	Interrupt
}

func newMachine() *Machine {
	// The machine's ids start well above the builder's.
	return &Machine{interned: map[nodeKey]*Node{}, unions: map[string]*Node{}, lastID: 2 * maxNodes}
}

// BeginStep resets the count of work, which is limited for each step.
func (m *Machine) BeginStep() { m.work, m.depth = 0, 0 }

// Bytes estimates the memory that the machine's caches hold.
func (m *Machine) Bytes() int { return m.bytes }

// ClearCache frees that memory. Nodes that the caller still holds stay valid.
func (m *Machine) ClearCache() {
	for _, n := range m.expanded {
		n.expanded = false
		n.edges = nil
	}
	m.interned = map[nodeKey]*Node{}
	m.unions = map[string]*Node{}
	m.expanded = nil
	m.bytes = 0
}

// CountWork records work, and calls [Fail] once there has been too much for one step.
func (m *Machine) CountWork(work int) {
	m.work += work
	m.Poll(work)
	if m.work > maxWork || m.depth > maxDepth {
		Fail(NoOffset, "it is too ambiguous or too deeply nested: one step is over the limit of work")
	}
}

// Next returns what is left of a node after a symbol, which may be Nothing.
func (m *Machine) Next(n *Node, symbol int) *Node {
	edges := m.Edges(n)
	for i := range edges {
		if edges[i].On.Has(symbol) {
			return edges[i].To
		}
	}
	return Nothing
}

// After is Next for each byte of a text.
func (m *Machine) After(n *Node, text string) *Node {
	for i := range len(text) {
		n = m.Next(n, int(text[i]))
	}
	return n
}

// Edges returns all of a node's derivatives. They are read-only.
func (m *Machine) Edges(n *Node) []Edge {
	if !n.expanded {
		m.depth++
		m.CountWork(1)
		n.edges = m.derive(n)
		m.depth--
		n.expanded = true
		m.expanded = append(m.expanded, n)
		m.bytes += edgeBytes * cap(n.edges)
	}
	return n.edges
}

func (m *Machine) derive(n *Node) []Edge {
	switch n.kind {
	case rule:
		return m.Edges(n.a)
	case sequence, stack:
		if n.a.canEnd {
			return m.merge(m.edgesThen(n.a, n.b, m.Edges(n.b)))
		}
		return m.edgesThen(n.a, n.b, nil)
	case repeat:
		return m.edgesThen(n.a, m.countDown(n), nil)
	case and, minus:
		return slices.DeleteFunc(m.product(n), func(e Edge) bool { return !m.matchesSomething(e.To) })
	}
	var edges []Edge
	for _, member := range n.members {
		edges = append(edges, m.Edges(member)...)
	}
	return m.merge(edges)
}

// edgesThen returns the edges of top followed by rest, and appends more to them.
func (m *Machine) edgesThen(top, rest *Node, more []Edge) []Edge {
	own := m.Edges(top)
	edges := make([]Edge, 0, len(own)+len(more))
	for i := range own {
		edges = append(edges, Edge{own[i].On, m.push(own[i].To, rest)})
	}
	return append(edges, more...)
}

// countDown returns what is left of a repetition after one round.
func (m *Machine) countDown(n *Node) *Node {
	least, most := max(0, n.least-1), n.most
	if most != Unbounded {
		most--
	}
	switch {
	case most == 0:
		return Empty
	case least == n.least && most == n.most:
		return n
	}
	return m.intern(nodeKey{kind: repeat, a: n.a, least: least, most: most}, least == 0 || n.a.canEnd)
}

// merge turns edges into ones that share no symbol. A symbol that several had leads to the union of
// their targets.
func (m *Machine) merge(edges []Edge) (merged []Edge) {
	var seen, shared Set
	for i := range edges {
		shared = shared.Or(seen.And(edges[i].On))
		seen = seen.Or(edges[i].On)
	}
	m.CountWork(len(edges))
	if shared.IsEmpty() {
		return edges
	}
	// Split the shared symbols into parts, until each edge has all of a part or none of it.
	parts := append(make([]Set, 0, 16), shared)
	for i := range edges {
		on := &edges[i].On
		merged = addEdge(merged, on.Minus(shared), edges[i].To)
		for j := range parts {
			if !parts[j].intersects(on) {
				continue
			}
			if outside := parts[j].Minus(*on); !outside.IsEmpty() {
				parts[j] = parts[j].And(*on)
				parts = append(parts, outside)
			}
		}
	}
	m.CountWork(len(parts) * len(edges) / 16)
	targets := make([]*Node, 0, 16)
	for j := range parts {
		targets = targets[:0]
		for i := range edges {
			if parts[j].intersects(&edges[i].On) {
				targets = append(targets, edges[i].To)
			}
		}
		merged = addEdge(merged, parts[j], m.Union(targets...))
	}
	return merged
}

// Relax returns a node that allows the same next horizon characters as n, which must not be dead. It
// removes the upper limit of a repetition at the top, if so few characters cannot reach that limit.
// Many states then relax to one node.
func (m *Machine) Relax(n *Node, horizon int) *Node {
	m.depth++
	defer func() { m.depth-- }()
	m.CountWork(1)
	switch n.kind {
	case repeat:
		if n.least == 0 && int(n.most) > horizon && n.most != Unbounded {
			return m.intern(nodeKey{kind: repeat, a: n.a, most: Unbounded}, true)
		}
	case rule:
		if body := m.Relax(n.a, horizon); body != n.a {
			return body
		}
	case sequence, stack:
		if top := m.Relax(n.a, horizon); top != n.a {
			return m.stack(top, n.b)
		}
	}
	return n
}
