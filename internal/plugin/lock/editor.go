package lock

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// An editor changes a text at the places of its nodes.
type editor struct {
	text    string
	starts  []int // of each line
	newline string
	edits   map[[2]int]string // by the range that each replaces, so that an alias's is made once
}

var lineEnd = regexp.MustCompile("\r\n|[\r\n\u0085\u2028\u2029]")

func newEditor(text string) *editor {
	e := &editor{text: text, starts: []int{0}, newline: cmp.Or(lineEnd.FindString(text), "\n"), edits: map[[2]int]string{}}
	for _, match := range lineEnd.FindAllStringIndex(text, -1) {
		e.starts = append(e.starts, match[1])
	}
	return e
}

func (e *editor) offset(node *yaml.Node) int {
	at := e.starts[min(node.Line, len(e.starts))-1]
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

// span returns where a scalar is written, and its quote, if it has one.
func (e *editor) span(node *yaml.Node) (start, end int, quote string) {
	start = e.offset(node)
	start += len(properties.FindString(e.text[start:]))
	if text := quoted.FindString(e.text[start:]); text != "" {
		return start, start + len(text), text[:1]
	}
	return start, min(start+len(node.Value), len(e.text)), ""
}

func (e *editor) replace(node *yaml.Node, value string) {
	start, end, quote := e.span(node)
	if node.Value == "" && quote == "" {
		value = " " + value
	}
	e.edits[[2]int{start, end}] = quote + value + quote
}

func (e *editor) pin(s stage, pin Pin) {
	if pin.Reference != s.Reference {
		e.replace(s.reference, pin.Reference)
	}
	if s.sha256 != nil {
		if pin.SHA256 != s.SHA256 {
			e.replace(s.sha256, pin.SHA256)
		}
		return
	}
	_, _, quote := e.span(s.key) // JSON has them, and YAML seldom does
	entry := quote + "sha256" + quote + ": " + quote + pin.SHA256 + quote
	_, at, _ := e.span(s.reference)
	before := e.text[e.starts[min(s.key.Line, len(e.starts))-1]:e.offset(s.key)]
	switch {
	case s.holder == nil || s.holder.Style&yaml.FlowStyle == 0:
		if rest := lineEnd.FindStringIndex(e.text[at:]); rest != nil {
			at += rest[0]
		} else {
			at = len(e.text)
		}
		entry = e.newline + strings.Repeat(" ", s.key.Column-1) + entry
	case strings.TrimSpace(before) == "":
		entry = "," + e.newline + before + entry
	default:
		entry = ", " + entry
	}
	e.edits[[2]int{at, at}] = entry
}

func (e *editor) result() string {
	var text strings.Builder
	done := 0
	for _, place := range slices.SortedFunc(maps.Keys(e.edits), func(a, b [2]int) int { return slices.Compare(a[:], b[:]) }) {
		text.WriteString(e.text[done:max(done, place[0])] + e.edits[place])
		done = max(done, place[1])
	}
	return text.String() + e.text[done:]
}
