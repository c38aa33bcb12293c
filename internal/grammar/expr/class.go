package expr

import (
	"cmp"
	"encoding/binary"
	"slices"
	"sort"
	"unicode"
)

// A Range is one of characters, with both ends.
type Range struct{ First, Last rune }

// A Class is a set of characters, as ranges that are in order and apart.
type Class []Range

// AnyCharacter leaves out the surrogates, which UTF-8 cannot hold.
var AnyCharacter = Class{{0, 0xd7ff}, {0xe000, unicode.MaxRune}}

// NewClass takes ranges in any order.
func NewClass(ranges ...Range) (c Class) {
	for _, r := range slices.SortedFunc(slices.Values(ranges), func(a, b Range) int { return cmp.Compare(a.First, b.First) }) {
		if last := len(c) - 1; last >= 0 && r.First <= c[last].Last+1 {
			c[last].Last = max(c[last].Last, r.Last)
		} else {
			c = append(c, r)
		}
	}
	return c
}

// Not returns all other characters.
func (c Class) Not() (others Class) {
	next := rune(0)
	for _, r := range append(slices.Clip(c), Range{unicode.MaxRune + 1, 0}) {
		if r.First > next {
			others = append(others, Range{next, r.First - 1})
		}
		next = r.Last + 1
	}
	return others
}

// And returns the characters that are in both.
func (c Class) And(other Class) (both Class) {
	for len(c) > 0 && len(other) > 0 {
		if r := (Range{max(c[0].First, other[0].First), min(c[0].Last, other[0].Last)}); r.First <= r.Last {
			both = append(both, r)
		}
		if c[0].Last < other[0].Last {
			c = c[1:]
		} else {
			other = other[1:]
		}
	}
	return both
}

// from returns the first range that does not end before a character.
func (c Class) from(r rune) (Range, bool) {
	if i := sort.Search(len(c), func(i int) bool { return c[i].Last >= r }); i < len(c) {
		return c[i], true
	}
	return Range{}, false
}

// Has reports whether a character is in the class.
func (c Class) Has(r rune) bool {
	found, ok := c.from(r)
	return ok && found.First <= r
}

// A Place is one digit of a way to write numbers: the symbols for each of its values.
type Place []Set

func bytePlace(first, count int) (p Place) {
	for value := range count {
		p = append(p, One(first+value))
	}
	return p
}

var (
	continuation = bytePlace(0x80, 64)
	utf8Forms    = []struct {
		Class
		places []Place
	}{
		{Class{{0, 0x7f}}, []Place{bytePlace(0, 128)}},
		{Class{{0x80, 0x7ff}}, []Place{bytePlace(0xc0, 32), continuation}},
		{Class{{0x800, 0xffff}}.And(AnyCharacter), []Place{bytePlace(0xe0, 16), continuation, continuation}},
		{Class{{0x10000, unicode.MaxRune}}, []Place{bytePlace(0xf0, 8), continuation, continuation, continuation}},
	}
)

// Character matches any one of a class, in UTF-8.
func (b *Builder) Character(c Class) *Node {
	b.Spend(len(c))
	key := c.Key()
	if b.characters[key] == nil {
		var edges []Edge
		for _, form := range utf8Forms {
			edges = append(edges, b.Numeral(c.And(form.Class), 0, form.places).edges...)
		}
		if b.characters == nil {
			b.characters = map[string]*Node{}
		}
		b.characters[key] = b.sharedTable(edges)
	}
	return b.characters[key]
}

// Key is the same for equal classes.
func (c Class) Key() string {
	var key []byte
	for _, r := range c {
		key = binary.LittleEndian.AppendUint64(key, uint64(r.First)<<32|uint64(r.Last))
	}
	return string(key)
}

// Numeral matches any one of a class, written as its distance from zero in the given places.
func (b *Builder) Numeral(c Class, zero rune, places []Place) *Node {
	size := rune(1)
	for _, place := range places {
		size *= rune(len(place))
	}
	whole := make([]*Node, len(places)) // by the places left: the node for a block that lies within the class
	var block func(first, size rune, places []Place) *Node
	block = func(first, size rune, places []Place) *Node {
		r, ok := c.from(first)
		switch {
		case !ok || r.First >= first+size:
			return Nothing
		case len(places) == 0:
			return Empty
		}
		within := r.First <= first && r.Last >= first+size-1
		if within && whole[len(places)-1] != nil {
			return whole[len(places)-1]
		}
		var edges []Edge
		b.Spend(len(places[0]))
		size /= rune(len(places[0]))
		for value, on := range places[0] {
			edges = addEdge(edges, on, block(first+rune(value)*size, size, places[1:]))
		}
		n := b.sharedTable(edges)
		if within {
			whole[len(places)-1] = n
		}
		return n
	}
	return block(zero, size, places)
}

func (b *Builder) sharedTable(edges []Edge) *Node {
	if len(edges) == 0 {
		return Nothing
	}
	var key []byte
	for _, e := range edges {
		for _, word := range append(e.On[:], e.To.id) {
			key = binary.LittleEndian.AppendUint64(key, word)
		}
	}
	if b.tables == nil {
		b.tables = map[string]*Node{}
	}
	if b.tables[string(key)] == nil {
		b.tables[string(key)] = b.Table(false, edges...)
	}
	return b.tables[string(key)]
}
