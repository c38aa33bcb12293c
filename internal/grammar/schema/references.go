package schema

import (
	"net/url"
	"slices"
	"strings"

	"github.com/wasmsample/wasmsample/internal/grammar/expr"
)

// maxAddressBytes bounds a base address, which every anchor and reference below it repeats.
const maxAddressBytes = 2048

// A reader turns the values of one document into schemas.
type reader struct {
	builder *expr.Builder
	schemas map[*value]*schema
	// named has the value at the address of each $id and anchor.
	named map[string]*value
	// bases has the base address of the root, and of each value that has an $id.
	bases map[*value]*url.URL
	isOld bool // its draft is 7 or earlier
}

func newReader(b *expr.Builder, root *value) *reader {
	base := &url.URL{Scheme: "schema", Host: "local", Path: "/"}
	r := &reader{
		builder: b,
		schemas: map[*value]*schema{},
		named:   map[string]*value{base.String(): root},
		bases:   map[*value]*url.URL{root: base},
	}
	if draft := root.members["$schema"]; draft != nil {
		r.isOld = strings.Contains(draft.text(), "/draft-0")
	}
	r.index(root, base, false)
	return r
}

// The values of these keywords are not schemas. They are data, or maps from names to schemas.
var (
	holdData  = strings.Fields("const enum default examples example")
	holdNames = strings.Fields("properties patternProperties $defs definitions dependentSchemas dependencies")
)

// index records each $id and anchor in a schema. If byName is set, v is a map of schemas.
func (r *reader) index(v *value, base *url.URL, byName bool) {
	r.builder.Poll(workPerValue)
	if id := v.members["$id"]; id != nil && !byName {
		base = address(id, base, id.text())
		if len(base.String()) > maxAddressBytes {
			id.fail("makes an address of over %d bytes", maxAddressBytes)
		}
		r.named[base.String()] = v
		r.bases[v] = base
	}
	for _, child := range v.children {
		switch {
		case byName:
			r.index(child, base, false)
		case child.key == "$anchor" || child.key == "$dynamicAnchor":
			r.named[address(child, base, "#"+child.text()).String()] = v
		case !slices.Contains(holdData, child.key):
			r.index(child, base, slices.Contains(holdNames, child.key))
		}
	}
}

func address(v *value, base *url.URL, reference string) *url.URL {
	// A generator may leave a fragment unescaped, and the base's own fragment does not carry over.
	document, fragment, _ := strings.Cut(reference, "#")
	u, err := base.Parse(document)
	if err != nil {
		v.fail("is not a valid address")
	}
	u.Fragment, err = url.PathUnescape(fragment)
	if err != nil {
		u.Fragment = fragment
	}
	u.RawFragment = ""
	return u
}

// resolve returns the value that a $ref leads to.
func (r *reader) resolve(ref *value) *value {
	within := ref.parent
	for r.bases[within] == nil {
		within = within.parent
	}
	u := address(ref, r.bases[within], ref.text())
	if target := r.named[u.String()]; target != nil {
		return target
	}
	pointer := u.Fragment
	u.Fragment = ""
	document := r.named[u.String()]
	if document == nil {
		ref.fail("is %s, which is remote; nothing is fetched, so put that schema under $defs", quoted(ref.text()))
	}
	target := followPointer(document, pointer)
	if target == nil {
		ref.fail("is %s, but the schema has no such part", quoted(ref.text()))
	}
	return target
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// followPointer returns the value at a JSON Pointer, or nil.
func followPointer(v *value, pointer string) *value {
	keys := strings.Split(pointer, "/")
	if keys[0] != "" { // a pointer is empty, or starts with a slash
		return nil
	}
	for _, key := range keys[1:] {
		v = v.members[pointerEscapes.Replace(key)]
		if v == nil {
			return nil
		}
	}
	return v
}
