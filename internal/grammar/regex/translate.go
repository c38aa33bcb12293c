package regex

import (
	"errors"
	"regexp/syntax"
	"slices"
	"unicode"

	"github.com/wasmsample/wasmsample/internal/grammar/expr"
)

// A translation turns one parsed pattern into nodes.
type translation struct {
	Compiler
	// character matches any one character, and anything any number of them.
	character, anything *expr.Node
	err                 error
}

// A position is what is known of where in the text a part of the pattern starts.
type position int

const (
	atStart position = iota
	afterStart
	unknownPosition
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

// alwaysReads reports whether re is sure to read at least one character.
func alwaysReads(re *syntax.Regexp) bool {
	switch re.Op {
	case syntax.OpLiteral, syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return true
	case syntax.OpConcat, syntax.OpPlus, syntax.OpCapture:
		return !isLookahead(re) && slices.ContainsFunc(re.Sub, alwaysReads)
	}
	return false
}

// then matches re followed by rest. Rest must match all the remaining text, since an assertion in re
// has to see that.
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
		switch at {
		case atStart:
			return rest
		case afterStart:
			return expr.Nothing
		}
		return t.refuse("^ is supported only at the start")
	}
	return t.refuse(`\b, \B and the multi-line mode are not supported`)
}

func (t *translation) refuse(why string) *expr.Node {
	t.err = errors.New(why)
	return expr.Nothing
}

func (t *translation) concatenation(parts []*syntax.Regexp, at position, rest *expr.Node) *expr.Node {
	if at == afterStart && parts[0].Op == syntax.OpBeginText {
		return expr.Nothing
	}
	positions := make([]position, len(parts))
	for i, part := range parts {
		positions[i] = at
		switch {
		case alwaysReads(part):
			at = afterStart
		case at == atStart && !isAssertion(part):
			at = unknownPosition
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
	return t.Repeat(t.then(re.Sub[0], unknownPosition, expr.Empty), least, most)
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
