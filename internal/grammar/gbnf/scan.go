package gbnf

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/wasmsample/wasmsample/internal/grammar/expr"
)

// hints explain the usual reason for which each of these characters turns up where it does not belong.
var hints = map[rune]string{
	'{':  "a JSON Schema's file ends in .json",
	'.':  "a manifest names a path by file:",
	'_':  "a name has only letters, digits and -",
	'|':  "to go on over lines, end each with |, or use parentheses",
	'\'': "a text has double quotes",
}

// failExpecting fails at the next character, which is not what the grammar needs there.
func (p *parser) failExpecting(what string) {
	r, size := utf8.DecodeRuneInString(p.text[p.at:])
	found := strconv.QuoteRune(r)
	switch {
	case size == 0:
		found = "the end"
	case r == '\n' || r == '\r':
		found = "the end of the line"
	case hints[r] != "":
		found += "; " + hints[r]
	}
	expr.Fail(p.at, "expected %s, but found %s", what, found)
}

// peek reports whether a text comes next.
func (p *parser) peek(prefix string) bool { return strings.HasPrefix(p.text[p.at:], prefix) }

// take passes over a text if it comes next, and reports whether it did.
func (p *parser) take(prefix string) bool {
	found := p.peek(prefix)
	if found {
		p.at += len(prefix)
	}
	return found
}

func (p *parser) need(prefix string) {
	if !p.peek(prefix) {
		p.failExpecting(prefix)
	}
	p.at += len(prefix)
}

func (p *parser) takeWhile(wanted func(b byte) bool) string {
	start := p.at
	for p.at < len(p.text) && wanted(p.text[p.at]) {
		p.at++
	}
	return p.text[start:p.at]
}

func isDigit(b byte) bool   { return '0' <= b && b <= '9' }
func isLetter(b byte) bool  { return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' }
func isInName(b byte) bool  { return isLetter(b) || isDigit(b) || b == '-' }
func isNewline(b byte) bool { return b == '\n' || b == '\r' }

// skipLines passes over blanks, comments and line ends.
func (p *parser) skipLines() { p.skip(true) }

// skipWithinRule passes over blanks and comments. A line end ends the rule, except within parentheses.
func (p *parser) skipWithinRule() { p.skip(p.nesting > 0) }

func (p *parser) skip(newlines bool) {
	for {
		p.takeWhile(func(b byte) bool { return b == ' ' || b == '\t' || newlines && isNewline(b) })
		if !p.peek("#") {
			return
		}
		p.takeWhile(func(b byte) bool { return !isNewline(b) })
	}
}

func (p *parser) number() int {
	start := p.at
	digits := p.takeWhile(isDigit)
	if digits == "" {
		p.failExpecting("a number")
	}
	n, err := strconv.Atoi(digits)
	if err != nil || n >= expr.Unbounded {
		expr.Fail(start, "the number is over the limit of %d", expr.Unbounded-1)
	}
	return n
}
