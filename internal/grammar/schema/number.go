package schema

import (
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/wasmsample/wasmsample/internal/grammar/expr"
)

const (
	// usualDigits bounds each side of the point, so that a model cannot write digits for ever.
	usualDigits = 20
	// A number that must differ from another, or from every integer, has to do so as a float64 too.
	exactWhole, exactFraction = 9, 6
	maxResidues               = 1000
)

func (b *bound) admits(x *big.Rat) bool {
	if b == nil {
		return true
	}
	order := x.Cmp(b.Rat)
	return order == 0 && !b.exclusive || order != 0 && order < 0 == b.upper
}

// bounds returns the tightest on each side, or nil.
func (b branch) bounds() (lower, upper *bound) {
	for _, part := range b.parts {
		for _, next := range part.bounds {
			if next.upper && upper.admits(next.Rat) {
				upper = &next
			} else if !next.upper && lower.admits(next.Rat) {
				lower = &next
			}
		}
	}
	return lower, upper
}

// decimal writes the size of a number that came from JSON.
func decimal(x *big.Rat) (whole, fraction string) {
	places, _ := x.FloatPrec()
	whole, fraction, _ = strings.Cut(strings.TrimPrefix(x.FloatString(places), "-"), ".")
	return whole, fraction
}

func power(digits int) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(digits)), nil)
}

// nearest returns the closest number within a bound that has so many places. Within an exclusive
// one, it is apart from the bound even when both are read as float64.
func (b *bound) nearest(places int) *big.Rat {
	if b == nil {
		return nil
	}
	if b.upper {
		x := (&bound{new(big.Rat).Neg(b.Rat), false, b.exclusive}).nearest(places)
		return x.Neg(x)
	}
	x := b.Rat
	if f, _ := x.Float64(); b.exclusive {
		if next, ok := new(big.Rat).SetString(strconv.FormatFloat(math.Nextafter(f, math.Inf(1)), 'e', -1, 64)); ok && next.Cmp(x) > 0 {
			x = next
		}
	}
	scaled, rest := new(big.Int).DivMod(new(big.Int).Mul(x.Num(), power(places)), x.Denom(), new(big.Int))
	if rest.Sign() != 0 || b.exclusive && x == b.Rat {
		scaled.Add(scaled, big.NewInt(1))
	}
	return new(big.Rat).SetFrac(scaled, power(places))
}

// A numeric is all that a branch asks of a number.
type numeric struct {
	types        types
	lower, upper *bound
	multiples    []*value
	forbidden    []*big.Rat
}

func (n numeric) admits(x *big.Rat) bool {
	return n.types&map[bool]types{true: integers, false: fractions}[x.IsInt()] != 0 && n.lower.admits(x) && n.upper.admits(x) &&
		!slices.ContainsFunc(n.multiples, func(m *value) bool { return !new(big.Rat).Quo(x, m.number()).IsInt() }) &&
		!slices.ContainsFunc(n.forbidden, func(y *big.Rat) bool { return x.Cmp(y) == 0 })
}

func (c *compiler) number(b branch) *expr.Node {
	n := numeric{types: b.types}
	n.lower, n.upper = b.bounds()
	for _, part := range b.parts {
		n.multiples, n.forbidden = append(n.multiples, part.multiples...), append(n.forbidden, part.forbidden.numbers...)
	}
	listed, ok := b.allowed()
	if !ok {
		return c.anyNumber(n)
	}
	var options []*expr.Node
	for _, x := range listed.numbers {
		c.spend(len(n.forbidden))
		if n.admits(x) {
			places, _ := x.FloatPrec()
			options = append(options, c.Text(x.FloatString(places)))
		}
	}
	return c.Choice(options...)
}

func (c *compiler) digits(first, last byte, least, most int) *expr.Node {
	if first > last {
		return expr.Nothing
	}
	return c.Repeat(c.Symbol(expr.Span(int(first), int(last))), least, most)
}

func (c *compiler) anyNumber(n numeric) *expr.Node {
	wholeDigits, places := usualDigits, usualDigits
	if n.types&integers == 0 || n.forbidden != nil {
		wholeDigits, places = exactWhole, exactFraction
		if n.types&fractions == 0 {
			wholeDigits += exactFraction
		}
	}
	for _, b := range []*bound{n.lower, n.upper} {
		if b != nil {
			whole, fraction := decimal(b.Rat)
			wholeDigits, places = max(wholeDigits, len(whole)), max(places, len(fraction)+1)
		}
	}
	size := c.Choice(c.Text("0"), c.Sequence(c.digits('1', '9', 1, 1), c.digits('0', '9', 0, wholeDigits-1)))
	if n.types&fractions == 0 {
		places = 0
	} else {
		size = c.Sequence(size, c.Optional(c.Sequence(c.Text("."), c.digits('0', '9', 1, places))))
	}
	if n.types&numbers == numbers && n.lower == nil && n.upper == nil && n.multiples == nil && n.forbidden == nil {
		exponent := c.Sequence(c.Symbol(expr.Bytes("eE")), c.Optional(c.Symbol(expr.Bytes("+-"))), c.digits('0', '9', 1, 2))
		return c.Sequence(c.Optional(c.Text("-")), size, c.Optional(exponent))
	}
	for _, m := range n.multiples {
		size = c.And(size, c.multiplesOf(m))
	}
	if n.types&integers == 0 {
		size = c.Minus(size, c.Sequence(c.digits('0', '9', 1, expr.Unbounded), c.zeros()))
	}
	lower, upper := n.lower.nearest(places), n.upper.nearest(places)
	negative := expr.Nothing
	if lower == nil || lower.Sign() < 0 {
		negative = c.Sequence(c.Text("-"), c.side(size, -1, upper, lower, n.forbidden))
	}
	return c.Choice(c.side(size, 1, lower, upper, n.forbidden), negative)
}

func (c *compiler) zeros() *expr.Node {
	return c.Optional(c.Sequence(c.Text("."), c.digits('0', '0', 0, expr.Unbounded)))
}

// side narrows the sizes of the numbers that have one sign. The near bound is the one towards the other sign.
func (c *compiler) side(size *expr.Node, sign int, near, far *big.Rat, forbidden []*big.Rat) *expr.Node {
	if far != nil && far.Sign() == -sign {
		return expr.Nothing
	} else if far != nil {
		size = c.And(size, c.beyond(far, false))
	}
	if near != nil && near.Sign() == sign {
		size = c.And(size, c.beyond(near, true))
	}
	var ruledOut []*expr.Node
	for _, x := range forbidden {
		if x.Sign() != -sign {
			ruledOut = append(ruledOut, c.And(c.beyond(x, true), c.beyond(x, false)))
		}
	}
	return c.Minus(size, c.Choice(ruledOut...))
}

// beyond matches the sizes from that of x up, or down. It takes any leading zero to be ruled out already.
func (c *compiler) beyond(x *big.Rat, up bool) *expr.Node {
	whole, fraction := decimal(x)
	anyDigits := c.digits('0', '9', 0, expr.Unbounded)
	anyFraction := c.Optional(c.Sequence(c.Text("."), anyDigits))
	// At each digit, the text either goes past that of x and is then free, or is still the same.
	step := func(digit byte, free, same *expr.Node) *expr.Node {
		past := c.digits('0', digit-1, 1, 1)
		if up {
			past = c.digits(digit+1, '9', 1, 1)
		}
		return c.Choice(c.Sequence(past, free), c.Sequence(c.Text(string(digit)), same))
	}
	n, otherLengths := anyDigits, c.digits('0', '9', len(whole)+1, expr.Unbounded)
	if !up {
		n, otherLengths = c.digits('0', '0', 0, expr.Unbounded), c.digits('0', '9', 1, len(whole)-1)
	}
	for _, digit := range slices.Backward([]byte(fraction)) {
		n = step(digit, anyDigits, n)
		if !up {
			n = c.Optional(n)
		}
	}
	n = c.Sequence(c.Text("."), n)
	if !up || fraction == "" {
		n = c.Optional(n)
	}
	for i, digit := range slices.Backward([]byte(whole)) {
		left := len(whole) - i - 1
		n = step(digit, c.Sequence(c.digits('0', '9', left, left), anyFraction), n)
	}
	return c.Choice(n, c.Sequence(otherLengths, anyFraction))
}

// multiplesOf is the automaton of long division. It has a row of states, one for each remainder,
// before the point and after each place that the divisor has.
func (c *compiler) multiplesOf(keyword *value) *expr.Node {
	whole, fraction := decimal(keyword.number())
	divisor, err := strconv.Atoi(whole + fraction)
	if err != nil || divisor > maxResidues {
		keyword.fail("cannot be enforced: without its point it must be at most %d", maxResidues)
	}
	rows := make([][]*expr.Node, len(fraction)+2)
	for row := range rows {
		padding := int(new(big.Int).Mod(power(len(fraction)-max(0, row-1)), big.NewInt(int64(divisor))).Int64())
		for remainder := range divisor {
			rows[row] = append(rows[row], c.Table(remainder*padding%divisor == 0))
		}
	}
	for row, states := range rows {
		for remainder, state := range states {
			if row == len(rows)-1 {
				c.Connect(state, expr.One('0'), state)
				continue
			}
			next := rows[row+1]
			if row == 0 {
				c.Connect(state, expr.One('.'), next[remainder])
				next = states
			}
			for digit := range 10 {
				c.Connect(state, expr.One('0'+digit), next[(remainder*10+digit)%divisor])
			}
		}
	}
	return rows[0][0]
}
