package expr

import (
	"cmp"
	"encoding/binary"
	"slices"
	"sort"
	"unicode"
)

// A Range is the characters from First to Last, inclusive.
type Range struct{ First, Last rune }

// A Class is a set of characters, as ranges that are in order and neither overlap nor touch.
type Class []Range

// AnyCharacter leaves out the surrogates, which UTF-8 cannot hold.
var AnyCharacter = Class{{0, 0xd7ff}, {0xe000, unicode.MaxRune}}

// NewClass takes ranges in any order.
func NewClass(ranges ...Range) (c Class) {
	byFirst := func(a, b Range) int { return cmp.Compare(a.First, b.First) }
	for _, r := range slices.SortedFunc(slices.Values(ranges), byFirst) {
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
	for _, r := range c {
		if r.First > next {
			others = append(others, Range{next, r.First - 1})
		}
		next = r.Last + 1
	}
	if next <= unicode.MaxRune {
		others = append(others, Range{next, unicode.MaxRune})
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

// firstRangeFrom returns the first range that does not end before a character.
func (c Class) firstRangeFrom(r rune) (Range, bool) {
	if i := sort.Search(len(c), func(i int) bool { return c[i].Last >= r }); i < len(c) {
		return c[i], true
	}
	return Range{}, false
}

// Has reports whether a character is in the class.
func (c Class) Has(r rune) bool {
	found, ok := c.firstRangeFrom(r)
	return ok && found.First <= r
}

// Key returns a key for maps, which is the same for equal classes.
func (c Class) Key() string {
	var key []byte
	for _, r := range c {
		key = binary.LittleEndian.AppendUint64(key, uint64(r.First)<<32|uint64(r.Last))
	}
	return string(key)
}
