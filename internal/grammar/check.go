package grammar

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/grammar/expr"
)

// Check reads a file's text as if it were generated. It rejects one with an [*Error], at the first
// character that the grammar does not allow. A text may pass only without its carriage returns or
// its last newline, which an editor may have added; the note then says so.
func (g *Grammar) Check(ctx context.Context, text string) (note string, err error) {
	text = withoutMark(text)
	if g.kind == Schema {
		return "", g.check(ctx, strings.TrimRight(text, " \t\r\n"))
	}
	plain := strings.ReplaceAll(text, "\r\n", "\n")
	var furthest *Error
	for i, form := range []string{text, plain, strings.TrimSuffix(plain, "\n")} {
		if i == 1 && form == text || i == 2 && form == plain {
			continue
		}
		rejection, ok := errors.AsType[*Error](g.check(ctx, form))
		if !ok {
			return []string{"", "with its CRLF line ends read as LF", "without its last newline"}[i], ctx.Err()
		}
		if furthest == nil || rejection.Line > furthest.Line || rejection.Line == furthest.Line && rejection.Column > furthest.Column {
			furthest = rejection
		}
	}
	return "", furthest
}

func (g *Grammar) check(ctx context.Context, text string) error {
	if g.named != nil {
		return g.checkTokens(text)
	}
	n := g.Start().node
	for at := 0; at < len(text); {
		_, size := utf8.DecodeRuneInString(text[at:])
		character, next := text[at:at+size], n
		if err := cmp.Or(ctx.Err(), g.step(func() { next = g.machine.After(n, character) })); err != nil {
			return errorAt(text, at, err)
		}
		if next == expr.Nothing || !utf8.ValidString(character) {
			return g.rejection(text, at, n, strconv.Quote(character))
		}
		n, at = next, at+size
	}
	return g.checkEnd(text, n)
}

// checkTokens is for a grammar that names tokens, and takes the text as the model would split it.
func (g *Grammar) checkTokens(text string) error {
	if g.vocab == nil {
		return &Error{Err: fmt.Errorf("the grammar names tokens, so checking a text %w", host.ErrNoVocab)}
	}
	tokens, err := g.vocab.Tokenize(text, true)
	if err != nil {
		return &Error{Err: err}
	}
	s, at := g.Start(), 0
	for _, token := range tokens {
		s, err = g.Accept(s, token)
		if err != nil {
			return errorAt(text, at, err)
		}
		at += len(g.index.pieces[token])
	}
	return g.checkEnd(text, s.node)
}

func (g *Grammar) checkEnd(text string, n *expr.Node) error {
	if n.CanEnd() {
		return nil
	}
	return g.rejection(text, len(text), n, "the end")
}

func (g *Grammar) rejection(text string, at int, n *expr.Node, found string) error {
	return errorAt(text, at, fmt.Errorf("expected %s, but found %s", g.Expected(State{n}), found))
}

// Expected says in words what may come next.
func (g *Grammar) Expected(s State) string {
	var options []string
	if err := g.step(func() { options = g.options(s.node) }); err != nil {
		return "something else"
	}
	if s.CanEnd() {
		options = append(options, "the end")
	}
	if last := len(options) - 1; last > 0 {
		return strings.Join(options[:last], ", ") + " or " + options[last]
	}
	return options[0]
}

// options spells out each way on that is the only one from its first byte, and sums up the others.
func (g *Grammar) options(n *expr.Node) (options []string) {
	const mostTexts = 12
	var others expr.Set
	for _, e := range g.machine.Edges(n) {
		if text := g.forced(e); text != "" && utf8.ValidString(text) && len(options) < mostTexts {
			options = append(options, strconv.Quote(text))
		} else {
			others = others.Or(e.On)
		}
	}
	slices.Sort(options)
	if ascii := others.And(expr.Span(0, 0x7f)); !ascii.IsEmpty() {
		options = append(options, classOf(ascii))
	}
	if !others.And(expr.Span(0x80, 0xff)).IsEmpty() {
		options = append(options, "a fitting character beyond ASCII")
	}
	for i, token := range g.named {
		if others.Has(expr.FirstToken+i) && !others.Has(expr.OtherToken) {
			options = append(options, fmt.Sprint("token ", token))
		}
	}
	if others.Has(expr.OtherToken) {
		options = append(options, "a token that it does not rule out")
	}
	return options
}

// forced returns the bytes that must follow one another from an edge on.
func (g *Grammar) forced(e expr.Edge) string {
	const longest = 40
	var text []byte
	for len(text) < longest || !utf8.Valid(text) && len(text) < longest+utf8.UTFMax {
		symbols := slices.Collect(e.On.All)
		if len(symbols) != 1 || symbols[0] >= expr.FirstToken {
			break
		}
		next := g.machine.Edges(e.To)
		text = append(text, byte(symbols[0]))
		if len(next) != 1 || e.To.CanEnd() {
			break
		}
		e = next[0]
	}
	return string(text)
}

// classOf writes ASCII characters as GBNF does.
func classOf(set expr.Set) string {
	write := func(b int) string {
		quoted := strconv.Quote(string(rune(b)))
		return strings.NewReplacer(`\"`, `"`, "]", `\]`).Replace(quoted[1 : len(quoted)-1])
	}
	var text string
	for first := range set.All {
		last := first
		for set.Has(last + 1) {
			last++
		}
		switch {
		case first > 0 && set.Has(first-1):
		case last == first:
			text += write(first)
		case last == first+1:
			text += write(first) + write(last)
		default:
			text += write(first) + "-" + write(last)
		}
	}
	return "[" + text + "]"
}
