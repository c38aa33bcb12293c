// Package regex compiles regular expressions in JSON Schema's dialect, which is JavaScript's.
package regex

import (
	"errors"
	"fmt"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"

	"github.com/wasmsample/wasmsample/internal/grammar/expr"
)

// A Compiler writes each character as Spell says.
type Compiler struct {
	*expr.Builder
	Spell func(expr.Class) *expr.Node
}

// Whole matches the texts that a pattern matches from end to end.
func (c Compiler) Whole(pattern string) (*expr.Node, error) {
	return c.compile(pattern, func(t *translation, re *syntax.Regexp) *expr.Node { return t.then(re, first, expr.Empty) })
}

// Anywhere matches the texts in which a pattern finds a match.
func (c Compiler) Anywhere(pattern string) (*expr.Node, error) {
	return c.compile(pattern, func(t *translation, re *syntax.Regexp) *expr.Node {
		if !hasAssertion(re) {
			return c.Sequence(t.anything, t.then(re, unsure, t.anything))
		}
		return c.Choice(t.then(re, first, t.anything), c.Sequence(t.character, t.anything, t.then(re, later, t.anything)))
	})
}

type translation struct {
	Compiler
	character, anything *expr.Node
	err                 error
}

func (c Compiler) compile(pattern string, build func(*translation, *syntax.Regexp) *expr.Node) (*expr.Node, error) {
	// Folding the case of one wide class takes the parser a millisecond.
	c.Spend(200 * len(pattern))
	if ignoresCase.MatchString(pattern) {
		c.Spend(4000 * len(pattern))
	}
	re, err := syntax.Parse(inGoSyntax(pattern), syntax.Perl)
	if bad, ok := errors.AsType[*syntax.Error](err); ok {
		return nil, explain(bad, pattern)
	}
	t := &translation{Compiler: c, character: c.Spell(expr.AnyCharacter)}
	t.anything = c.Repeat(t.character, 0, expr.Unbounded)
	return build(t, re), t.err
}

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

// A position is what is known of where in the text a part of the pattern starts.
type position int

const (
	first position = iota
	later
	unsure
)

func isLookahead(re *syntax.Regexp) bool {
	return re.Op == syntax.OpCapture && (re.Name == ahead || re.Name == notAhead)
}

func isAssertion(re *syntax.Regexp) bool {
	return isLookahead(re) || syntax.OpBeginLine <= re.Op && re.Op <= syntax.OpNoWordBoundary
}

func hasAssertion(re *syntax.Regexp) bool {
	return isAssertion(re) || slices.ContainsFunc(re.Sub, hasAssertion)
}

func alwaysReads(re *syntax.Regexp) bool {
	switch re.Op {
	case syntax.OpLiteral, syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return true
	case syntax.OpConcat, syntax.OpPlus, syntax.OpCapture:
		return !isLookahead(re) && slices.ContainsFunc(re.Sub, alwaysReads)
	}
	return false
}

// then matches re and then all the rest of the text, which an assertion has to see.
func (t *translation) then(re *syntax.Regexp, at position, rest *expr.Node) *expr.Node {
	switch re.Op {
	case syntax.OpEmptyMatch:
		return rest
	case syntax.OpNoMatch:
		return expr.Nothing
	case syntax.OpLiteral:
		for _, r := range slices.Backward(re.Rune) {
			rest = t.Sequence(t.Spell(literal(r, re.Flags&syntax.FoldCase != 0)), rest)
		}
		return rest
	case syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return t.Sequence(t.Spell(class(re)), rest)
	case syntax.OpConcat:
		return t.concatenation(re.Sub, at, rest)
	case syntax.OpAlternate:
		var options []*expr.Node
		for _, sub := range re.Sub {
			options = append(options, t.then(sub, at, rest))
		}
		return t.Choice(options...)
	case syntax.OpQuest:
		return t.Choice(t.then(re.Sub[0], at, rest), rest)
	case syntax.OpStar, syntax.OpPlus, syntax.OpRepeat:
		return t.Sequence(t.repetition(re), rest)
	case syntax.OpCapture:
		switch re.Name {
		case ahead:
			return t.And(rest, t.then(re.Sub[0], at, t.anything))
		case notAhead:
			return t.Minus(rest, t.then(re.Sub[0], at, t.anything))
		}
		return t.then(re.Sub[0], at, rest)
	case syntax.OpEndText:
		if rest == t.anything || rest == expr.Empty {
			return expr.Empty
		}
		return t.And(expr.Empty, rest)
	case syntax.OpBeginText:
		if at == unsure {
			return t.refuse("^ is supported only at the start")
		}
		return []*expr.Node{first: rest, later: expr.Nothing}[at]
	}
	return t.refuse(`\b, \B and the multi-line mode are not supported`)
}

func (t *translation) refuse(why string) *expr.Node {
	t.err = errors.New(why)
	return expr.Nothing
}

func (t *translation) concatenation(parts []*syntax.Regexp, at position, rest *expr.Node) *expr.Node {
	if at == later && parts[0].Op == syntax.OpBeginText {
		return expr.Nothing
	}
	positions := make([]position, len(parts))
	for i, part := range parts {
		positions[i] = at
		if alwaysReads(part) {
			at = later
		} else if at == first && !isAssertion(part) {
			at = unsure
		}
	}
	for i, part := range slices.Backward(parts) {
		rest = t.then(part, positions[i], rest)
	}
	return rest
}

func (t *translation) repetition(re *syntax.Regexp) *expr.Node {
	if hasAssertion(re.Sub[0]) {
		return t.refuse("an anchor or a look ahead within a repetition is not supported")
	}
	least, most := re.Min, re.Max
	if re.Op == syntax.OpPlus {
		least = 1
	}
	if re.Op != syntax.OpRepeat || most < 0 {
		most = expr.Unbounded
	}
	return t.Repeat(t.then(re.Sub[0], unsure, expr.Empty), least, most)
}

func literal(r rune, anyCase bool) expr.Class {
	ranges := []expr.Range{{First: r, Last: r}}
	for other := unicode.SimpleFold(r); anyCase && other != r; other = unicode.SimpleFold(other) {
		ranges = append(ranges, expr.Range{First: other, Last: other})
	}
	return expr.NewClass(ranges...)
}

func class(re *syntax.Regexp) (c expr.Class) {
	switch re.Op {
	case syntax.OpAnyChar:
		return expr.AnyCharacter
	case syntax.OpAnyCharNotNL:
		return literal('\n', false).Not()
	}
	for ends := range slices.Chunk(re.Rune, 2) {
		c = append(c, expr.Range{First: ends[0], Last: ends[1]})
	}
	return c
}
