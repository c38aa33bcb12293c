package schema

import (
	"math/big"

	"github.com/wasmsample/wasmsample/internal/grammar/expr"
)

// A types is a set of kinds of value.
type types uint8

const (
	nulls types = 1 << iota
	trues
	falses
	integers
	fractions
	texts
	arrays
	objects

	numbers = integers | fractions
)

var typeNames = map[string]types{
	"null": nulls, "boolean": trues | falses, "integer": integers, "number": numbers, "string": texts, "array": arrays, "object": objects,
}

// A schema is one as it was written, or one that stands for a part of it. Its zero value allows anything.
type schema struct {
	id       int // given when it is first needed
	excluded types

	// If listed is set, a string or a number must be among the allowed.
	listed             bool
	allowed, forbidden scalars

	bounds    []bound
	multiples []*value

	length, itemCount, propertyCount span
	patterns, notPatterns            []*value
	format                           *value

	skipped int // items before the prefix, which it leaves free
	prefix  []*schema
	items   *schema

	names             []string // of the properties, in order
	properties        map[string]*schema
	patternProperties []patterned
	additional        *schema
	propertyNames     *schema
	required          []string

	// These apply to the same value.
	all     []*schema
	choices []choice
	not     *schema // worked out only when it is reached, since it may contain this one

	// refusals are keywords that cannot be enforced.
	refusals []refusal
	// failures are all the ways to be invalid, from which the opposite is made.
	failures []*schema
	opposite *schema
	visit    uint8
	source   *value
}

type scalars struct {
	texts   []string
	numbers []*big.Rat
}

type bound struct {
	*big.Rat
	upper, exclusive bool
}

// A span is a range of counts. Its zero value is all of them.
type span struct {
	least int
	below int // one past the greatest, or 0
}

func (s span) most() int {
	if s.below == 0 {
		return expr.Unbounded
	}
	return s.below - 1
}

func (s span) and(t span) span {
	s.least = max(s.least, t.least)
	if t.most() < s.most() {
		s.below = t.below
	}
	return s
}

type patterned struct {
	pattern *value // its key
	schema  *schema
}

// A choice holds if any option does, or with a oneOf, if exactly one does.
type choice struct {
	options []*schema
	oneOf   *value
}

// A refusal matters only where a value could be of its types.
type refusal struct {
	types   types
	keyword *value
	why     string
}

func only(t types) *schema { return &schema{excluded: ^t} }

func allOf(parts ...*schema) *schema { return &schema{all: parts} }

func anyOf(options ...*schema) *schema { return &schema{choices: []choice{{options: options}}} }

func not(s *schema) *schema { return &schema{not: s} }

func having(name string, s *schema) *schema {
	return &schema{excluded: ^objects, required: []string{name}, names: []string{name}, properties: map[string]*schema{name: s}}
}

func lacking(name string) *schema {
	return &schema{excluded: ^objects, names: []string{name}, properties: map[string]*schema{name: only(0)}}
}

func (s *schema) negated() *schema {
	if s.opposite == nil {
		s.opposite = anyOf(s.failures...)
	}
	return s.opposite
}

func (s *schema) failsBy(ways ...*schema) { s.failures = append(s.failures, ways...) }

// failsOpaquely is for a keyword that can be enforced, but whose failing cannot.
func (s *schema) failsOpaquely(t types, keyword *value) {
	s.failsBy(&schema{excluded: ^t, refusals: []refusal{{t, keyword, "cannot be ruled out, as `not`, `if` or a `oneOf` whose options overlap needs"}}})
}

func (s *schema) refuse(t types, keyword *value, why string) {
	s.refusals = append(s.refusals, refusal{t, keyword, why})
	s.failsOpaquely(t, keyword)
}

// checkProgress refuses a schema that applies itself to the same value, on which a validator loops.
func (s *schema) checkProgress() {
	const started, done = 1, 2
	switch s.visit {
	case started:
		s.source.fail("refers to itself, with no property or item in between")
	case done:
		return
	}
	s.visit = started
	for _, part := range s.all {
		part.checkProgress()
	}
	for _, c := range s.choices {
		for _, option := range c.options {
			option.checkProgress()
		}
	}
	if s.not != nil {
		s.not.checkProgress()
	}
	s.visit = done
}
