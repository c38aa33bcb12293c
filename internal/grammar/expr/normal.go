package expr

import (
	"cmp"
	"encoding/binary"
	"slices"
)

// This file makes the nodes that reading needs. They are kept in a normal form and made only once, so
// that equal states are usually the same pointer.

// A nodeKey identifies a node that has at most two parts.
type nodeKey struct {
	a, b        *Node
	least, most int32
	kind        kind
}

// intern returns the one node that has a key.
func (m *Machine) intern(key nodeKey, canEnd bool) *Node {
	m.CountWork(2)
	n := m.interned[key]
	if n == nil {
		n = m.add(&Node{kind: key.kind, a: key.a, b: key.b, least: key.least, most: key.most, canEnd: canEnd})
		m.interned[key] = n
	}
	return n
}

func (m *Machine) add(n *Node) *Node {
	m.CountWork(4)
	m.lastID++
	n.id = m.lastID
	m.bytes += nodeBytes + memberBytes*len(n.members)
	return n
}

func isStack(n *Node) bool { return n.kind == stack }

// push returns top followed by rest. If top is a union of stacks, their tops stay at the top, so that
// the work of a step does not grow with the depth of nesting.
func (m *Machine) push(top, rest *Node) *Node {
	if top.kind == union && rest != Empty && slices.ContainsFunc(top.members, isStack) {
		return m.distribute(top.members, rest)
	}
	return m.stack(top, rest)
}

// stack returns top followed by rest. It leaves a union whole, since there can be exponentially many
// ways through nested unions.
func (m *Machine) stack(top, rest *Node) *Node {
	switch {
	case top == Empty:
		return rest
	case rest == Empty:
		return top
	case top.kind == stack:
		return m.stack(top.a, m.stack(top.b, rest))
	}
	return m.intern(nodeKey{kind: stack, a: top, b: rest}, top.canEnd && rest.canEnd)
}

// distribute pushes each member of a union onto rest. The members that are not stacks stay together as
// one top, since its derivatives can then be reused wherever it occurs, as a lexer's states would be.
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
		pushed = append(pushed, m.stack(m.plainUnion(plain), rest))
	}
	return m.Union(pushed...)
}

func byID(a, b *Node) int { return cmp.Compare(a.id, b.id) }

// flatten returns the members of a union of nodes, in order and once each.
func (m *Machine) flatten(nodes []*Node) []*Node {
	members := make([]*Node, 0, len(nodes)+2)
	for _, n := range nodes {
		switch {
		case n.kind == union:
			members = append(members, n.members...)
		case n != Nothing:
			members = append(members, n)
		}
	}
	m.CountWork(len(members))
	slices.SortFunc(members, byID)
	return slices.Compact(members)
}

// Union matches what any of the nodes does. It joins the stacks that have the same top.
func (m *Machine) Union(nodes ...*Node) *Node {
	all := m.flatten(nodes)
	members := all[:0]
	var stacks []*Node
	for _, n := range all {
		if isStack(n) {
			stacks = append(stacks, n)
		} else {
			members = append(members, n)
		}
	}
	slices.SortFunc(stacks, func(x, y *Node) int { return byID(x.a, y.a) })
	for len(stacks) > 0 {
		count := 1
		for count < len(stacks) && stacks[count].a == stacks[0].a {
			count++
		}
		members = append(members, m.join(stacks[:count]))
		stacks = stacks[count:]
	}
	return m.plainUnion(members)
}

// join turns stacks that have the same top into one, whose rest is the union of theirs.
func (m *Machine) join(stacks []*Node) *Node {
	if len(stacks) == 1 {
		return stacks[0]
	}
	rests := make([]*Node, len(stacks))
	for i, n := range stacks {
		rests[i] = n.b
	}
	return m.stack(stacks[0].a, m.plainUnion(rests))
}

// plainUnion is Union without the joining, which would otherwise recurse to the bottom of the stacks.
func (m *Machine) plainUnion(nodes []*Node) *Node {
	members := m.flatten(nodes)
	switch len(members) {
	case 0:
		return Nothing
	case 1:
		return members[0]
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
