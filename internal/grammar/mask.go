package grammar

import (
	"bytes"
	"hash/maphash"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/grammar/expr"
)

// cacheBytes is what one grammar may remember before it forgets it all.
const cacheBytes = 32 << 20

// A cache holds what is known of the states that tokens have led to. The zero value is empty.
type cache struct {
	limit, bytes int

	masks, shortMasks map[*expr.Node][]byte
	distinct          map[uint64][]byte // by hash, since many states have the same
	reaches           map[reachKey]reach
	strides           map[reachKey]stride

	// A row has where each byte leads from one state: 0 for nowhere, or else an index of targets.
	// Its own index is the same as that of its state. It is nil until a token goes on from there.
	rows    []*[256]int32
	targets []*expr.Node
	numbers map[*expr.Node]int32

	scratch []byte
	path    []*[256]int32
}

const entryBytes = 64 // of a map

var hashSeed = maphash.MakeSeed()

func (g *Grammar) mask(n *expr.Node) []byte {
	c, x := &g.cache, g.index
	if known := c.masks[n]; known != nil {
		return known
	}
	if c.masks == nil {
		c.masks, c.shortMasks, c.distinct = map[*expr.Node][]byte{}, map[*expr.Node][]byte{}, map[uint64][]byte{}
		c.reaches, c.strides, c.numbers = map[reachKey]reach{}, map[reachKey]stride{}, map[*expr.Node]int32{}
		c.rows, c.targets, c.scratch = make([]*[256]int32, 1), make([]*expr.Node, 1), x.newMask()
	}
	// Each character of a bounded string leads to a new state, but only a long token can tell them apart.
	c.bytes += entryBytes
	if relaxed := g.machine.Relax(n, max(sliceDepth, x.long.depth, x.control.depth)); relaxed != n {
		c.masks[n] = g.mask(relaxed)
		return c.masks[n]
	}
	mask, relaxed := c.scratch, g.machine.Relax(n, sliceDepth)
	if known := c.shortMasks[relaxed]; known != nil {
		copy(mask, known)
	} else if g.allowShort(mask, relaxed); relaxed != n {
		c.shortMasks[relaxed] = c.keep(mask)
	}
	g.walk(mask, n, &x.long)
	g.allowSpecial(mask, n)
	mask[len(mask)-1] &^= 1 << (len(x.pieces) % 8)
	c.masks[n] = c.keep(mask)
	return c.masks[n]
}

func (c *cache) keep(mask []byte) []byte {
	hash := maphash.Bytes(hashSeed, mask)
	if !bytes.Equal(c.distinct[hash], mask) {
		c.distinct[hash], c.bytes = bytes.Clone(mask), c.bytes+len(mask)
	}
	return c.distinct[hash]
}

// allowShort starts a mask with the tokens of up to sliceDepth characters.
func (g *Grammar) allowShort(mask []byte, n *expr.Node) {
	clear(mask)
	for i := range g.index.slices {
		if s := &g.index.slices[i]; !g.allowWholesale(mask, n, s) {
			g.walk(mask, n, &s.trie)
		}
	}
	g.walk(mask, n, &g.index.rest)
}

// allowSpecial adds the tokens that are allowed for what they are, not for their text.
func (g *Grammar) allowSpecial(mask []byte, n *expr.Node) {
	x, isWaiting := g.index, g.waiting.states[n]
	if isWaiting || g.kind == GBNF {
		g.walk(mask, n, &x.control.trie)
	}
	if isWaiting {
		toggle(mask, x.mute)
	}
	if g.machine.Next(n, expr.OtherToken) != expr.Nothing {
		for i := range mask {
			mask[i] = ^(x.endings[i] | x.mute[i])
		}
	}
	if n.CanEnd() {
		toggle(mask, x.endings)
	}
	decide := func(token host.Token) {
		mask[token>>3] &^= 1 << (token & 7)
		if g.after(n, token) != expr.Nothing {
			set(mask, token)
		}
	}
	for _, token := range g.named {
		decide(token)
	}
	for token := range g.waiting.tokens {
		decide(token)
	}
}

// walk sets the bit of each token in a trie that a state can read to its end.
func (g *Grammar) walk(mask []byte, n *expr.Node, t *trie) {
	c := &g.cache
	if len(c.path) <= t.depth {
		c.path = make([]*[256]int32, t.depth+1)
	}
	path := c.path
	path[0] = g.row(c.number(n))
	var live expr.Set
	for _, e := range g.machine.Edges(n) {
		live = live.Or(e.On)
	}
	live[len(live)-1] = 0 // the tokens
	for first := range live.All {
		nodes := t.nodes[:t.first[first+1]]
		for i := int(t.first[first]); i < len(nodes); {
			node := &nodes[i]
			depth := node.step >> 8
			next := path[depth][uint8(node.step)]
			if next == 0 {
				i = int(node.after)
				continue
			}
			set(mask, node.token)
			i++
			if i < int(node.after) {
				row := c.rows[next]
				if row == nil {
					row = g.row(next)
				}
				path[depth+1] = row
			}
		}
	}
}

func (c *cache) number(n *expr.Node) int32 {
	number, ok := c.numbers[n]
	if !ok {
		number, c.bytes = int32(len(c.targets)), c.bytes+entryBytes
		c.numbers[n], c.targets, c.rows = number, append(c.targets, n), append(c.rows, nil)
	}
	return number
}

func (g *Grammar) row(number int32) *[256]int32 {
	c := &g.cache
	if c.rows[number] == nil {
		row := new([256]int32)
		for _, e := range g.machine.Edges(c.targets[number]) {
			e.On[len(e.On)-1] = 0
			target := c.number(e.To)
			for b := range e.On.All {
				row[uint8(b)] = target
			}
		}
		g.machine.Spend(16)
		c.rows[number], c.bytes = row, c.bytes+4*len(row)
	}
	return c.rows[number]
}
