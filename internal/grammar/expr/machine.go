package expr

import (
	"cmp"
	"encoding/binary"
	"slices"
)

const (
	// maxWork bounds what one step of a very ambiguous grammar can cost, at about a tenth of a second.
	maxWork  = 2_000_000
	maxDepth = 20_000

	// These are about what the caches hold for each.
	nodeBytes, edgeBytes = 200, 48
)

// A Machine takes derivatives and remembers them. It is not safe for concurrent use. Its methods
// call [Fail] if a step takes too much work.
//
// The slow way to parse any grammar is to keep a stack for each way of reading the text so far, and
// there can be exponentially many. Here, stacks with the same top are joined into one, whose rest is
// the union of theirs. Only the tops are looked at, and there are few of those.
type Machine struct {
	pairs    map[pair]*Node
	unions   map[string]*Node
	expanded []*Node
	lastID   uint64

	work, depth, bytes int
	key                []byte
}

type pair struct {
	a, b        *Node
	least, most int32
	kind        kind
}

func newMachine() *Machine {
	return &Machine{pairs: map[pair]*Node{}, unions: map[string]*Node{}, lastID: 2 * maxNodes}
}

// Begin starts a step, with a fresh allowance of work.
func (m *Machine) Begin() { m.work, m.depth = 0, 0 }

// Bytes estimates the size of what it remembers.
func (m *Machine) Bytes() int { return m.bytes }

// Forget frees that. Nodes that are still held stay valid.
func (m *Machine) Forget() {
	for _, n := range m.expanded {
		n.expanded, n.edges = false, nil
	}
	m.pairs, m.unions, m.expanded, m.bytes = map[pair]*Node{}, map[string]*Node{}, nil, 0
}

// Spend counts work towards the limit of a step.
func (m *Machine) Spend(work int) {
	m.work += work
	if m.work > maxWork || m.depth > maxDepth {
		Fail(Nowhere, "it is too ambiguous or too deeply nested: one step is over the limit of work")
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
		m.Spend(1)
		n.edges = m.derive(n)
		m.depth--
		n.expanded, m.expanded, m.bytes = true, append(m.expanded, n), m.bytes+edgeBytes*cap(n.edges)
	}
	return n.edges
}

func (m *Machine) derive(n *Node) []Edge {
	switch n.kind {
	case rule:
		return m.Edges(n.a)
	case sequence, stack:
		if n.a.canEnd {
			return m.merge(m.pushed(n.a, n.b, m.Edges(n.b)))
		}
		return m.pushed(n.a, n.b, nil)
	case repeat:
		return m.pushed(n.a, m.countDown(n), nil)
	case and, minus:
		return slices.DeleteFunc(m.product(n), func(e Edge) bool { return !m.matchesSomething(e.To) })
	}
	var edges []Edge
	for _, member := range n.members {
		edges = append(edges, m.Edges(member)...)
	}
	return m.merge(edges)
}

// pushed returns the edges of top, each followed by rest, and then some more.
func (m *Machine) pushed(top, rest *Node, more []Edge) []Edge {
	own := m.Edges(top)
	edges := make([]Edge, 0, len(own)+len(more))
	for i := range own {
		edges = append(edges, Edge{own[i].On, m.push(own[i].To, rest)})
	}
	return append(edges, more...)
}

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
	return m.pair(pair{kind: repeat, a: n.a, least: least, most: most}, least == 0 || n.a.canEnd)
}

// merge makes edges that share no symbol.
func (m *Machine) merge(edges []Edge) (merged []Edge) {
	var seen, shared Set
	for i := range edges {
		shared, seen = shared.Or(seen.And(edges[i].On)), seen.Or(edges[i].On)
	}
	m.Spend(len(edges))
	if shared.IsEmpty() {
		return edges
	}
	parts := append(make([]Set, 0, 16), shared)
	for i := range edges {
		on := &edges[i].On
		merged = addEdge(merged, on.Minus(shared), edges[i].To)
		for j := range parts {
			if parts[j].meets(on) {
				if outside := parts[j].Minus(*on); !outside.IsEmpty() {
					parts[j] = parts[j].And(*on)
					parts = append(parts, outside)
				}
			}
		}
	}
	m.Spend(len(parts) * len(edges) / 16)
	targets := make([]*Node, 0, 16)
	for j := range parts {
		targets = targets[:0]
		for i := range edges {
			if parts[j].meets(&edges[i].On) {
				targets = append(targets, edges[i].To)
			}
		}
		merged = addEdge(merged, parts[j], m.Union(targets...))
	}
	return merged
}

func (m *Machine) pair(p pair, canEnd bool) *Node {
	m.Spend(2)
	n := m.pairs[p]
	if n == nil {
		n = m.add(&Node{kind: p.kind, a: p.a, b: p.b, least: p.least, most: p.most, canEnd: canEnd})
		m.pairs[p] = n
	}
	return n
}

func (m *Machine) add(n *Node) *Node {
	m.Spend(4)
	m.lastID++
	n.id, m.bytes = m.lastID, m.bytes+nodeBytes+16*len(n.members)
	return n
}

func isStack(n *Node) bool { return n.kind == stack }

// push returns top followed by rest, with the tops of any stacks in it still at the top, so that
// the work of a step does not grow with the depth of nesting.
func (m *Machine) push(top, rest *Node) *Node {
	if top.kind == union && rest != Empty && slices.ContainsFunc(top.members, isStack) {
		return m.distribute(top.members, rest)
	}
	return m.stack(top, rest)
}

// stack leaves a union whole, since spelling out the ways through nested ones is exponential.
func (m *Machine) stack(top, rest *Node) *Node {
	switch {
	case top == Empty:
		return rest
	case rest == Empty:
		return top
	case top.kind == stack:
		return m.stack(top.a, m.stack(top.b, rest))
	}
	return m.pair(pair{kind: stack, a: top, b: rest}, top.canEnd && rest.canEnd)
}

// distribute leaves the members that are no stacks together, since their derivatives then serve
// wherever they stand, as a lexer's states would.
func (m *Machine) distribute(members []*Node, rest *Node) *Node {
	var plain, pushed []*Node
	for _, member := range members {
		if isStack(member) {
			pushed = append(pushed, m.stack(member, rest))
		} else {
			plain = append(plain, member)
		}
	}
	if plain != nil {
		pushed = append(pushed, m.stack(m.gather(plain), rest))
	}
	return m.Union(pushed...)
}

func byID(a, b *Node) int { return cmp.Compare(a.id, b.id) }

// flatten returns the members of a union of nodes, in order and once each.
func (m *Machine) flatten(nodes []*Node) []*Node {
	members := make([]*Node, 0, len(nodes)+2)
	for _, n := range nodes {
		if n.kind == union {
			members = append(members, n.members...)
		} else if n != Nothing {
			members = append(members, n)
		}
	}
	m.Spend(len(members))
	slices.SortFunc(members, byID)
	return slices.Compact(members)
}

// Union matches what any of the nodes does.
func (m *Machine) Union(nodes ...*Node) *Node {
	members := m.flatten(nodes)
	var stacks []*Node
	members = slices.DeleteFunc(members, func(n *Node) bool {
		if isStack(n) {
			stacks = append(stacks, n)
		}
		return isStack(n)
	})
	slices.SortFunc(stacks, func(a, b *Node) int { return byID(a.a, b.a) })
	for len(stacks) > 0 {
		joined, count := stacks[0], 1
		for count < len(stacks) && stacks[count].a == joined.a {
			count++
		}
		if count > 1 {
			rests := make([]*Node, count)
			for i := range rests {
				rests[i] = stacks[i].b
			}
			joined = m.stack(joined.a, m.gather(rests))
		}
		members, stacks = append(members, joined), stacks[count:]
	}
	return m.gather(members)
}

// gather is Union without the joining, which would otherwise go all the way down.
func (m *Machine) gather(nodes []*Node) *Node {
	members := m.flatten(nodes)
	if len(members) < 2 {
		return append(members, Nothing)[0]
	}
	m.key = m.key[:0]
	for _, member := range members {
		m.key = binary.LittleEndian.AppendUint64(m.key, member.id)
	}
	n := m.unions[string(m.key)]
	if n == nil {
		n = m.add(&Node{kind: union, members: members, canEnd: slices.ContainsFunc(members, (*Node).CanEnd)})
		m.unions[string(m.key)] = n
	}
	return n
}

// Relax returns a node that reads any text of up to horizon characters just as n does. It lifts the
// counts at its top that such a text cannot use up, so many states relax to the same one.
func (m *Machine) Relax(n *Node, horizon int) *Node {
	m.depth++
	defer func() { m.depth-- }()
	m.Spend(1)
	switch n.kind {
	case repeat:
		if n.least == 0 && int(n.most) > horizon && n.most != Unbounded {
			return m.pair(pair{kind: repeat, a: n.a, most: Unbounded}, true)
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
