// Package regex compiles regular expressions in JSON Schema's dialect, which is JavaScript's.
package regex

import (
	"errors"
	"fmt"
	"regexp/syntax"
	"strings"

	"github.com/wasmsample/wasmsample/internal/grammar/expr"
)

// A Compiler compiles patterns into one grammar.
type Compiler struct {
	*expr.Builder
	// Spell returns the node for one character of a class, which in a JSON string may be escaped.
	Spell func(expr.Class) *expr.Node
}

// Whole matches the texts that a pattern matches from end to end.
func (c Compiler) Whole(pattern string) (*expr.Node, error) {
	re, err := c.parse(pattern)
	if err != nil {
		return nil, err
	}
	t := c.newTranslation()
	n := t.then(re, atStart, expr.Empty)
	return n, t.err
}

// Anywhere matches the texts in which a pattern finds a match.
func (c Compiler) Anywhere(pattern string) (*expr.Node, error) {
	re, err := c.parse(pattern)
	if err != nil {
		return nil, err
	}
	t := c.newTranslation()
	if !hasAssertion(re) {
		n := c.Sequence(t.anything, t.then(re, unknownPosition, t.anything))
		return n, t.err
	}
	// A ^ holds only for a match at the start, so that case is compiled apart.
	fromStart := t.then(re, atStart, t.anything)
	fromLater := c.Sequence(t.character, t.anything, t.then(re, afterStart, t.anything))
	return c.Choice(fromStart, fromLater), t.err
}

func (c Compiler) newTranslation() *translation {
	character := c.Spell(expr.AnyCharacter)
	return &translation{Compiler: c, character: character, anything: c.Repeat(character, 0, expr.Unbounded)}
}

func (c Compiler) parse(pattern string) (*syntax.Regexp, error) {
	// Go's parser cannot be stopped, so its work is counted beforehand. It copies and sorts the table of each
	// Unicode property. To ignore case, it visits every character of a range.
	const workPerByte, workPerProperty, workPerFoldedByte, workPerFoldedWideRange = 200, 10_000, 4000, 100_000
	c.CountWork(workPerByte * len(pattern))
	c.CountWork(workPerProperty * (strings.Count(pattern, `\p`) + strings.Count(pattern, `\P`)))
	rewritten := inGoSyntax(pattern)
	if ignoresCase.MatchString(pattern) {
		c.CountWork(workPerFoldedByte * len(pattern))
		withoutSpaces := strings.ReplaceAll(rewritten, rangesOf(spaces), "") // whose ranges are all narrow
		c.CountWork(workPerFoldedWideRange * len(wideRangeEnd.FindAllStringIndex(withoutSpaces, -1)))
	}
	re, err := syntax.Parse(rewritten, syntax.Perl)
	if bad, ok := errors.AsType[*syntax.Error](err); ok {
		return nil, explain(bad, pattern)
	}
	return re, err
}

// explain rewords an error of Go's parser. It quotes a part of the pattern only as the user wrote it.
func explain(bad *syntax.Error, pattern string) error {
	switch {
	case strings.HasPrefix(bad.Expr, "(?<=") || strings.HasPrefix(bad.Expr, "(?<!"):
		return errors.New("a look behind is not supported")
	case bad.Code == syntax.ErrInvalidRepeatSize:
		return fmt.Errorf("%s: counts must be in order, and multiply to at most 1000", bad.Expr)
	case bad.Code == syntax.ErrInvalidEscape && strings.ContainsAny(bad.Expr, "123456789k"):
		return fmt.Errorf("%.20q: a back reference is not supported", bad.Expr)
	case strings.Contains(pattern, bad.Expr):
		return fmt.Errorf("%s: %.80q", bad.Code, bad.Expr)
	}
	return errors.New(string(bad.Code))
}
