package schema

import (
	"maps"
	"slices"
	"strings"

	"github.com/wasmsample/wasmsample/internal/suggest"
)

// annotations put no condition on a value, at least by themselves.
var annotations = strings.Fields(`
	$schema $id id $anchor $dynamicAnchor $recursiveAnchor $comment $defs definitions $vocabulary
	title description default examples example deprecated readOnly writeOnly
	contentMediaType contentEncoding contentSchema externalDocs xml markdownDescription enumDescriptions
	nullable then else additionalItems`)

// unenforceable has the keywords that no grammar can enforce, with the types to which they apply.
var unenforceable = map[string]types{
	"contains": arrays, "minContains": arrays, "maxContains": arrays,
	"unevaluatedItems": arrays, "unevaluatedProperties": objects,
	"$dynamicRef": allTypes, "$recursiveRef": allTypes,
}

const cannotEnforce = "cannot be enforced by a grammar; take it out, and check it afterwards"

// A keywordReader adds a keyword's condition to a schema, along with the ways to fail that condition.
type keywordReader func(r *reader, s *schema, keyword *value)

// keywords is filled by init, since its functions refer back to it.
var keywords map[string]keywordReader

func init() {
	keywords = map[string]keywordReader{
		"type":   readType,
		"enum":   readEnum,
		"const":  readConst,
		"format": readFormat,

		"minimum":          boundReader(bound{}),
		"maximum":          boundReader(bound{upper: true}),
		"exclusiveMinimum": boundReader(bound{exclusive: true}),
		"exclusiveMaximum": boundReader(bound{upper: true, exclusive: true}),
		"multipleOf":       readMultiple,
		// Pydantic writes these on a union.
		"ge": boundReader(bound{}),
		"le": boundReader(bound{upper: true}),
		"gt": boundReader(bound{exclusive: true}),
		"lt": boundReader(bound{upper: true, exclusive: true}),

		"minLength": readCount,
		"maxLength": readCount,
		"pattern":   readPattern,

		"minItems":    readCount,
		"maxItems":    readCount,
		"prefixItems": readPrefix,
		"items":       readItems,
		"uniqueItems": readUniqueItems,

		"minProperties":        readCount,
		"maxProperties":        readCount,
		"properties":           readProperties,
		"patternProperties":    readPatternProperties,
		"additionalProperties": readAdditionalProperties,
		"propertyNames":        readPropertyNames,
		"required":             readRequired,
		"dependentRequired":    readDependents,
		"dependentSchemas":     readDependents,
		"dependencies":         readDependents,
		"discriminator":        readDiscriminator,

		"$ref":  readRef,
		"allOf": readAllOf,
		"anyOf": readChoice,
		"oneOf": readChoice,
		"if":    readCondition,
		"not":   readNot,
	}
}

// read turns a value into a schema. It does so only once for each value, so that references can form a loop.
func (r *reader) read(v *value) *schema {
	if s := r.schemas[v]; s != nil {
		return s
	}
	r.builder.Poll(workPerValue)
	s := &schema{source: v}
	r.schemas[v] = s
	switch v.scalar {
	case true:
	case false:
		s.excluded = allTypes
		s.addFailure(new(schema))
	case anObject:
		for _, keyword := range v.children {
			r.readKeyword(s, keyword)
		}
	default:
		v.fail("must be a schema: an object, true or false")
	}
	return s
}

func (r *reader) readKeyword(s *schema, keyword *value) {
	name := keyword.key
	switch {
	case r.isOld && differsInOldDrafts(keyword):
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

// differsInOldDrafts reports whether draft 7 or an earlier one would read a keyword differently.
func differsInOldDrafts(keyword *value) bool {
	switch keyword.key {
	case "prefixItems": // they ignore it
		return true
	case "id": // below the root, it changes what references lead to
		return keyword.parent.parent != nil
	case "$ref":
		return false
	}
	// They ignore every keyword beside a $ref.
	return keywords[keyword.key] != nil && keyword.sibling("$ref") != nil
}

func (r *reader) readEach(v *value) (list []*schema) {
	for _, item := range v.list() {
		list = append(list, r.read(item))
	}
	return list
}

// readUnnegatable reads a keyword whose schema applies to any number of items, names or properties. A
// grammar cannot make just one of them fail it. That does not matter if the schema allows anything.
func (r *reader) readUnnegatable(s *schema, t types, v *value) *schema {
	allowsAnything := v.scalar == true || v.scalar == anObject && v.children == nil
	if !allowsAnything {
		s.cannotNegate(t, v)
	}
	return r.read(v)
}
