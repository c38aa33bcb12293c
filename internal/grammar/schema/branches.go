package schema

import (
	"math/big"
	"slices"
)

// A branch is one way through the choices of some schemas: parts, whose plain keywords all apply.
type branch struct {
	types types
	parts []*schema
}

func newBranch() branch { return branch{types: ^types(0)} }

// branches yields each way to go on from b that meets all of some schemas, and an option of each choice.
func (c *compiler) branches(b branch, all []*schema, choices []choice, yield func(branch)) {
	b.parts, choices = slices.Clip(b.parts), slices.Clip(choices)
	todo := slices.Clone(all)
	for slices.Reverse(todo); len(todo) > 0; {
		s := todo[len(todo)-1]
		c.spend(1 + (len(b.parts)+len(choices))/16)
		todo = todo[:len(todo)-1]
		if slices.Contains(b.parts, s) {
			continue
		}
		b.types &^= s.excluded
		if b.types == 0 {
			return
		}
		b.parts, choices = append(b.parts, s), append(choices, s.choices...)
		if s.not != nil {
			todo = append(todo, s.not.negated())
		}
		for _, part := range slices.Backward(s.all) {
			todo = append(todo, part)
		}
	}
	if len(choices) == 0 {
		for _, part := range b.parts {
			c.spend((len(part.allowed.texts) + 8*len(part.allowed.numbers) + len(part.required) + len(part.names)) / 2)
		}
		yield(b)
		return
	}
	for i, option := range choices[0].options {
		chosen := []*schema{option}
		for j := 0; choices[0].oneOf != nil && j < len(choices[0].options); j++ {
			if other := choices[0].options[j]; j != i && !c.impossible(b, []*schema{option, other}, 0) {
				chosen = append(chosen, other.negated())
			}
		}
		c.branches(b, chosen, choices[1:], yield)
	}
}

// impossible reports whether it is plain that no value meets a branch and some schemas: by its type,
// by listed values or bounds, or by those of a required property.
func (c *compiler) impossible(from branch, all []*schema, depth int) bool {
	const deepest = 3
	possible := false
	c.branches(from, all, nil, func(b branch) {
		listed, isListed := b.allowed()
		lower, upper := b.bounds()
		noNumber := isListed && listed.numbers == nil || lower != nil && upper != nil && (!lower.admits(upper.Rat) || !upper.admits(lower.Rat))
		ruledOut := func(name string) bool { return c.impossible(newBranch(), b.property(name, nil), depth+1) }
		possible = possible || b.types&(nulls|trues|falses|arrays) != 0 || b.types&numbers != 0 && !noNumber ||
			b.types&texts != 0 && (!isListed || listed.texts != nil) ||
			b.types&objects != 0 && (depth == deepest || !slices.ContainsFunc(b.required(), ruledOut))
	})
	return !possible
}

// enforceable is branches without the types that need a keyword which cannot be enforced. If that
// leaves no way to a type, the keyword is an error. One that was written always is.
func (c *compiler) enforceable(from branch, all []*schema, yield func(branch)) {
	var kept types
	var dropped []refusal
	c.branches(from, all, nil, func(b branch) {
		for _, part := range b.parts {
			for _, r := range part.refusals {
				r.types &= b.types
				if r.types != 0 && part.source != nil {
					r.keyword.fail("%s", r.why)
				}
				b.types, dropped = b.types&^r.types, append(dropped, r)
			}
		}
		kept |= b.types
		if b.types != 0 {
			yield(b)
		}
	})
	// A property that is to fail is only one way for its object to.
	isOneWay := slices.ContainsFunc(all, func(s *schema) bool { return s.source == nil && s.not != nil })
	for _, r := range dropped {
		if r.types&^kept != 0 && !isOneWay {
			r.keyword.fail("%s", r.why)
		}
	}
}

// allowed returns the strings and numbers that every list has, if there is any list.
func (b branch) allowed() (common scalars, listed bool) {
	for _, part := range b.parts {
		if part.listed && listed {
			common = scalars{
				shared(common.texts, part.allowed.texts, func(s string) string { return s }),
				shared(common.numbers, part.allowed.numbers, (*big.Rat).String),
			}
		} else if part.listed {
			common, listed = part.allowed, true
		}
	}
	return common, listed
}

func shared[T any](a, b []T, key func(T) string) (both []T) {
	inB := map[string]bool{}
	for _, x := range b {
		inB[key(x)] = true
	}
	for _, x := range a {
		if inB[key(x)] {
			both = append(both, x)
		}
	}
	return both
}

func (b branch) span(of func(*schema) span) (all span) {
	for _, part := range b.parts {
		all = all.and(of(part))
	}
	return all
}

func (b branch) required() (names []string) {
	for _, part := range b.parts {
		names = append(names, part.required...)
	}
	return names
}
