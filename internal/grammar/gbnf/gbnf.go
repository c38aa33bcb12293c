// Package gbnf reads grammars in llama.cpp's notation. docs/grammars.md describes it.
package gbnf

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/grammar/expr"
	"github.com/wasmsample/wasmsample/internal/suggest"
)

const maxNesting = 1000

type parser struct {
	*expr.Builder
	text    string
	at      int
	nesting int
	vocab   host.Vocab
	rules   map[string]*rule
	tokens  []host.Token
}

type rule struct {
	node      *expr.Node
	firstSeen int
	defined   bool
}

// Parse returns the root rule, and the tokens that the symbols from [expr.FirstToken] stand for.
// The text is valid UTF-8, and the vocabulary may be nil. It calls [expr.Fail] on a mistake.
func Parse(b *expr.Builder, text, root string, vocab host.Vocab) (*expr.Node, []host.Token) {
	p := &parser{Builder: b, text: text, vocab: vocab, rules: map[string]*rule{}}
	for p.skip(true); p.at < len(text); p.skip(true) {
		p.definition()
	}
	defined := slices.DeleteFunc(slices.Sorted(maps.Keys(p.rules)), func(name string) bool { return !p.rules[name].defined })
	missing, at := "", len(text)
	for name, r := range p.rules {
		if !r.defined && r.firstSeen < at {
			missing, at = name, r.firstSeen
		}
	}
	switch {
	case missing != "":
		expr.Fail(at, "%s", suggest.Unknown("rule", missing, defined))
	case p.rules[root] == nil:
		expr.Fail(0, "there is no rule %.80q, from which to start", root)
	}
	return p.rules[root].node, p.tokens
}

func (p *parser) expected(what string) {
	found := "the end"
	if r, size := utf8.DecodeRuneInString(p.text[p.at:]); r == '\n' || r == '\r' {
		found = "the end of the line"
	} else if size > 0 {
		found = strconv.QuoteRune(r)
	}
	hints := map[string]string{"'{'": "; a JSON Schema's file ends in .json", "'.'": "; a manifest names a path by file:", "'_'": "; a name has only letters, digits and -", "'|'": "; to go on over lines, end each with |, or use parentheses", `'\''`: "; a text has double quotes"}
	expr.Fail(p.at, "expected %s, but found %s%s", what, found, hints[found])
}

func (p *parser) take(prefix string) bool {
	found := strings.HasPrefix(p.text[p.at:], prefix)
	if found {
		p.at += len(prefix)
	}
	return found
}

func (p *parser) need(prefix string) {
	if !p.take(prefix) {
		p.expected(prefix)
	}
}

func (p *parser) takeWhile(wanted func(b byte) bool) string {
	start := p.at
	for p.at < len(p.text) && wanted(p.text[p.at]) {
		p.at++
	}
	return p.text[start:p.at]
}

func isDigit(b byte) bool   { return '0' <= b && b <= '9' }
func isNewline(b byte) bool { return b == '\n' || b == '\r' }
func isInName(b byte) bool  { return isDigit(b) || b == '-' || 'a' <= b|0x20 && b|0x20 <= 'z' }

// skip passes blanks and comments.
func (p *parser) skip(newlines bool) {
	for {
		p.takeWhile(func(b byte) bool { return b == ' ' || b == '\t' || newlines && isNewline(b) })
		if !p.take("#") {
			return
		}
		p.takeWhile(func(b byte) bool { return !isNewline(b) })
	}
}

func (p *parser) rule(name string) *rule {
	if p.rules[name] == nil {
		p.rules[name] = &rule{node: p.Rule(), firstSeen: p.at - len(name)}
	}
	return p.rules[name]
}

// definition lets a later one replace an earlier, as llama.cpp does.
func (p *parser) definition() {
	start := p.at
	name := p.takeWhile(isInName)
	if name == "" {
		p.expected("a rule's name")
	}
	r := p.rule(name)
	p.skip(false)
	p.need("::=")
	p.Define(r.node, p.alternatives(), fmt.Sprintf("%.80q", name), start)
	r.defined = true
	if p.at < len(p.text) && p.takeWhile(isNewline) == "" {
		p.expected("an item or the end of the line")
	}
}

func (p *parser) alternatives() *expr.Node {
	var options []*expr.Node
	for more := true; more; more = p.take("|") {
		p.skip(true)
		var items []*expr.Node
		for item := p.item(); item != nil; item = p.item() {
			items = append(items, p.repetitions(item))
		}
		options = append(options, p.Sequence(items...))
	}
	return p.Choice(options...)
}

// item returns nil if none comes next.
func (p *parser) item() *expr.Node {
	switch start := p.at; {
	case p.take(`"`):
		var text []byte
		for !p.take(`"`) {
			text = utf8.AppendRune(text, p.literalCharacter(start))
		}
		return p.Text(string(text))
	case p.take("["):
		return p.class(start)
	case p.take("."):
		return p.Character(expr.AnyCharacter)
	case p.take("("):
		p.nesting++
		if p.nesting > maxNesting {
			expr.Fail(start, "parentheses are nested more than %d deep", maxNesting)
		}
		inner := p.alternatives()
		p.need(")")
		p.nesting--
		return inner
	case p.take("!"):
		on, _ := p.token()
		return p.Symbol(expr.Span(expr.FirstToken, expr.OtherToken).Minus(on))
	case strings.HasPrefix(p.text[p.at:], "<"):
		on, token := p.token()
		if p.vocab != nil && p.vocab.Flags(token)&host.EndsGeneration != 0 {
			expr.Fail(start, "%s ends the text, which is allowed wherever the grammar is whole; leave it out", p.text[start:p.at])
		}
		return p.Symbol(on)
	}
	if name := p.takeWhile(isInName); name != "" {
		return p.rule(name).node
	}
	return nil
}

func (p *parser) repetitions(item *expr.Node) *expr.Node {
	for {
		p.skip(p.nesting > 0)
		least, most := 0, expr.Unbounded
		switch start := p.at; {
		case p.take("*"):
		case p.take("+"):
			least = 1
		case p.take("?"):
			most = 1
		case p.take("{"):
			least = p.count()
			if !p.take(",") {
				most = least
			} else if p.skip(p.nesting > 0); !strings.HasPrefix(p.text[p.at:], "}") {
				most = p.count()
			}
			p.need("}")
			if least > most {
				expr.Fail(start, "the least count, %d, is above the greatest, %d", least, most)
			}
		default:
			return item
		}
		item = p.Repeat(item, least, most)
	}
}

func (p *parser) count() int {
	p.skip(p.nesting > 0)
	defer p.skip(p.nesting > 0)
	return p.number()
}

func (p *parser) number() int {
	start := p.at
	digits := p.takeWhile(isDigit)
	if digits == "" {
		p.expected("a number")
	}
	n, err := strconv.Atoi(digits)
	if err != nil || n >= expr.Unbounded {
		expr.Fail(start, "the number is over the limit of %d", expr.Unbounded-1)
	}
	return n
}
