package schema

import (
	"math/big"
	"slices"

	"github.com/wasmsample/wasmsample/internal/grammar/expr"
)

const (
	// usualDigits bounds each side of the point, so that a model cannot write digits for ever.
	usualDigits = 20
	// A number that must differ from another, or from every integer, has to differ as a float64 too. So
	// it gets only the 15 digits that a float64 holds exactly.
	exactWhole, exactFraction = 9, 6
)

// A numeric holds all of a branch's conditions on a number.
type numeric struct {
	types        types
	lower, upper *bound
	multiples    []*value
	forbidden    []*big.Rat
}

func (n numeric) admits(x *big.Rat) bool {
	kind := fractions
	if x.IsInt() {
		kind = integers
	}
	if n.types&kind == 0 || !n.lower.admits(x) || !n.upper.admits(x) {
		return false
	}
	for _, divisor := range n.multiples {
		if !new(big.Rat).Quo(x, divisor.number()).IsInt() {
			return false
		}
	}
	return !slices.ContainsFunc(n.forbidden, func(y *big.Rat) bool { return x.Cmp(y) == 0 })
}

func (n numeric) allowsAnyNumber() bool {
	return n.types&numbers == numbers && n.lower == nil && n.upper == nil && n.multiples == nil && n.forbidden == nil
}

// maxDigits returns how many digits a number may have before its point and after it.
func (n numeric) maxDigits() (wholeDigits, places int) {
	wholeDigits, places = usualDigits, usualDigits
	if n.types&integers == 0 || n.forbidden != nil {
		wholeDigits, places = exactWhole, exactFraction
		if n.types&fractions == 0 {
			wholeDigits += exactFraction
		}
	}
	for _, b := range []*bound{n.lower, n.upper} {
		if b != nil {
			whole, fraction := decimal(b.Rat)
			wholeDigits = max(wholeDigits, len(whole))
			places = max(places, len(fraction)+1)
		}
	}
	if n.types&fractions == 0 {
		places = 0
	}
	return wholeDigits, places
}

func (c *compiler) number(b branch) *expr.Node {
	n := numeric{types: b.types}
	n.lower, n.upper = b.bounds()
	for _, part := range b.parts {
		n.multiples = append(n.multiples, part.multiples...)
		n.forbidden = append(n.forbidden, part.forbidden.numbers...)
	}
	listed, ok := b.allowed()
	if !ok {
		return c.unlistedNumber(n)
	}
	var options []*expr.Node
	for _, x := range listed.numbers {
		const workPerDivision = 20
		c.countCombinations(numberSize(x)*len(n.forbidden) + workPerDivision*len(n.multiples))
		if n.admits(x) {
			places, _ := x.FloatPrec()
			options = append(options, c.Text(x.FloatString(places)))
		}
	}
	return c.Choice(options...)
}

// unlistedNumber matches a number's magnitude first, and then narrows that for each sign.
func (c *compiler) unlistedNumber(n numeric) *expr.Node {
	wholeDigits, places := n.maxDigits()
	magnitude := c.Choice(c.Text("0"), c.Sequence(c.digits('1', '9', 1, 1), c.digits('0', '9', 0, wholeDigits-1)))
	if places > 0 {
		magnitude = c.Sequence(magnitude, c.optionalFraction(c.digits('0', '9', 1, places)))
	}
	if n.allowsAnyNumber() {
		exponent := c.Sequence(
			c.Symbol(expr.Bytes("eE")), c.Optional(c.Symbol(expr.Bytes("+-"))), c.digits('0', '9', 1, 2))
		return c.Sequence(c.Optional(c.Text("-")), magnitude, c.Optional(exponent))
	}
	for _, divisor := range n.multiples {
		magnitude = c.And(magnitude, c.multiplesOf(divisor))
	}
	if n.types&integers == 0 {
		integer := c.Sequence(
			c.digits('0', '9', 1, expr.Unbounded), c.optionalFraction(c.digits('0', '0', 0, expr.Unbounded)))
		magnitude = c.Minus(magnitude, integer)
	}
	lower, upper := n.lower.nearest(places), n.upper.nearest(places)
	negative := expr.Nothing
	if lower == nil || lower.Sign() < 0 {
		negative = c.Sequence(c.Text("-"), c.narrow(magnitude, -1, upper, lower, n.forbidden))
	}
	return c.Choice(c.narrow(magnitude, 1, lower, upper, n.forbidden), negative)
}

// narrow keeps the magnitudes that are allowed with one sign. For positive numbers the inner bound is
// the lower one and the outer bound the upper one. For negative numbers they are the other way round.
func (c *compiler) narrow(magnitude *expr.Node, sign int, inner, outer *big.Rat, forbidden []*big.Rat) *expr.Node {
	if outer != nil {
		if outer.Sign() == -sign {
			return expr.Nothing
		}
		magnitude = c.And(magnitude, c.atMost(outer))
	}
	if inner != nil && inner.Sign() == sign {
		magnitude = c.And(magnitude, c.atLeast(inner))
	}
	var ruledOut []*expr.Node
	for _, x := range forbidden {
		if x.Sign() != -sign {
			ruledOut = append(ruledOut, c.And(c.atLeast(x), c.atMost(x)))
		}
	}
	return c.Minus(magnitude, c.Choice(ruledOut...))
}
