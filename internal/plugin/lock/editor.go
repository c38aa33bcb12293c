package lock

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// An editor changes a text at the places of its nodes.
type editor struct {
	text       string
	lineStarts []int
	newline    string
	// edits are keyed by what they replace, so that a node with several aliases is edited once.
	edits map[byteRange]string
}

type byteRange struct{ start, end int }

var (
	yamlLineEnd = regexp.MustCompile("\r\n|[\r\n\u0085\u2028\u2029]")
	jsonLineEnd = regexp.MustCompile("\r\n|[\r\n]")
)

func newEditor(text string) *editor {
	lineEnd := yamlLineEnd
	if json.Valid([]byte(text)) {
		lineEnd = jsonLineEnd
	}
	e := &editor{
		text:       text,
		lineStarts: []int{0},
		newline:    cmp.Or(lineEnd.FindString(text), "\n"),
		edits:      map[byteRange]string{},
	}
	for _, match := range lineEnd.FindAllStringIndex(text, -1) {
		e.lineStarts = append(e.lineStarts, match[1])
	}
	return e
}

func (e *editor) lineStart(node *yaml.Node) int {
	return e.lineStarts[min(node.Line, len(e.lineStarts))-1]
}

// endOfLine returns the offset at which the line that holds an offset ends.
func (e *editor) endOfLine(offset int) int {
	if match := yamlLineEnd.FindStringIndex(e.text[offset:]); match != nil {
		return offset + match[0]
	}
	return len(e.text)
}

// offset turns a node's line and column, which counts characters, into a count of bytes.
func (e *editor) offset(node *yaml.Node) int {
	at := e.lineStart(node)
	for range node.Column - 1 {
		_, size := utf8.DecodeRuneInString(e.text[at:])
		at += size
	}
	return at
}

// A scalar may have an anchor or a tag before it, and is quoted or runs as far as its value does.
var (
	properties = regexp.MustCompile(`^(?:[&!]\S*\s+)*`)
	quoted     = regexp.MustCompile(`^(?:"(?:[^"\\]|\\.)*"|'(?:[^']|'')*')`)
)

// locate returns where a scalar is written, and its quotation mark, if it has one.
func (e *editor) locate(node *yaml.Node) (place byteRange, quote string) {
	start := e.offset(node)
	start += len(properties.FindString(e.text[start:]))
	if text := quoted.FindString(e.text[start:]); text != "" {
		return byteRange{start, start + len(text)}, text[:1]
	}
	return byteRange{start, min(start+len(node.Value), len(e.text))}, ""
}

func (e *editor) replace(node *yaml.Node, value string) {
	place, quote := e.locate(node)
	if node.Value == "" && quote == "" { // an absent value is located right after its colon
		value = " " + value
	}
	e.edits[place] = quote + value + quote
}

func (e *editor) insert(offset int, text string) { e.edits[byteRange{offset, offset}] = text }

func (e *editor) pin(s stage, pin Pin) {
	if pin.Reference != s.Reference {
		e.replace(s.referenceNode, pin.Reference)
	}
	switch {
	case s.sha256Node == nil:
		e.addSHA256(s, pin.SHA256)
	case pin.SHA256 != s.SHA256:
		e.replace(s.sha256Node, pin.SHA256)
	}
}

// addSHA256 writes an entry after a stage's wasm entry, with the same quotes and layout.
func (e *editor) addSHA256(s stage, sha256 string) {
	_, quote := e.locate(s.keyNode)
	entry := quote + "sha256" + quote + ": " + quote + sha256 + quote
	reference, _ := e.locate(s.referenceNode)
	beforeKey := e.text[e.lineStart(s.keyNode):e.offset(s.keyNode)]
	isInBraces := s.mapNode != nil && s.mapNode.Style&yaml.FlowStyle != 0
	switch {
	case !isInBraces:
		indent := strings.Repeat(" ", s.keyNode.Column-1)
		e.insert(e.endOfLine(reference.end), e.newline+indent+entry)
	case strings.TrimSpace(beforeKey) == "":
		e.insert(reference.end, ","+e.newline+beforeKey+entry)
	default:
		e.insert(reference.end, ", "+entry)
	}
}

// result returns the text with all the edits made.
func (e *editor) result() string {
	places := slices.SortedFunc(maps.Keys(e.edits), func(a, b byteRange) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.end, b.end))
	})
	var text strings.Builder
	copied := 0
	for _, place := range places {
		text.WriteString(e.text[copied:max(copied, place.start)])
		text.WriteString(e.edits[place])
		copied = max(copied, place.end)
	}
	return text.String() + e.text[copied:]
}
