package schema

import (
	"encoding/json"
	"errors"
	"math/big"
	"strconv"
	"strings"

	"github.com/wasmsample/wasmsample/internal/grammar/expr"
)

const (
	maxNesting = 1000
	// maxDigits is past the range of a float64, and bounds the work of exact arithmetic.
	maxDigits = 400
)

// A value is JSON that remembers the order of its members and where it was written.
type value struct {
	scalar   any // nil, a bool, a string, a json.Number, or the json.Delim that opens it
	children []*value
	members  map[string]*value

	parent *value
	key    string // in the parent
	offset int    // of that key, or else of the value
}

var (
	anObject = json.Delim('{')
	anArray  = json.Delim('[')
)

func decode(text string) *value {
	if err := json.Unmarshal([]byte(text), new(json.RawMessage)); err != nil {
		offset := len(text)
		if bad, ok := errors.AsType[*json.SyntaxError](err); ok && !strings.Contains(err.Error(), "end of JSON") {
			offset = int(bad.Offset) - 1
		}
		expr.Fail(offset, "not valid JSON: %w", err)
	}
	d := decoder{json.NewDecoder(strings.NewReader(text)), text}
	d.UseNumber()
	root := &value{offset: d.next()}
	d.fill(root, 0)
	return root
}

// A decoder reads a text that is known to be valid.
type decoder struct {
	*json.Decoder
	text string
}

func (d decoder) next() int {
	return len(d.text) - len(strings.TrimLeft(d.text[d.InputOffset():], " \t\r\n,"))
}

func (d decoder) token() json.Token {
	token, _ := d.Token()
	return token
}

func (d decoder) fill(v *value, depth int) {
	v.scalar = d.token()
	if v.scalar != anObject && v.scalar != anArray {
		return
	}
	if depth == maxNesting {
		expr.Fail(v.offset, "it is nested more than %d deep", maxNesting)
	}
	v.members = map[string]*value{}
	for d.More() {
		child := &value{parent: v, offset: d.next(), key: strconv.Itoa(len(v.children))}
		if v.scalar == anObject {
			child.key = d.token().(string)
		}
		if v.members[child.key] != nil {
			child.fail("is given twice")
		}
		v.children, v.members[child.key] = append(v.children, child), child
		d.fill(child, depth+1)
	}
	d.token()
}

func (v *value) pointer() string {
	if v.parent == nil {
		return "#"
	}
	return v.parent.pointer() + "/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(v.key)
}

// fail names the value by its key, and says where that is.
func (v *value) fail(format string, args ...any) {
	if v.parent == nil {
		expr.Fail(v.offset, "the schema "+format, args...)
	}
	expr.Fail(v.offset, "%.80q at %.200q "+format, append([]any{v.key, v.parent.pointer()}, args...)...)
}

func as[T any](v *value, wanted string) T {
	x, ok := v.scalar.(T)
	if !ok {
		v.fail("must be %s", wanted)
	}
	return x
}

func (v *value) text() string { return as[string](v, "a string") }
func (v *value) flag() bool   { return as[bool](v, "true or false") }

func (v *value) list() []*value {
	if v.scalar != anArray {
		v.fail("must be an array")
	}
	return v.children
}

func (v *value) entries() []*value {
	if v.scalar != anObject {
		v.fail("must be an object")
	}
	return v.children
}

func (v *value) texts() (texts []string) {
	for _, item := range v.list() {
		texts = append(texts, item.text())
	}
	return texts
}

func (v *value) number() *big.Rat {
	text := string(as[json.Number](v, "a number"))
	_, exponent, _ := strings.Cut(strings.ToLower(text), "e")
	if power, _ := strconv.Atoi(exponent); len(text) > maxDigits || power > maxDigits || power < -maxDigits { // it saturates
		v.fail("has over %d digits", maxDigits)
	}
	x, _ := new(big.Rat).SetString(text) // it is JSON
	return x
}

// count lowers one that no text could reach.
func (v *value) count() int {
	switch x := v.number(); {
	case !x.IsInt() || x.Sign() < 0:
		v.fail("must be a whole number, and not negative")
	case x.Num().IsInt64():
		return int(min(x.Num().Int64(), expr.Unbounded-1))
	}
	return expr.Unbounded - 1
}
