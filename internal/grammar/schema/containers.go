package schema

import (
	"slices"

	"github.com/wasmsample/wasmsample/internal/grammar/expr"
)

// maxPatterns bounds those for one object's names, since each subset of them is a case.
const maxPatterns = 6

func (c *compiler) enclose(open, end string, filling *expr.Node, mayBeEmpty bool) *expr.Node {
	filling = c.Sequence(filling, c.gap)
	if mayBeEmpty {
		filling = c.Optional(filling)
	}
	return c.Sequence(c.Text(open), c.gap, filling, c.Text(end))
}

func (b branch) item(index int) (all []*schema) {
	for _, part := range b.parts {
		if i := index - part.skipped; i >= 0 && i < len(part.prefix) {
			all = append(all, part.prefix[i])
		} else if part.items != nil {
			all = append(all, part.items)
		}
	}
	return all
}

func (c *compiler) array(b branch) *expr.Node {
	count, fixed := b.span(func(s *schema) span { return s.itemCount }), 1
	for _, part := range b.parts {
		fixed = max(fixed, part.skipped+len(part.prefix))
	}
	fixed = min(fixed, count.most())
	if fixed == 0 {
		return c.enclose("[", "]", expr.Nothing, count.least == 0)
	}
	most := count.most()
	if most != expr.Unbounded {
		most -= fixed
	}
	rest := c.Repeat(c.Sequence(c.comma, c.value(b.item(fixed))), max(0, count.least-fixed), most)
	for i := fixed - 1; i > 0; i-- {
		rest = c.Sequence(c.comma, c.value(b.item(i)), rest)
		if i >= count.least {
			rest = c.Optional(rest)
		}
	}
	return c.enclose("[", "]", c.Sequence(c.value(b.item(0)), rest), count.least == 0)
}

// property returns the schemas for a name. With no matches, it leaves out all that patterns bear on.
func (b branch) property(name string, matches map[*value]bool) []*schema {
	return b.member(func(part *schema) *schema { return part.properties[name] }, matches)
}

func (b branch) member(declared func(*schema) *schema, matches map[*value]bool) (all []*schema) {
	for _, part := range b.parts {
		before := len(all)
		if s := declared(part); s != nil {
			all = append(all, s)
		}
		for _, p := range part.patternProperties {
			if matches[p.pattern] {
				all = append(all, p.schema)
			}
		}
		if len(all) == before && part.additional != nil && (matches != nil || part.patternProperties == nil) {
			all = append(all, part.additional)
		}
	}
	return all
}

// A namer holds what an object asks of every name.
type namer struct {
	allowed  *expr.Node
	patterns []*value
}

func (c *compiler) namer(b branch) (n namer) {
	var all []*schema
	for _, part := range b.parts {
		if part.propertyNames != nil {
			all = append(all, part.propertyNames)
		}
		for _, p := range part.patternProperties {
			n.patterns = append(n.patterns, p.pattern)
			if len(n.patterns) > maxPatterns {
				p.pattern.parent.fail("cannot be enforced with over %d patterns for one object", maxPatterns)
			}
		}
	}
	var options []*expr.Node
	c.enforceable(branch{types: texts}, all, func(b branch) { options = append(options, c.content(b)) })
	n.allowed = c.Choice(options...)
	return n
}

// members matches a name, a colon and a value. Which patterns a name matches is left to the machine:
// there is a case for each subset of them, and those that no name fits are cut.
func (c *compiler) members(n namer, names *expr.Node, schemas func(matches map[*value]bool) []*schema) *expr.Node {
	var cases []*expr.Node
	for subset := range 1 << len(n.patterns) {
		name, matches := c.both(names, n.allowed), map[*value]bool{}
		for i, p := range n.patterns {
			matches[p] = subset>>i&1 != 0
			if matches[p] {
				name = c.both(name, c.pattern(p, p.key))
			} else {
				name = c.without(name, c.pattern(p, p.key))
			}
		}
		if all := schemas(matches); !slices.ContainsFunc(all, func(s *schema) bool { return ^s.excluded == 0 }) {
			cases = append(cases, c.Sequence(c.inQuotes(name), c.colon, c.value(all)))
		}
	}
	return c.Choice(cases...)
}

// names lists the declared properties in order, and then any others that are required.
func (b branch) names() (names []string, required map[string]bool) {
	required, seen := map[string]bool{}, map[string]bool{}
	for _, name := range b.required() {
		required[name] = true
	}
	for _, part := range b.parts {
		names = append(names, part.names...)
	}
	return slices.DeleteFunc(append(names, b.required()...), func(name string) bool {
		defer func() { seen[name] = true }()
		return seen[name]
	}), required
}

// object keeps the declared properties in their order, which also rules out a repeat. Any others follow them.
func (c *compiler) object(b branch) *expr.Node {
	names, required := b.names()
	namer, count := c.namer(b), b.span(func(s *schema) span { return s.propertyCount })
	extra := c.members(namer, c.without(c.anyContent, c.literals(names)), func(matches map[*value]bool) []*schema {
		return b.member(func(*schema) *schema { return nil }, matches)
	})
	// A grammar cannot tell undeclared names apart, so together they count for one.
	if count.least > len(names)+1 && extra != expr.Nothing {
		for _, part := range b.parts {
			if part.propertyCount.least == count.least {
				part.source.members["minProperties"].fail(cannotEnforce)
			}
		}
	}
	// Counts of members so far are told apart only as far as a bound needs.
	counts := max(1, min(count.least, len(names)))
	if count.most() != expr.Unbounded {
		counts = min(count.most(), len(names))
	}
	c.spend((counts + 1) * (len(names) + 1))
	// Going back through the names, more matches one or more members from there on, by that count.
	more, canEnd := make([]*expr.Node, counts+1), true
	for have := range more {
		more[have] = expr.Nothing
		if have+1 >= count.least && have < count.most() {
			others := count.most()
			if others != expr.Unbounded {
				others -= have + 1
			}
			more[have] = c.Sequence(extra, c.Repeat(c.Sequence(c.comma, extra), 0, others))
		}
	}
	for _, name := range slices.Backward(names) {
		member := c.members(namer, c.literal(name), func(matches map[*value]bool) []*schema { return b.property(name, matches) })
		for have := range more {
			with, next := expr.Nothing, min(have+1, counts)
			if have < count.most() {
				with = c.Sequence(c.comma, more[next])
				if canEnd && have+1 >= count.least {
					with = c.Optional(with)
				}
			}
			with = c.Sequence(member, with)
			if !required[name] {
				with = c.Choice(with, more[have])
			}
			more[have] = with
		}
		canEnd = canEnd && !required[name]
	}
	return c.enclose("{", "}", more[0], canEnd && count.least == 0)
}
