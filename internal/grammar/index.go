package grammar

import (
	"cmp"
	"crypto/subtle"
	"reflect"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/grammar/expr"
)

// An index is a vocabulary, arranged for finding masks. It is immutable.
//
// The slow way to find a mask is to run the parser on each token. A trie shares the work on their
// prefixes, and drops all that start with a refused one. That is still slow where nearly everything
// is allowed, as within a string. So most tokens are put in slices, by the characters that they use:
// if the parser takes any run of those characters, it takes the whole slice.
type index struct {
	pieces     []string
	slices     []slice
	rest, long trie  // of the others: those of at most sliceDepth bytes, and those of more
	control    slice // spelled out
	// Mute tokens are empty or start with a NUL, and as in llama.cpp, no grammar allows them.
	endings, mute []byte
}

// sliceDepth is the most characters that a token in a slice has.
const sliceDepth = 20

type slice struct {
	trie
	shape
	mask []byte
	// upTo has the mask of those of at most so many characters.
	upTo [sliceDepth + 1][]byte
}

// A shape is a run of characters of one alphabet, perhaps after a space.
type shape struct {
	spaced   bool
	alphabet int
}

var (
	lower    = expr.Range{First: 'a', Last: 'z'}
	upper    = expr.Range{First: 'A', Last: 'Z'}
	notASCII = expr.Range{First: 0x80, Last: unicode.MaxRune}

	// Each alphabet holds those before it. The last is what a JSON string takes as it is.
	alphabets = [...]expr.Class{
		{lower}, {upper, lower}, {{First: ' ', Last: ' '}, upper, lower, notASCII},
		{{First: ' ', Last: '!'}, {First: '#', Last: '['}, {First: ']', Last: '~'}, notASCII},
	}
	shapes = []shape{{false, 0}, {true, 0}, {false, 1}, {true, 1}, {false, 2}, {false, 3}}

	// letters has the node for one character of each alphabet.
	letters = func() (nodes [len(alphabets)]*expr.Node) {
		for i, alphabet := range alphabets {
			nodes[i] = new(expr.Builder).Character(alphabet)
		}
		return nodes
	}()
)

func (s shape) fits(piece string) bool {
	run, spaced := strings.CutPrefix(piece, " ")
	if !s.spaced {
		run = piece
	}
	return (spaced || !s.spaced) && run != "" && !strings.ContainsFunc(run, func(r rune) bool { return !alphabets[s.alphabet].Has(r) })
}

func has(mask []byte, token host.Token) bool { return mask[token>>3]>>(token&7)&1 != 0 }
func set(mask []byte, token host.Token)      { mask[token>>3] |= 1 << (token & 7) }

// toggle adds a set to a mask that has none of it, by the library's vector code.
func toggle(mask, tokens []byte) { subtle.XORBytes(mask, mask, tokens) }

// newMask has a spare bit, for the nodes of a trie that end no token.
func (x *index) newMask() []byte { return make([]byte, len(x.pieces)/8+1) }

func newIndex(vocab host.Vocab) *index {
	x := &index{pieces: make([]string, vocab.Size())}
	x.endings, x.mute = x.newMask(), x.newMask()
	members := make([][]host.Token, len(shapes))
	var rest, long, control []host.Token
	for token := range host.Token(len(x.pieces)) {
		piece, flags := vocab.Piece(token), vocab.Flags(token)
		x.pieces[token] = piece
		switch i := slices.IndexFunc(shapes, func(s shape) bool { return s.fits(piece) }); {
		case flags&host.EndsGeneration != 0:
			set(x.endings, token)
		case piece == "" || piece[0] == 0:
			set(x.mute, token)
		case flags&host.Control != 0:
			control = append(control, token)
		case i >= 0 && utf8.ValidString(piece) && utf8.RuneCountInString(piece) <= sliceDepth:
			members[i] = append(members[i], token)
		case len(piece) > sliceDepth:
			long = append(long, token)
		default:
			rest = append(rest, token)
		}
	}
	for i, shape := range shapes {
		x.slices = append(x.slices, x.newSlice(shape, members[i]))
	}
	x.rest, x.long, x.control = x.newTrie(rest), x.newTrie(long), slice{trie: x.newTrie(control), mask: x.newMask()}
	for _, token := range control {
		set(x.control.mask, token)
	}
	return x
}

func (x *index) newSlice(shape shape, tokens []host.Token) slice {
	s := slice{trie: x.newTrie(tokens), shape: shape}
	for length := range s.upTo {
		s.upTo[length] = x.newMask()
	}
	for _, token := range tokens {
		set(s.upTo[utf8.RuneCountInString(x.pieces[token])], token)
	}
	for length := 1; length <= sliceDepth; length++ {
		toggle(s.upTo[length], s.upTo[length-1])
	}
	return s
}

// A trie is laid out in the order of a depth-first walk.
type trie struct {
	nodes []trieNode
	// first has the index of the node for each first byte, or of the next that there is.
	first [257]int32
	depth int
}

type trieNode struct {
	token host.Token // that ends here, or the spare
	after int32      // the index past all the nodes under it
	step  uint32     // its depth, from 0, above its byte
}

func (x *index) newTrie(tokens []host.Token) (t trie) {
	slices.SortFunc(tokens, func(a, b host.Token) int { return cmp.Compare(x.pieces[a], x.pieces[b]) })
	var open []int // the nodes of the last piece
	var last string
	closeTo := func(depth int) {
		for ; len(open) > depth; open = open[:len(open)-1] {
			t.nodes[open[len(open)-1]].after = int32(len(t.nodes))
		}
	}
	for _, token := range tokens {
		piece, common := x.pieces[token], 0
		for common < min(len(last), len(piece)-1) && last[common] == piece[common] { // so that a twin gets a node of its own
			common++
		}
		for closeTo(common); len(open) < len(piece); {
			t.nodes = append(t.nodes, trieNode{token: host.Token(len(x.pieces)), step: uint32(len(open))<<8 | uint32(piece[len(open)])})
			open = append(open, len(t.nodes)-1)
		}
		t.nodes[len(t.nodes)-1].token, t.depth, last = token, max(t.depth, len(piece)), piece
		t.first[int(piece[0])+1] = int32(len(t.nodes))
	}
	closeTo(0)
	for b := 1; b < len(t.first); b++ {
		t.first[b] = max(t.first[b], t.first[b-1])
	}
	return t
}

// recent holds the last few indexes, since one takes far longer to make than a grammar does.
var recent struct {
	sync.Mutex
	entries []indexEntry
}

type indexEntry struct {
	vocab host.Vocab
	index func() *index
}

func indexOf(vocab host.Vocab) *index {
	if !reflect.ValueOf(vocab).Comparable() {
		return newIndex(vocab)
	}
	const kept = 4
	recent.Lock()
	i := slices.IndexFunc(recent.entries, func(e indexEntry) bool { return e.vocab == vocab })
	if i < 0 {
		entry := indexEntry{vocab, sync.OnceValue(func() *index { return newIndex(vocab) })}
		recent.entries, i = append([]indexEntry{entry}, recent.entries[:min(len(recent.entries), kept-1)]...), 0
	}
	entry := recent.entries[i]
	recent.Unlock()
	return entry.index()
}
