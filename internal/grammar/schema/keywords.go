package schema

import (
	"encoding/json"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/wasmsample/wasmsample/internal/suggest"
)

// annotations say nothing of which values are valid, by themselves.
var annotations = strings.Fields(`$schema $id id $anchor $dynamicAnchor $recursiveAnchor $comment $defs definitions $vocabulary
	title description default examples example deprecated readOnly writeOnly contentMediaType contentEncoding contentSchema
	externalDocs xml markdownDescription enumDescriptions nullable then else additionalItems`)

// unenforceable keywords, by the types that they bear on.
var unenforceable = map[string]types{
	"contains": arrays, "minContains": arrays, "maxContains": arrays, "unevaluatedItems": arrays, "unevaluatedProperties": objects,
	"$dynamicRef": ^types(0), "$recursiveRef": ^types(0),
}

// keywords has how each adds to a schema, and to the ways to fail it.
var keywords map[string]func(r *reader, s *schema, v *value)

func init() {
	keywords = map[string]func(*reader, *schema, *value){
		"type":    readType,
		"enum":    func(_ *reader, s *schema, v *value) { s.require(listing(v, v.list()...)) },
		"const":   func(_ *reader, s *schema, v *value) { s.require(listing(v, v)) },
		"minimum": readBound, "maximum": readBound, "exclusiveMinimum": readBound, "exclusiveMaximum": readBound,
		"ge": readBound, "le": readBound, "gt": readBound, "lt": readBound, // as Pydantic writes them on a union
		"multipleOf": readMultiple,
		"minLength":  readCount, "maxLength": readCount, "minItems": readCount, "maxItems": readCount, "minProperties": readCount, "maxProperties": readCount,
		"pattern": func(_ *reader, s *schema, v *value) {
			s.patterns = []*value{v}
			s.failsBy(&schema{excluded: ^texts, notPatterns: s.patterns})
		},
		"format":      readFormat,
		"prefixItems": readPrefix, "items": readItems,
		"uniqueItems": func(_ *reader, s *schema, v *value) {
			if most := v.parent.members["maxItems"]; v.flag() && (most == nil || most.count() > 1) {
				s.refuse(arrays, v, cannotEnforce)
			}
		},
		"properties": readProperties, "patternProperties": readPatternProperties, "required": readRequired,
		"additionalProperties": func(r *reader, s *schema, v *value) { s.additional = r.readOpaque(s, objects, v) },
		"propertyNames":        func(r *reader, s *schema, v *value) { s.propertyNames = r.readOpaque(s, objects, v) },
		"dependentRequired":    readDependents, "dependentSchemas": readDependents, "dependencies": readDependents,
		"discriminator": func(_ *reader, s *schema, v *value) {
			// Its reader picks an option by that property, even if it has a default.
			if name := v.members["propertyName"]; name != nil && (v.parent.members["oneOf"] != nil || v.parent.members["anyOf"] != nil) {
				s.required = append(s.required, name.text())
			}
		},
		"$ref":  func(r *reader, s *schema, v *value) { s.require(r.read(r.resolve(v))) },
		"allOf": func(r *reader, s *schema, v *value) { s.require(r.readEach(v)...) },
		"anyOf": readChoice, "oneOf": readChoice, "if": readCondition,
		"not": func(r *reader, s *schema, v *value) {
			s.not = r.read(v)
			s.failsBy(s.not)
		},
	}
}

const cannotEnforce = "cannot be enforced by a grammar; take it out, and check it afterwards"

// read takes each part of the document once, so that references can form a loop.
func (r *reader) read(v *value) *schema {
	if s := r.schemas[v]; s != nil {
		return s
	}
	s := &schema{source: v}
	r.schemas[v] = s
	if v.scalar == false {
		s.excluded, s.failures = ^types(0), []*schema{{}}
	} else if v.scalar != true && v.scalar != anObject {
		v.fail("must be a schema: an object, true or false")
	}
	for _, keyword := range v.children {
		switch name := keyword.key; {
		case r.isOld && (name == "prefixItems" || name != "$ref" && keywords[name] != nil && v.members["$ref"] != nil || name == "id" && v.parent != nil):
			keyword.fail("means something else here in the draft that $schema names; take out one or the other")
		case keywords[name] != nil:
			keywords[name](r, s, keyword)
		case unenforceable[name] != 0:
			s.refuse(unenforceable[name], keyword, cannotEnforce)
		case !slices.Contains(annotations, name) && !strings.HasPrefix(name, "x-"):
			hint := "if it is only a note, start its name with x-"
			if near := suggest.Typo(name, slices.Sorted(maps.Keys(keywords))); near != "" {
				hint = "did you mean " + near + "?"
			}
			keyword.fail("is not a known keyword; %s", hint)
		}
	}
	return s
}

func (r *reader) readEach(v *value) (list []*schema) {
	for _, item := range v.list() {
		list = append(list, r.read(item))
	}
	return list
}

func (r *reader) readOpaque(s *schema, t types, v *value) *schema {
	if v.scalar != true && (v.scalar != anObject || v.children != nil) {
		s.failsOpaquely(t, v)
	}
	return r.read(v)
}

func (s *schema) require(parts ...*schema) {
	for _, part := range parts {
		s.all = append(s.all, part)
		s.failsBy(not(part))
	}
}

func readType(_ *reader, s *schema, v *value) {
	var allowed types
	names := []*value{v}
	if v.scalar == anArray {
		names = v.children
	}
	for _, name := range names {
		if name.scalar == nil {
			v.fail(`has null, which must be in quotes: "null"`)
		}
		allowed |= typeNames[name.text()]
		if typeNames[name.text()] == 0 {
			v.fail("has an %s", suggest.Unknown("type", name.text(), slices.Sorted(maps.Keys(typeNames))))
		}
	}
	if nullable := v.parent.members["nullable"]; nullable != nil && nullable.flag() { // OpenAPI's
		allowed |= nulls
	}
	s.excluded = ^allowed
	s.failsBy(only(^allowed))
}

// listing allows only some values.
func listing(keyword *value, values ...*value) *schema {
	plain, others := &schema{excluded: ^types(0), listed: true}, new(schema)
	options := []*schema{plain}
	for _, v := range values {
		var t types
		switch x := v.scalar.(type) {
		case nil:
			t = nulls
		case bool:
			t = map[bool]types{true: trues, false: falses}[x]
		case string:
			t, plain.allowed.texts = texts, append(plain.allowed.texts, x)
		case json.Number:
			t, plain.allowed.numbers = numbers, append(plain.allowed.numbers, v.number())
		default:
			exact := exactly(keyword, v)
			options, others.refusals = append(options, exact), append(others.refusals, refusal{^exact.excluded, keyword, "cannot be ruled out for an array or an object"})
		}
		plain.excluded &^= t
	}
	others.excluded, others.forbidden = ^plain.excluded&(nulls|trues|falses), plain.allowed
	s := plain
	if len(options) > 1 {
		s = anyOf(options...)
	}
	s.failsBy(others)
	return s
}

// exactly allows one array or object.
func exactly(keyword, v *value) *schema {
	s := &schema{excluded: ^objects, properties: map[string]*schema{}, additional: only(0)}
	if v.scalar == anArray {
		s.excluded, s.itemCount = ^arrays, span{len(v.children), len(v.children) + 1}
	}
	for _, child := range v.children {
		part := listing(keyword, child)
		s.prefix, s.names, s.properties[child.key] = append(s.prefix, part), append(s.names, child.key), part
	}
	s.required = s.names
	return s
}

func readBound(_ *reader, s *schema, v *value) {
	b := bound{upper: strings.HasSuffix(v.key, "aximum") || v.key[0] == 'l', exclusive: v.key[0] == 'e' || v.key[1] == 't'}
	if _, isFlag := v.scalar.(bool); isFlag && b.exclusive { // draft 4's, which the bound itself reads
		return
	}
	if flag := v.parent.members["exclusiveM"+v.key[1:]]; flag != nil && flag.scalar == true {
		b.exclusive = true
	}
	b.Rat = v.number()
	s.bounds = append(s.bounds, b)
	s.failsBy(&schema{excluded: ^numbers, bounds: []bound{{b.Rat, !b.upper, !b.exclusive}}})
}

func readMultiple(_ *reader, s *schema, v *value) {
	if v.number().Sign() <= 0 {
		v.fail("must be above 0")
	}
	s.multiples = []*value{v}
	s.failsOpaquely(numbers, v)
}

func readCount(_ *reader, s *schema, v *value) {
	within, outside := span{least: v.count()}, span{below: v.count()}
	if strings.HasPrefix(v.key, "max") {
		within, outside = span{below: v.count() + 1}, span{least: v.count() + 1}
	}
	if within == (span{}) {
		return
	}
	switch v.key[len("min"):] {
	case "Length":
		s.length = s.length.and(within)
		s.failsBy(&schema{excluded: ^texts, length: outside})
	case "Items":
		s.itemCount = s.itemCount.and(within)
		s.failsBy(&schema{excluded: ^arrays, itemCount: outside})
	default:
		s.propertyCount = s.propertyCount.and(within)
		s.failsOpaquely(objects, v)
	}
}

func readFormat(_ *reader, s *schema, v *value) {
	size, unsigned := strings.CutPrefix(v.text(), "u")
	bits := map[string]uint{"int8": 8, "int16": 16, "int32": 32, "int64": 64}[size]
	switch _, known := formats[v.text()]; {
	case bits > 0:
		least, count := new(big.Rat), new(big.Rat).SetInt(new(big.Int).Lsh(big.NewInt(1), bits))
		if !unsigned {
			least.Mul(count, big.NewRat(-1, 2))
		}
		s.bounds = append(s.bounds, bound{Rat: least}, bound{count.Add(count, least), true, true})
		s.failsOpaquely(numbers, v)
	case slices.Contains(freeFormats, v.text()):
	case !known && hasPattern(v.parent): // as Zod writes its own, with the pattern that defines it
	case known:
		s.format = v
		s.failsOpaquely(texts, v)
	default:
		s.refuse(texts, v, "is "+quoted(v.text())+", which cannot be enforced; give a pattern, or one of "+strings.Join(slices.Sorted(maps.Keys(formats)), ", "))
	}
}

func hasPattern(s *value) bool {
	return s.members["pattern"] != nil || s.members["allOf"] != nil && slices.ContainsFunc(s.members["allOf"].children, hasPattern)
}

func readPrefix(r *reader, s *schema, v *value) {
	s.prefix = r.readEach(v)
	for i, item := range s.prefix {
		s.failsBy(&schema{excluded: ^arrays, itemCount: span{least: i + 1}, prefix: []*schema{not(item)}, skipped: i})
	}
}

func readItems(r *reader, s *schema, v *value) {
	if v.scalar != anArray {
		s.items = r.readOpaque(s, arrays, v)
		return
	}
	readPrefix(r, s, v) // as before draft 2020-12
	if rest := v.parent.members["additionalItems"]; rest != nil {
		s.items = r.readOpaque(s, arrays, rest)
	}
}

func readProperties(r *reader, s *schema, v *value) {
	s.properties = map[string]*schema{}
	for _, property := range v.entries() {
		s.names, s.properties[property.key] = append(s.names, property.key), r.read(property)
		s.failsBy(having(property.key, not(s.properties[property.key])))
	}
}

func readPatternProperties(r *reader, s *schema, v *value) {
	for _, property := range v.entries() {
		s.patternProperties = append(s.patternProperties, patterned{property, r.read(property)})
	}
	s.failsOpaquely(objects, v)
}

func readRequired(_ *reader, s *schema, v *value) {
	closed, declared := v.parent.members["additionalProperties"], v.parent.members["properties"]
	for _, name := range v.texts() {
		if v.parent.parent == nil && closed != nil && closed.scalar == false && declared != nil && declared.members[name] == nil && v.parent.members["patternProperties"] == nil {
			v.fail("lists %s, which is not among the properties, and no other is allowed", quoted(name))
		}
		s.required = append(s.required, name)
		s.failsBy(lacking(name))
	}
}

func readDependents(r *reader, s *schema, v *value) {
	for _, dependent := range v.entries() {
		then := new(schema)
		if dependent.scalar == anArray {
			readRequired(r, then, dependent)
		} else {
			then = r.read(dependent)
		}
		present := having(dependent.key, new(schema))
		s.choices = append(s.choices, choice{options: []*schema{only(^objects), lacking(dependent.key), allOf(present, then)}})
		s.failsBy(allOf(present, not(then)))
	}
}

func readChoice(r *reader, s *schema, v *value) {
	c, none := choice{options: r.readEach(v)}, new(schema)
	for _, option := range c.options {
		none.all = append(none.all, not(option))
	}
	s.failsBy(none)
	if v.key == "oneOf" {
		c.oneOf = v
		s.failsOpaquely(^types(0), v)
	}
	s.choices = append(s.choices, c)
}

func readCondition(r *reader, s *schema, v *value) {
	condition := r.read(v)
	var c choice
	for i, holds := range []*schema{condition, not(condition)} {
		then := new(schema)
		if given := v.parent.members[[]string{"then", "else"}[i]]; given != nil {
			then = r.read(given)
		}
		c.options = append(c.options, allOf(holds, then))
		s.failsBy(allOf(holds, not(then)))
	}
	s.choices = append(s.choices, c)
}
