package grammar

import (
	"bytes"
	"hash/maphash"

	"github.com/wasmsample/wasmsample/internal/grammar/expr"
)

const (
	// cacheBytes is how much one grammar may cache before all of it is cleared.
	cacheBytes = 32 << 20
	// entryBytes estimates the size of an entry in a map.
	entryBytes = 64
)

// A cache holds what is known of the states that tokens have led to. The zero value is empty.
type cache struct {
	limit, bytes int

	masks map[*expr.Node][]byte
	// shortMasks has only the tokens of up to sliceDepth characters, for states that are relaxed that far.
	shortMasks map[*expr.Node][]byte
	// distinct has each different mask by its hash, since many states have the same one.
	distinct map[uint64][]byte
	reaches  map[reachKey]reach
	strides  map[reachKey]stride

	// The walk of a trie knows a state by its number, which is an index of states and of rows.
	// Number 0 stands for no state. A state's row is nil until a token goes on from that state.
	numbers map[*expr.Node]int32
	states  []*expr.Node
	rows    []*row

	// These buffers hold the mask that is being made, and the row at each depth of a walk.
	scratch []byte
	path    []*row
}

// A row has the number of the state to which each byte leads from one state.
type row [256]int32

// allocate readies an empty cache for its first mask.
func (c *cache) allocate(x *index) {
	c.masks = map[*expr.Node][]byte{}
	c.shortMasks = map[*expr.Node][]byte{}
	c.distinct = map[uint64][]byte{}
	c.reaches = map[reachKey]reach{}
	c.strides = map[reachKey]stride{}
	c.numbers = map[*expr.Node]int32{}
	c.states = make([]*expr.Node, 1)
	c.rows = make([]*row, 1)
	c.scratch = x.newMask()
}

var hashSeed = maphash.MakeSeed()

// intern returns a lasting copy of a mask, which equal masks share.
func (c *cache) intern(mask []byte) []byte {
	hash := maphash.Bytes(hashSeed, mask)
	if !bytes.Equal(c.distinct[hash], mask) {
		c.distinct[hash] = bytes.Clone(mask)
		c.bytes += len(mask)
	}
	return c.distinct[hash]
}

// number returns a state's number, which it assigns on first use.
func (c *cache) number(n *expr.Node) int32 {
	number, ok := c.numbers[n]
	if !ok {
		number = int32(len(c.states))
		c.numbers[n] = number
		c.states = append(c.states, n)
		c.rows = append(c.rows, nil)
		c.bytes += entryBytes
	}
	return number
}

// row returns the row of a state, which it fills on first use.
func (g *Grammar) row(number int32) *row {
	c := &g.cache
	if c.rows[number] == nil {
		r := new(row)
		for _, e := range g.machine.Edges(c.states[number]) {
			target := c.number(e.To)
			onBytes := e.On.WithoutTokens()
			for b := range onBytes.All {
				r[uint8(b)] = target
			}
		}
		g.machine.CountWork(16)
		c.rows[number] = r
		c.bytes += 4 * len(r)
	}
	return c.rows[number]
}
