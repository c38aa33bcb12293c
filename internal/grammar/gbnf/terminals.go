package gbnf

import (
	"slices"
	"strconv"
	"unicode"
	"unicode/utf8"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/grammar/expr"
)

var (
	escapes   = map[rune]rune{'t': '\t', 'r': '\r', 'n': '\n', '\\': '\\', '"': '"', '[': '[', ']': ']'}
	hexDigits = map[rune]int{'x': 2, 'u': 4, 'U': 8}
)

const escapeList = `\t \r \n \\ \" \[ \] \xXX \uXXXX and \UXXXXXXXX`

// character reads one character, which may be escaped, of the text or class that starts at opened.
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
		if err != nil || end > len(p.text) {
			expr.Fail(start, `\%c needs %d hexadecimal digits`, r, hexDigits[r])
		}
		p.at = end
		return rune(min(value, unicode.MaxRune+1))
	case escapes[r] == 0:
		expr.Fail(start, "%q cannot follow a backslash; the escapes are %s", r, escapeList)
	}
	return escapes[r]
}

// literal reads a text in quotes.
func (p *parser) literal() *expr.Node {
	opened := p.at
	p.need(`"`)
	var text []byte
	for !p.take(`"`) {
		start := p.at
		r := p.character(opened)
		if !utf8.ValidRune(r) {
			expr.Fail(start, `%s is not a character; write one beyond \uFFFF as \UXXXXXXXX`, p.text[start:p.at])
		}
		text = utf8.AppendRune(text, r)
	}
	return p.Text(string(text))
}

// class reads a class of characters in brackets.
func (p *parser) class() *expr.Node {
	opened := p.at
	p.need("[")
	negated := p.take("^")
	var ranges []expr.Range
	for !p.take("]") {
		start := p.at
		first := p.character(opened)
		last := first
		if p.peek("-") && !p.peek("-]") {
			p.at++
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

// token reads <[id]> or <name>.
func (p *parser) token() *expr.Node {
	start := p.at
	token, symbol := p.tokenSymbol()
	if p.vocab != nil && p.vocab.Flags(token)&host.EndsGeneration != 0 {
		const why = "ends the text, which is allowed wherever the grammar is complete; leave it out"
		expr.Fail(start, "%s %s", p.text[start:p.at], why)
	}
	return p.Symbol(symbol)
}

// anyTokenBut reads !<[id]> or !<name>.
func (p *parser) anyTokenBut() *expr.Node {
	p.need("!")
	_, symbol := p.tokenSymbol()
	return p.Symbol(expr.Span(expr.FirstToken, expr.OtherToken).Minus(symbol))
}

// tokenSymbol reads a token, and gives it the next free symbol unless it has one already.
func (p *parser) tokenSymbol() (host.Token, expr.Set) {
	const maxTokens = expr.OtherToken - expr.FirstToken
	start := p.at
	var token host.Token
	if p.peek("<[") {
		token = p.tokenByID()
	} else {
		token = p.tokenByName()
	}
	if !slices.Contains(p.tokens, token) {
		if len(p.tokens) == maxTokens {
			expr.Fail(start, "it names over %d different tokens", maxTokens)
		}
		p.tokens = append(p.tokens, token)
	}
	return token, expr.One(expr.FirstToken + slices.Index(p.tokens, token))
}

func (p *parser) tokenByID() host.Token {
	start := p.at
	p.need("<[")
	id := p.number()
	p.need("]>")
	if p.vocab != nil && id >= p.vocab.Size() {
		expr.Fail(start, "token %d is outside the vocabulary, whose ids run from 0 to %d", id, p.vocab.Size()-1)
	}
	return host.Token(id)
}

func (p *parser) tokenByName() host.Token {
	const maxNameBytes = 256
	start := p.at
	p.need("<")
	p.takeWhile(func(b byte) bool { return b != '>' && !isNewline(b) })
	p.need(">")
	name := p.text[start:p.at]
	if p.vocab == nil {
		expr.Fail(start, "the token %.80q %w", name, host.ErrNoVocab)
	}
	tokens, err := p.vocab.Tokenize(name[:min(len(name), maxNameBytes)], true)
	if err != nil || len(tokens) != 1 {
		const hint = "in quotes it would be a text, and a rule's name has no brackets"
		expr.Fail(start, "%.80q is not one token of this model; %s", name, hint)
	}
	return tokens[0]
}
