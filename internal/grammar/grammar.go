// Package grammar finds the tokens that a grammar allows next. Package expr has the parser, and the
// packages beside it compile each notation for that.
package grammar

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/grammar/expr"
	"github.com/wasmsample/wasmsample/internal/grammar/gbnf"
	"github.com/wasmsample/wasmsample/internal/grammar/regex"
	"github.com/wasmsample/wasmsample/internal/grammar/schema"
)

// MaxBytes bounds a grammar's source.
const MaxBytes = 1 << 20

// A Kind is a notation, by the name of its parameter in a manifest.
type Kind string

// The notations.
const (
	GBNF   Kind = "gbnf"
	Schema Kind = "json_schema"
	Regex  Kind = "regex"
	Choice Kind = "choice"
)

// KindOf tells the notation of a file by its name.
func KindOf(path string) Kind {
	if strings.HasSuffix(strings.ToLower(path), ".json") {
		return Schema
	}
	return GBNF
}

// A Source is a grammar as it was written.
type Source struct {
	Kind    Kind
	Text    string
	Choices []string // in place of the text, for Choice
	Root    string   // the first rule, for GBNF; the default is root
	// Triggers are texts and [host.Token] values, until one of which the grammar allows anything.
	Triggers []any
}

// An Error is at a place in a grammar, or in a text that it rejects.
type Error struct {
	Line, Column int // from 1, in characters; 0 if it has no place
	Err          error
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.Err.Error()
	}
	return fmt.Sprintf("line %d, column %d: %v", e.Line, e.Column, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// In puts the name of a file before an error, with the place if it is an [Error].
func In(file string, err error) error {
	if e, ok := errors.AsType[*Error](err); ok && e.Line > 0 {
		return fmt.Errorf("%s:%d:%d: %w", file, e.Line, e.Column, e.Err)
	} else if ok {
		err = e.Err
	}
	return fmt.Errorf("%s: %w", file, err)
}

func errorAt(text string, offset int, err error) *Error {
	if offset == expr.Nowhere {
		return &Error{Err: err}
	}
	before := text[:min(offset, len(text))]
	line := before[strings.LastIndexByte(before, '\n')+1:]
	return &Error{1 + strings.Count(before, "\n"), 1 + utf8.RuneCountInString(line), err}
}

// A Grammar is compiled, and safe for concurrent use. All its sequences share what it has worked out.
type Grammar struct {
	kind  Kind
	vocab host.Vocab
	index *index
	root  *expr.Node
	// named are the tokens that the symbols from [expr.FirstToken] stand for.
	named   []host.Token
	waiting waiting

	mu      sync.Mutex
	machine *expr.Machine
	cache   cache
}

// Compile needs a vocabulary for all but [Grammar.Check]. Its errors are each an [*Error].
func Compile(source Source, vocab host.Vocab) (*Grammar, error) {
	if size := len(source.Text) + len(strings.Join(source.Choices, " ")); size > MaxBytes {
		return nil, &Error{Err: fmt.Errorf("it is over the limit of %d MiB", MaxBytes>>20)}
	}
	if source.Kind == GBNF || source.Kind == Schema {
		source.Text = strings.ReplaceAll(withoutMark(source.Text), "\r\n", "\n")
	}
	g := &Grammar{kind: source.Kind, vocab: vocab, cache: cache{limit: cacheBytes}}
	if bad, ok := errors.AsType[*expr.Error](g.compile(source)); ok {
		return nil, errorAt(source.Text, bad.Offset, bad.Err)
	}
	if vocab != nil {
		g.index = indexOf(vocab)
	}
	return g, nil
}

// withoutMark drops a byte-order mark, and decodes UTF-16 if that is what it marks.
func withoutMark(text string) string {
	text, _, _ = transform.String(unicode.BOMOverride(transform.Nop), text) // what is damaged becomes U+FFFD
	return text
}

func (g *Grammar) compile(source Source) (err error) {
	defer expr.Catch(&err)
	for offset, r := range source.Text {
		if r == utf8.RuneError && !strings.HasPrefix(source.Text[offset:], "\ufffd") {
			expr.Fail(offset, "it is not valid UTF-8")
		}
	}
	b := new(expr.Builder)
	switch source.Kind {
	case GBNF:
		g.root, g.named = gbnf.Parse(b, source.Text, cmp.Or(source.Root, "root"), g.vocab)
	case Schema:
		g.root = schema.Compile(b, source.Text)
	case Regex:
		g.root, err = (regex.Compiler{Builder: b, Spell: b.Character}).Whole(source.Text)
		if err != nil {
			expr.Fail(expr.Nowhere, "%w", err)
		}
	case Choice:
		var options []*expr.Node
		for _, text := range source.Choices {
			options = append(options, b.Text(text))
		}
		g.root = b.Choice(options...)
	}
	g.machine = b.Link()
	if g.root.IsDead() {
		expr.Fail(expr.Nowhere, "it allows no text at all, or none that ends")
	}
	g.machine.Begin()
	g.machine.Edges(g.root)
	g.wait(b, source.Triggers)
	return nil
}

// step does some work under the lock. The caches are emptied only between steps.
func (g *Grammar) step(work func()) (err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	defer expr.Catch(&err)
	if g.machine.Bytes()+g.cache.bytes > g.cache.limit {
		g.machine.Forget()
		g.cache = cache{limit: g.cache.limit}
	}
	g.machine.Begin()
	work()
	return nil
}
