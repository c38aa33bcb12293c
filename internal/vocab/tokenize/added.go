package tokenize

import "github.com/wasmsample/wasmsample/host"

const noToken host.Token = -1

// An AddedToken is one whose text llama.cpp looks for before it splits the rest.
type AddedToken struct {
	Token host.Token
	Text  string
	// IsSpecial is set if it is read only on request.
	IsSpecial bool
}

// A trie holds the added tokens by their texts.
type trie struct {
	next   map[byte]*trie
	tokens []AddedToken // those whose text ends here
}

func newTrie(tokens []AddedToken) *trie {
	root := new(trie)
	for _, token := range tokens {
		node := root
		for _, b := range []byte(token.Text) {
			if node.next == nil {
				node.next = map[byte]*trie{}
			}
			if node.next[b] == nil {
				node.next[b] = new(trie)
			}
			node = node.next[b]
		}
		node.tokens = append(node.tokens, token)
	}
	return root
}

// longest returns the longest added token with which a text starts, and its size. The token is noToken if there is
// none, or if several have that text.
func (t *trie) longest(text string, special bool) (token host.Token, size int) {
	token = noToken
	for i := range len(text) {
		t = t.next[text[i]]
		if t == nil {
			break
		}
		for _, added := range t.tokens {
			switch {
			case added.IsSpecial && !special:
			case size == i+1:
				token = noToken
			default:
				token, size = added.Token, i+1
			}
		}
	}
	return token, size
}

// cluster returns the end of the overlapping added tokens that begin at start, or start if there is none.
// llama.cpp takes the longest tokens first, so if one of them covers all the others, it is the one that is read.
// cluster returns that token, or else noToken.
func (t *trie) cluster(text string, start int, special bool) (token host.Token, end int) {
	token, size := t.longest(text[start:], special)
	end = start + size
	for at := start + 1; at < end; at++ {
		if _, size := t.longest(text[at:], special); at+size > end {
			token, end = noToken, at+size
		}
	}
	return token, end
}
