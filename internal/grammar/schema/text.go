package schema

import (
	"slices"
	"unicode"

	"github.com/wasmsample/wasmsample/internal/grammar/expr"
)

// Whitespace is bounded, so that a model cannot pad for ever.
const maxSpaces, maxNewlines, maxIndent = 4, 2, 64

// lexemes are the parts that every schema shares.
type lexemes struct {
	gap, comma, colon, quote *expr.Node
	// anyCharacter may be escaped in every way, and anyContent is any number of those.
	anyCharacter, anyContent *expr.Node
}

func (c *compiler) makeLexemes() {
	blank, newline := c.Symbol(expr.Bytes(" \t")), c.Choice(c.Text("\n"), c.Text("\r\n"))
	c.gap = c.Choice(c.Repeat(blank, 0, maxSpaces), c.Sequence(c.Repeat(newline, 1, maxNewlines), c.Repeat(blank, 0, maxIndent)))
	c.comma = c.Sequence(c.Choice(c.Text(","), c.Text(" ,")), c.gap)
	c.colon = c.Sequence(c.Choice(c.Text(":"), c.Text(" :")), c.gap)
	c.quote = c.Text(`"`)
	c.anyCharacter = c.spell(expr.AnyCharacter, expr.AnyCharacter)
	c.anyContent = c.Repeat(c.anyCharacter, 0, expr.Unbounded)
}

func (c *compiler) inQuotes(content *expr.Node) *expr.Node {
	return c.Sequence(c.quote, content, c.quote)
}

func textPlaces(text string) (places []expr.Place) {
	for _, b := range []byte(text) {
		places = append(places, expr.Place{expr.One(int(b))})
	}
	return places
}

func hexPlace(digits string) (place expr.Place) {
	for _, d := range digits {
		place = append(place, expr.Bytes(string([]rune{d, unicode.ToUpper(d)})))
	}
	return place
}

var (
	hex        = hexPlace("0123456789abcdef")
	escapeHead = textPlaces(`\u`)
	oneEscape  = slices.Concat(escapeHead, []expr.Place{hex, hex, hex, hex})
	twoEscapes = slices.Concat(escapeHead, []expr.Place{hexPlace("d"), hexPlace("89ab"), hex, hex}, escapeHead, []expr.Place{hexPlace("d"), hexPlace("cdef"), hex, hex})

	mustEscape = expr.NewClass(expr.Range{Last: 0x1f}, expr.Range{First: '"', Last: '"'}, expr.Range{First: '\\', Last: '\\'})
	plain      = mustEscape.Not()
	// Encoders escape these by number: those that JSON or HTML cannot hold, and all beyond ASCII.
	oftenEscaped = expr.NewClass(append(slices.Clone(mustEscape), expr.Range{First: '&', Last: '&'}, expr.Range{First: '<', Last: '<'},
		expr.Range{First: '>', Last: '>'}, expr.Range{First: 0x7f, Last: unicode.MaxRune})...).And(expr.AnyCharacter)
)

// spell matches a character of a class within a string, and by its number if it is also among the numbered.
func (c *compiler) spell(class, numbered expr.Class) *expr.Node {
	options := []*expr.Node{c.Character(class.And(plain))}
	var letters string
	for i, r := range "\"\\/\b\f\n\r\t" {
		if class.Has(r) {
			letters += `"\/bfnrt`[i : i+1]
		}
	}
	if letters != "" {
		options = append(options, c.Sequence(c.Text(`\`), c.Symbol(expr.Bytes(letters))))
	}
	numbered = class.And(numbered)
	return c.Choice(append(options, c.Numeral(numbered, 0, oneEscape), c.Numeral(numbered, 0x10000, twoEscapes))...)
}

// character is the spelling within names, listed values and patterns. All that is ruled out of a
// string uses it, and so does that string, which leaves no other spelling by which to slip through.
func (c *compiler) character(class expr.Class) *expr.Node {
	c.Spend(len(class))
	key := class.Key()
	if c.characters[key] == nil {
		c.characters[key] = c.spell(class, oftenEscaped)
	}
	return c.characters[key]
}

func (c *compiler) literal(text string) *expr.Node {
	var parts []*expr.Node
	start := 0
	for i, r := range text {
		if r == '/' || oftenEscaped.Has(r) {
			parts, start = append(parts, c.Text(text[start:i]), c.character(expr.Class{{First: r, Last: r}})), i+len(string(r))
		}
	}
	return c.Sequence(append(parts, c.Text(text[start:]))...)
}

func (c *compiler) literals(texts []string) *expr.Node {
	options := make([]*expr.Node, len(texts))
	for i, text := range texts {
		options[i] = c.literal(text)
	}
	return c.Choice(options...)
}

// without keeps to the spelling in which what it rules out is written.
func (c *compiler) without(content, ruledOut *expr.Node) *expr.Node {
	if ruledOut == expr.Nothing {
		return content
	}
	return c.Minus(c.both(content, c.Repeat(c.character(expr.AnyCharacter), 0, expr.Unbounded)), ruledOut)
}

func (c *compiler) both(a, b *expr.Node) *expr.Node {
	switch c.anyContent {
	case a:
		return b
	case b:
		return a
	}
	return c.And(a, b)
}

func (c *compiler) pattern(keyword *value, pattern string) *expr.Node {
	if c.patterns[pattern] == nil {
		n, err := c.regex.Anywhere(pattern)
		if err != nil {
			keyword.fail("is a pattern that cannot be used: %w", err)
		}
		c.patterns[pattern] = n
	}
	return c.patterns[pattern]
}

// content matches what stands between a string's quotes.
func (c *compiler) content(b branch) *expr.Node {
	n := c.anyContent
	if listed, ok := b.allowed(); ok {
		n = c.literals(listed.texts)
	}
	var ruledOut []*expr.Node
	for _, part := range b.parts {
		for _, p := range part.patterns {
			n = c.both(n, c.pattern(p, p.text()))
		}
		if part.format != nil {
			n = c.both(n, c.pattern(part.format, "^(?:"+formats[part.format.text()]+")$"))
		}
		for _, p := range part.notPatterns {
			ruledOut = append(ruledOut, c.pattern(p, p.text()))
		}
		ruledOut = append(ruledOut, c.literals(part.forbidden.texts))
	}
	n = c.without(n, c.Choice(ruledOut...))
	if length := b.span(func(s *schema) span { return s.length }); length != (span{}) {
		n = c.both(n, c.Repeat(c.anyCharacter, length.least, length.most()))
	}
	return n
}
