package schema

import (
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/wasmsample/wasmsample/internal/grammar/expr"
)

// hexDigit returns a digit that has the given values, each in either case.
func hexDigit(values string) (digit expr.Digit) {
	for _, r := range values {
		digit = append(digit, expr.Bytes(string([]rune{r, unicode.ToUpper(r)})))
	}
	return digit
}

// These are the ways to escape a character by its number. A digit with one value is a fixed byte.
var (
	hex           = hexDigit("0123456789abcdef")
	escapeHead    = []expr.Digit{{expr.One('\\')}, {expr.One('u')}}
	oneEscape     = slices.Concat(escapeHead, []expr.Digit{hex, hex, hex, hex})
	surrogatePair = slices.Concat(
		escapeHead, []expr.Digit{hexDigit("d"), hexDigit("89ab"), hex, hex},
		escapeHead, []expr.Digit{hexDigit("d"), hexDigit("cdef"), hex, hex})
)

// shortEscapes has the letter that follows the backslash, for each character that has one.
var shortEscapes = []struct{ character, letter rune }{
	{'"', '"'}, {'\\', '\\'}, {'/', '/'}, {'\b', 'b'}, {'\f', 'f'}, {'\n', 'n'}, {'\r', 'r'}, {'\t', 't'},
}

func single(r rune) expr.Range { return expr.Range{First: r, Last: r} }

var (
	controls = expr.Range{First: 0, Last: 0x1f}
	// unescaped has the characters that a string may hold as they are.
	unescaped = expr.NewClass(controls, single('"'), single('\\')).Not()
	// oftenEscaped has those that encoders escape by number: what JSON or HTML cannot hold, and all
	// beyond ASCII.
	oftenEscaped = expr.NewClass(
		controls, single('"'), single('\\'), single('&'), single('<'), single('>'),
		expr.Range{First: 0x7f, Last: unicode.MaxRune},
	).And(expr.AnyCharacter)
)

// spell matches a character of a class within a string: as it is, by a short escape, or if it is also
// in byNumber, by a \u escape.
func (c *compiler) spell(class, byNumber expr.Class) *expr.Node {
	options := []*expr.Node{c.Character(class.And(unescaped))}
	var letters expr.Set
	for _, escape := range shortEscapes {
		if class.Has(escape.character) {
			letters = letters.Or(expr.One(int(escape.letter)))
		}
	}
	if !letters.IsEmpty() {
		options = append(options, c.Sequence(c.Text(`\`), c.Symbol(letters)))
	}
	byNumber = class.And(byNumber)
	options = append(options, c.Numeral(byNumber, 0, oneEscape), c.Numeral(byNumber, 0x10000, surrogatePair))
	return c.Choice(options...)
}

// character matches a character of a name, a listed value or a pattern. It allows only the usual escapes.
func (c *compiler) character(class expr.Class) *expr.Node {
	c.CountWork(len(class))
	key := class.Key()
	if c.characters[key] == nil {
		c.characters[key] = c.spell(class, oftenEscaped)
	}
	return c.characters[key]
}

// literal matches one text within a string, with any of the usual escapes.
func (c *compiler) literal(text string) *expr.Node {
	var parts []*expr.Node
	start := 0
	for i, r := range text {
		if r == '/' || oftenEscaped.Has(r) {
			parts = append(parts, c.Text(text[start:i]), c.character(expr.Class{single(r)}))
			start = i + utf8.RuneLen(r)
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

// without rules some texts out of a string. Those are written with only the usual escapes, so it limits
// the string to the same. Otherwise an unusual escape could spell a text that is ruled out.
func (c *compiler) without(content, ruledOut *expr.Node) *expr.Node {
	if ruledOut == expr.Nothing {
		return content
	}
	return c.Minus(c.both(content, c.Repeat(c.character(expr.AnyCharacter), 0, expr.Unbounded)), ruledOut)
}

// both is And, with a shortcut for an operand that allows any string.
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
