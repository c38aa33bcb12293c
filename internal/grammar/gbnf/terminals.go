package gbnf

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/grammar/expr"
)

var (
	escapes   = map[rune]rune{'t': '\t', 'r': '\r', 'n': '\n', '\\': '\\', '"': '"', '[': '[', ']': ']'}
	hexDigits = map[rune]int{'x': 2, 'u': 4, 'U': 8}
)

// character reads one of a text or a class that was opened at an offset.
func (p *parser) character(opened int) rune {
	start := p.at
	escaped := p.take(`\`)
	r, size := utf8.DecodeRuneInString(p.text[p.at:])
	p.at += size
	switch {
	case size == 0:
		expr.Fail(opened, "this %c is never closed", p.text[opened])
	case !escaped:
		return r
	case hexDigits[r] > 0:
		end := p.at + hexDigits[r]
		value, err := strconv.ParseUint(p.text[p.at:min(end, len(p.text))], 16, 32)
		p.at = end
		if err != nil || end > len(p.text) {
			expr.Fail(start, `\%c needs %d hexadecimal digits`, r, hexDigits[r])
		}
		return rune(min(value, unicode.MaxRune+1))
	case escapes[r] == 0:
		expr.Fail(start, `%q cannot follow a backslash; the escapes are \t \r \n \\ \" \[ \] \xXX \uXXXX and \UXXXXXXXX`, r)
	}
	return escapes[r]
}

func (p *parser) literalCharacter(opened int) rune {
	start := p.at
	r := p.character(opened)
	if !utf8.ValidRune(r) {
		expr.Fail(start, `%s is not a character; write one beyond \uFFFF as \UXXXXXXXX`, p.text[start:p.at])
	}
	return r
}

func (p *parser) class(opened int) *expr.Node {
	negated := p.take("^")
	var ranges []expr.Range
	for !p.take("]") {
		start := p.at
		first := p.character(opened)
		last := first
		if !strings.HasPrefix(p.text[p.at:], "-]") && p.take("-") {
			last = p.character(opened)
		}
		if first > last {
			expr.Fail(start, "the range %q is backwards; a plain - goes last", p.text[start:p.at])
		}
		ranges = append(ranges, expr.Range{First: first, Last: last})
	}
	switch {
	case ranges == nil:
		return expr.Empty // as llama.cpp reads it
	case negated:
		return p.Character(expr.NewClass(ranges...).Not())
	}
	return p.Character(expr.NewClass(ranges...))
}

// token reads <[id]> or <name>, and returns its symbol too.
func (p *parser) token() (expr.Set, host.Token) {
	start := p.at
	var token host.Token
	p.need("<")
	if p.take("[") {
		token = host.Token(p.number())
		p.need("]>")
		if p.vocab != nil && int(token) >= p.vocab.Size() {
			expr.Fail(start, "token %d is outside the vocabulary, whose ids run from 0 to %d", token, p.vocab.Size()-1)
		}
	} else {
		p.takeWhile(func(b byte) bool { return b != '>' && !isNewline(b) })
		p.need(">")
		token = p.named(start)
	}
	if !slices.Contains(p.tokens, token) {
		p.tokens = append(p.tokens, token)
		if len(p.tokens) > expr.OtherToken-expr.FirstToken {
			expr.Fail(start, "it names over %d different tokens", len(p.tokens)-1)
		}
	}
	return expr.One(expr.FirstToken + slices.Index(p.tokens, token)), token
}

func (p *parser) named(start int) host.Token {
	const longest = 256
	name := p.text[start:p.at]
	if p.vocab == nil {
		expr.Fail(start, "the token %.80q %w", name, host.ErrNoVocab)
	}
	tokens, err := p.vocab.Tokenize(name[:min(len(name), longest)], true)
	if err != nil || len(tokens) != 1 {
		expr.Fail(start, "%.80q is not one token of this model; in quotes it would be a text, and a rule's name has no brackets", name)
	}
	return tokens[0]
}
