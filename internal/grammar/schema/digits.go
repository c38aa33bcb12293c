package schema

import (
	"math/big"
	"slices"
	"strconv"

	"github.com/wasmsample/wasmsample/internal/grammar/expr"
)

// This file compares and divides numbers by their decimal digits. Its nodes match magnitudes, with no
// sign, and rely on leading zeros being ruled out elsewhere.

// maxDivisor bounds multipleOf, since there are states for each remainder.
const maxDivisor = 1000

// digits matches from least to most digits, each from first to last.
func (c *compiler) digits(first, last byte, least, most int) *expr.Node {
	if first > last {
		return expr.Nothing
	}
	return c.Repeat(c.Symbol(expr.Span(int(first), int(last))), least, most)
}

func (c *compiler) optionalFraction(digits *expr.Node) *expr.Node {
	return c.Optional(c.Sequence(c.Text("."), digits))
}

// atLeast matches the magnitudes from that of x up.
func (c *compiler) atLeast(x *big.Rat) *expr.Node { return c.compare(x, true) }

// atMost matches the magnitudes from that of x down.
func (c *compiler) atMost(x *big.Rat) *expr.Node { return c.compare(x, false) }

// compare works back from the last digit of x, keeping the node for a text that has equalled x so far.
func (c *compiler) compare(x *big.Rat, up bool) *expr.Node {
	whole, fraction := decimal(x)
	anyDigits := c.digits('0', '9', 0, expr.Unbounded)
	anyFraction := c.optionalFraction(anyDigits)
	// At each digit, the text either passes that of x, which settles the comparison, or still equals it.
	step := func(digit byte, ifSettled, ifEqual *expr.Node) *expr.Node {
		passing := c.digits('0', digit-1, 1, 1)
		if up {
			passing = c.digits(digit+1, '9', 1, 1)
		}
		return c.Choice(c.Sequence(passing, ifSettled), c.Sequence(c.Text(string(digit)), ifEqual))
	}
	rest := anyDigits
	otherLengths := c.digits('0', '9', len(whole)+1, expr.Unbounded)
	if !up {
		rest = c.digits('0', '0', 0, expr.Unbounded)
		otherLengths = c.digits('0', '9', 1, len(whole)-1)
	}
	for _, digit := range slices.Backward([]byte(fraction)) {
		rest = step(digit, anyDigits, rest)
		if !up { // a text that ends here is smaller than x
			rest = c.Optional(rest)
		}
	}
	rest = c.Sequence(c.Text("."), rest)
	if !up || fraction == "" {
		rest = c.Optional(rest)
	}
	for i, digit := range slices.Backward([]byte(whole)) {
		remaining := len(whole) - i - 1
		rest = step(digit, c.Sequence(c.digits('0', '9', remaining, remaining), anyFraction), rest)
	}
	return c.Choice(rest, c.Sequence(otherLengths, anyFraction))
}

// multiplesOf builds the automaton of long division, with the divisor scaled to an integer. Each row
// has a state for each remainder. There is a row for before the point, a row for just after it, and
// a row for after each decimal place that the divisor has.
func (c *compiler) multiplesOf(keyword *value) *expr.Node {
	whole, fraction := decimal(keyword.number())
	divisor, err := strconv.Atoi(whole + fraction)
	if err != nil || divisor > maxDivisor {
		keyword.fail("cannot be enforced: without its point it must be at most %d", maxDivisor)
	}
	beforePoint := c.remainderStates(divisor, len(fraction))
	row := c.remainderStates(divisor, len(fraction))
	for remainder, state := range beforePoint {
		c.Connect(state, expr.One('.'), row[remainder])
	}
	c.connectDigits(beforePoint, beforePoint)
	for placesLeft := len(fraction) - 1; placesLeft >= 0; placesLeft-- {
		next := c.remainderStates(divisor, placesLeft)
		c.connectDigits(row, next)
		row = next
	}
	for _, state := range row { // beyond the divisor's places, a multiple has only zeros
		c.Connect(state, expr.One('0'), state)
	}
	return beforePoint[0]
}

// remainderStates returns one row. A state can end if zeros in the places that are left would make its
// remainder 0.
func (c *compiler) remainderStates(divisor, placesLeft int) []*expr.Node {
	scale := int(new(big.Int).Mod(powerOfTen(placesLeft), big.NewInt(int64(divisor))).Int64())
	states := make([]*expr.Node, divisor)
	for remainder := range states {
		states[remainder] = c.Table(remainder*scale%divisor == 0)
	}
	return states
}

// connectDigits adds one step of the division between two rows.
func (c *compiler) connectDigits(from, to []*expr.Node) {
	for remainder, state := range from {
		for digit := range 10 {
			c.Connect(state, expr.One('0'+digit), to[(remainder*10+digit)%len(to)])
		}
	}
}
