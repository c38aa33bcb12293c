package schema

import (
	"net/url"
	"slices"
	"strings"
)

// A reader turns the values of one document into schemas.
type reader struct {
	schemas map[*value]*schema
	// named has each $id and anchor by its address, and bases the address within each $id.
	named map[string]*value
	bases map[*value]*url.URL
	isOld bool // its draft is 7 or earlier
}

func newReader(root *value) *reader {
	base := &url.URL{Scheme: "schema", Host: "local", Path: "/"}
	r := &reader{map[*value]*schema{}, map[string]*value{base.String(): root}, map[*value]*url.URL{root: base}, false}
	if draft := root.members["$schema"]; draft != nil {
		r.isOld = strings.Contains(draft.text(), "/draft-0")
	}
	r.index(root, base, false)
	return r
}

var (
	holdData  = strings.Fields("const enum default examples example")
	holdNames = strings.Fields("properties patternProperties $defs definitions dependentSchemas dependencies")
)

// index finds the names in a schema, or if byName is set, in a map of them.
func (r *reader) index(v *value, base *url.URL, byName bool) {
	if id := v.members["$id"]; id != nil && !byName {
		base = address(id, base, id.text())
		r.named[base.String()], r.bases[v] = v, base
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

func (r *reader) resolve(ref *value) *value {
	within := ref.parent
	for r.bases[within] == nil {
		within = within.parent
	}
	u := address(ref, r.bases[within], ref.text())
	target, pointer := r.named[u.String()], u.Fragment
	u.Fragment = ""
	if target != nil {
		return target
	}
	target = r.named[u.String()]
	if target == nil {
		ref.fail("is %s, which is remote; nothing is fetched, so put that schema under $defs", quoted(ref.text()))
	}
	for i, key := range strings.Split(pointer, "/") {
		if i > 0 {
			target = target.members[strings.NewReplacer("~1", "/", "~0", "~").Replace(key)]
		}
		if target == nil || i == 0 && key != "" {
			ref.fail("is %s, but the schema has no such part", quoted(ref.text()))
		}
	}
	return target
}
