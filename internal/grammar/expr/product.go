package expr

// product returns the edges of an and or a minus, of which some may lead to no text.
func (m *Machine) product(n *Node) (edges []Edge) {
	left, right := m.Edges(n.a), m.Edges(n.b)
	m.Spend(1 + len(left)*len(right)/16)
	for i := range left {
		alone := left[i].On
		for j := range right {
			if left[i].On.meets(&right[j].On) {
				alone = alone.Minus(right[j].On)
				edges = addEdge(edges, left[i].On.And(right[j].On), m.combine(n.kind, left[i].To, right[j].To))
			}
		}
		if n.kind == minus {
			edges = addEdge(edges, alone, left[i].To)
		}
	}
	return edges
}

func (m *Machine) combine(k kind, a, b *Node) *Node {
	canEnd := a.canEnd && b.canEnd == (k == and)
	switch {
	case a != Empty && (b != Empty || k == minus):
		return m.pair(pair{kind: k, a: a, b: b}, canEnd)
	case canEnd:
		return Empty
	}
	return Nothing
}

// distance guesses how much a node must still read, by the counts near its top.
func distance(n *Node, depth int) int {
	switch {
	case n.canEnd:
		return 0
	case n.kind == repeat:
		return int(n.least)
	case depth == 0 || n.a == nil || n.b == nil:
		return 1
	}
	return distance(n.a, depth-1) + distance(n.b, depth-1)
}

// matchesSomething searches for a way to end. Only an and or a minus can lack one. It goes breadth
// first, but straight on wherever that counts down a least length.
func (m *Machine) matchesSomething(start *Node) bool {
	plainlyDoes := func(n *Node) bool { return n.canEnd || n.life == live || n.kind != and && n.kind != minus }
	if start.life == dead || plainlyDoes(start) {
		return start.life != dead
	}
	queue, cameFrom := []*Node{start}, map[*Node]*Node{start: nil}
	for i := 0; i < len(queue); i++ {
		const depth = 4
		found, nearest := len(queue), distance(queue[i], depth)
		for _, e := range m.product(queue[i]) {
			if plainlyDoes(e.To) {
				for n := queue[i]; n != nil; n = cameFrom[n] {
					n.life = live
				}
				return true
			}
			if _, seen := cameFrom[e.To]; !seen && e.To.life != dead {
				queue, cameFrom[e.To] = append(queue, e.To), queue[i]
			}
		}
		for j := found; j < len(queue); j++ {
			if d := distance(queue[j], depth); d < nearest {
				nearest, queue[i+1], queue[j] = d, queue[j], queue[i+1]
			}
		}
	}
	for _, n := range queue {
		n.life = dead
	}
	return false
}
