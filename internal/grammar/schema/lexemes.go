package schema

import "github.com/wasmsample/wasmsample/internal/grammar/expr"

// Whitespace is bounded, so that a model cannot pad for ever.
const maxSpaces, maxNewlines, maxIndent = 4, 2, 64

// lexemes are the parts that every schema shares.
type lexemes struct {
	// gap is the whitespace between two parts. A comma or a colon includes the gap after it.
	gap, comma, colon, quote *expr.Node
	// anyCharacter is one character of a string, escaped in any way. anyContent is any number of them.
	anyCharacter, anyContent *expr.Node
}

func (c *compiler) makeLexemes() {
	blank := c.Symbol(expr.Bytes(" \t"))
	newline := c.Choice(c.Text("\n"), c.Text("\r\n"))
	spaces := c.Repeat(blank, 0, maxSpaces)
	lineBreak := c.Sequence(c.Repeat(newline, 1, maxNewlines), c.Repeat(blank, 0, maxIndent))
	c.gap = c.Choice(spaces, lineBreak)
	c.comma = c.Sequence(c.Choice(c.Text(","), c.Text(" ,")), c.gap)
	c.colon = c.Sequence(c.Choice(c.Text(":"), c.Text(" :")), c.gap)
	c.quote = c.Text(`"`)
	c.anyCharacter = c.spell(expr.AnyCharacter, expr.AnyCharacter)
	c.anyContent = c.Repeat(c.anyCharacter, 0, expr.Unbounded)
}

func (c *compiler) inQuotes(content *expr.Node) *expr.Node {
	return c.Sequence(c.quote, content, c.quote)
}

// enclose puts the items of an array, or the members of an object, in brackets.
func (c *compiler) enclose(opening, closing string, content *expr.Node, mayBeEmpty bool) *expr.Node {
	content = c.Sequence(content, c.gap)
	if mayBeEmpty {
		content = c.Optional(content)
	}
	return c.Sequence(c.Text(opening), c.gap, content, c.Text(closing))
}
