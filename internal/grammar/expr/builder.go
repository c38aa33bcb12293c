package expr

import "slices"

const (
	// maxNodes bounds a grammar at about 100 MB.
	maxNodes = 500_000
	// maxBuildWork bounds the time to compile one, at a fraction of a second.
	maxBuildWork = 20_000_000
	// workPerNode is about what making a node costs.
	workPerNode = 4
)

// A Builder makes the nodes of one grammar. The zero value is ready.
type Builder struct {
	nodes      []*Node // each comes after its parts, except that a rule comes before its body
	rules      map[*Node]ruleName
	tables     map[string]*Node
	characters map[string]*Node
	work       int
	Interrupt
}

type ruleName struct {
	name   string
	offset int
}

// CountWork records work that makes no node, and calls [Fail] once there has been too much.
func (b *Builder) CountWork(work int) {
	b.work += work
	b.Poll(work)
	if b.work > maxBuildWork {
		Fail(NoOffset, "it is too large: it has too many patterns, or classes of characters")
	}
}

func (b *Builder) add(n Node) *Node {
	if len(b.nodes) == maxNodes {
		Fail(NoOffset, "it is too large: it expands to over %d parts", maxNodes)
	}
	b.Poll(workPerNode)
	n.id = Empty.id + 1 + uint64(len(b.nodes))
	b.nodes = append(b.nodes, &n)
	return &n
}

// Table returns a state of an automaton. Its edges may lead only to other tables. Unless the table
// is an operand of [Builder.And], each of those must have a way to end.
func (b *Builder) Table(canEnd bool, edges ...Edge) *Node {
	return b.add(Node{kind: table, liveness: live, canEnd: canEnd, expanded: true, edges: edges})
}

// Connect gives a table another edge, so that tables can form a loop.
func (*Builder) Connect(from *Node, on Set, to *Node) { from.edges = addEdge(from.edges, on, to) }

// Symbol matches any one of a set.
func (b *Builder) Symbol(on Set) *Node { return b.Table(false, Edge{on, Empty}) }

// Text matches exactly the given bytes.
func (b *Builder) Text(text string) *Node {
	n := Empty
	for i := len(text) - 1; i >= 0; i-- {
		n = b.Table(false, Edge{One(int(text[i])), n})
	}
	return n
}

// Sequence matches its parts in turn.
func (b *Builder) Sequence(parts ...*Node) *Node {
	if slices.Contains(parts, Nothing) {
		return Nothing
	}
	rest := Empty
	for _, part := range slices.Backward(parts) {
		switch {
		case rest == Empty:
			rest = part
		case part != Empty:
			rest = b.add(Node{kind: sequence, a: part, b: rest})
		}
	}
	return rest
}

// Choice matches what any option does.
func (b *Builder) Choice(options ...*Node) *Node {
	options = slices.DeleteFunc(slices.Clone(options), func(n *Node) bool { return n == Nothing })
	switch len(options) {
	case 0:
		return Nothing
	case 1:
		return options[0]
	}
	return b.add(Node{kind: choice, members: options})
}

// Optional matches a part, or the empty text.
func (b *Builder) Optional(part *Node) *Node { return b.Choice(part, Empty) }

// Repeat matches a part from least to most times. It makes one node whatever the counts, since the
// machine counts them down as it reads.
func (b *Builder) Repeat(part *Node, least, most int) *Node {
	switch {
	case least > most:
		return Nothing
	case most == 0 || part == Empty:
		return Empty
	}
	return b.add(Node{kind: repeat, a: part, least: int32(least), most: int32(most)})
}

// And matches what all its operands do. None may contain a rule.
func (b *Builder) And(first *Node, others ...*Node) *Node {
	for _, other := range others {
		if first == Nothing || other == Nothing {
			return Nothing
		}
		first = b.add(Node{kind: and, a: first, b: other})
	}
	return first
}

// Minus matches what the first does and the second does not. Neither may contain a rule.
func (b *Builder) Minus(whole, part *Node) *Node {
	if whole == Nothing || part == Nothing {
		return whole
	}
	return b.add(Node{kind: minus, a: whole, b: part})
}

// Rule stands for an expression that [Builder.Define] gives later, and that may refer back to it.
func (b *Builder) Rule() *Node { return b.add(Node{kind: rule, a: Nothing}) }

// Define gives a rule its expression, with a name and a place for errors.
func (b *Builder) Define(rule, body *Node, name string, offset int) {
	if b.rules == nil {
		b.rules = map[*Node]ruleName{}
	}
	rule.a = body
	b.rules[rule] = ruleName{name, offset}
}
