package schema

import (
	"math"
	"math/big"
	"strconv"
	"strings"
)

// A bound is a least or a greatest number. A nil bound admits every number.
type bound struct {
	*big.Rat
	upper, exclusive bool
}

func (b *bound) admits(x *big.Rat) bool {
	if b == nil {
		return true
	}
	order := x.Cmp(b.Rat)
	switch {
	case order == 0:
		return !b.exclusive
	case b.upper:
		return order < 0
	}
	return order > 0
}

// bounds returns the tightest bound on each side, or nil.
func (b branch) bounds() (lower, upper *bound) {
	for _, part := range b.parts {
		for _, next := range part.bounds {
			switch {
			case next.upper && upper.admits(next.Rat):
				upper = &next
			case !next.upper && lower.admits(next.Rat):
				lower = &next
			}
		}
	}
	return lower, upper
}

// boundsConflict reports whether no number lies between a branch's bounds.
func (b branch) boundsConflict() bool {
	lower, upper := b.bounds()
	return lower != nil && upper != nil && (!lower.admits(upper.Rat) || !upper.admits(lower.Rat))
}

// nearest returns the number that is closest to a bound, among those that it admits and that have so
// many decimal places. That number differs from an exclusive bound even when both are read as float64.
func (b *bound) nearest(places int) *big.Rat {
	if b == nil {
		return nil
	}
	if b.upper {
		mirrored := bound{Rat: new(big.Rat).Neg(b.Rat), exclusive: b.exclusive}
		x := mirrored.nearest(places)
		return x.Neg(x)
	}
	least, exclusive := b.Rat, b.exclusive
	if next := nextFloat(least); exclusive && next != nil {
		least = next
		exclusive = false
	}
	scale := powerOfTen(places)
	scaled, remainder := new(big.Int).DivMod(new(big.Int).Mul(least.Num(), scale), least.Denom(), new(big.Int))
	if remainder.Sign() != 0 || exclusive {
		scaled.Add(scaled, big.NewInt(1))
	}
	return new(big.Rat).SetFrac(scaled, scale)
}

// nextFloat returns the shortest decimal for the float64 after x, or nil if there is none above x.
func nextFloat(x *big.Rat) *big.Rat {
	rounded, _ := x.Float64()
	text := strconv.FormatFloat(math.Nextafter(rounded, math.Inf(1)), 'e', -1, 64)
	next, ok := new(big.Rat).SetString(text)
	if !ok || next.Cmp(x) <= 0 {
		return nil
	}
	return next
}

// decimal returns the digits of a number that came from JSON, on each side of its point.
func decimal(x *big.Rat) (whole, fraction string) {
	places, _ := x.FloatPrec()
	whole, fraction, _ = strings.Cut(strings.TrimPrefix(x.FloatString(places), "-"), ".")
	return whole, fraction
}

func powerOfTen(exponent int) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(exponent)), nil)
}
