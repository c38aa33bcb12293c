package schema

import (
	"encoding/json"
	"errors"
	"io"
	"math/big"
	"strconv"
	"strings"

	"github.com/wasmsample/wasmsample/internal/grammar/expr"
)

const (
	maxNesting = 1000
	// maxValues bounds the time and memory to read a schema. No larger one is likely to fit in a grammar.
	maxValues = 100_000
	// maxDigits bounds the work of exact arithmetic. It is beyond the range of a float64.
	maxDigits = 400
	// workPerValue is about what it costs to decode or read one.
	workPerValue = 20
)

// A value is JSON that remembers the order of its members and where it was written.
type value struct {
	scalar   any // nil, a bool, a string, a json.Number, or the json.Delim that opens an array or an object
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

func decode(b *expr.Builder, text string) *value {
	checkSyntax(text)
	d := &decoder{Decoder: json.NewDecoder(strings.NewReader(text)), builder: b, text: text}
	d.UseNumber()
	root := &value{offset: d.nextOffset()}
	d.fill(root, 0)
	return root
}

// checkSyntax fails at the byte that makes a text invalid JSON.
func checkSyntax(text string) {
	err := json.Unmarshal([]byte(text), new(json.RawMessage))
	bad, isInvalid := errors.AsType[*json.SyntaxError](err)
	if !isInvalid {
		return
	}
	// Unmarshal's error does not show that a text ends too soon, but a decoder's does.
	err = json.NewDecoder(strings.NewReader(text)).Decode(new(json.RawMessage))
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		expr.Fail(len(text), "not valid JSON: unexpected end of JSON input")
	}
	expr.Fail(int(bad.Offset)-1, "not valid JSON: %w", bad)
}

// A decoder reads a text that is known to be valid.
type decoder struct {
	*json.Decoder
	builder *expr.Builder
	text    string
	values  int
}

// nextOffset returns where the next key or value starts.
func (d *decoder) nextOffset() int {
	return len(d.text) - len(strings.TrimLeft(d.text[d.InputOffset():], " \t\r\n,"))
}

func (d *decoder) token() json.Token {
	token, _ := d.Token()
	return token
}

func (d *decoder) fill(v *value, depth int) {
	d.builder.Poll(workPerValue)
	d.values++
	if d.values > maxValues {
		expr.Fail(expr.NoOffset, "it is too large: it has over %d values", maxValues)
	}
	v.scalar = d.token()
	if v.scalar != anObject && v.scalar != anArray {
		return
	}
	if depth == maxNesting {
		expr.Fail(v.offset, "it is nested more than %d deep", maxNesting)
	}
	v.members = map[string]*value{}
	for d.More() {
		child := &value{parent: v, offset: d.nextOffset(), key: strconv.Itoa(len(v.children))}
		if v.scalar == anObject {
			child.key = d.token().(string)
		}
		if v.members[child.key] != nil {
			child.fail("is given twice")
		}
		v.children = append(v.children, child)
		v.members[child.key] = child
		d.fill(child, depth+1)
	}
	d.token() // the closing bracket
}

// sibling returns another member of the same object, or nil.
func (v *value) sibling(key string) *value { return v.parent.members[key] }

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
	power, _ := strconv.Atoi(exponent) // 0 if there is none, and the nearest int if it is too large
	if len(text) > maxDigits || power > maxDigits || power < -maxDigits {
		v.fail("has over %d digits", maxDigits)
	}
	x, _ := new(big.Rat).SetString(text) // every JSON number is valid here
	return x
}

// count reads a length or a number of items. It lowers a huge count, which no text could reach anyway.
func (v *value) count() int {
	const greatest = expr.Unbounded - 1
	x := v.number()
	if !x.IsInt() || x.Sign() < 0 {
		v.fail("must be a whole number, and not negative")
	}
	if !x.Num().IsInt64() {
		return greatest
	}
	return int(min(x.Num().Int64(), greatest))
}
