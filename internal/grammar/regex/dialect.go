package regex

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/wasmsample/wasmsample/internal/grammar/expr"
)

// Go's parser has no look ahead, so each is passed through it as a group with one of these names.
const ahead, notAhead = "0ahead", "0not_ahead"

// spaces is what \s matches in JavaScript.
var spaces = expr.Class{
	{First: '\t', Last: '\r'}, {First: ' ', Last: ' '}, {First: 0xa0, Last: 0xa0}, {First: 0x1680, Last: 0x1680},
	{First: 0x2000, Last: 0x200a}, {First: 0x2028, Last: 0x2029}, {First: 0x202f, Last: 0x202f},
	{First: 0x205f, Last: 0x205f}, {First: 0x3000, Last: 0x3000}, {First: 0xfeff, Last: 0xfeff},
}

// lexeme matches the next unit of a pattern that may need rewriting.
var lexeme = regexp.MustCompile(`(?s)` + strings.Join([]string{
	`\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}`, // a surrogate pair
	`\\u[[:xdigit:]]{4}`,
	`\\u\{[[:xdigit:]]+\}`,
	`\\[pP]\{\w+=`, // the start of \p{Script=Greek}
	`\\c[A-Za-z]`,  // a control character
	`\\.`,
	`\(\?[=!]`, // the start of a look ahead
	`\[\^?`,    // the start of a class
	`.`,
}, "|"))

var (
	dotMatchesAll = regexp.MustCompile(`^\(\?[a-z]*s[a-z]*\)`)
	ignoresCase   = regexp.MustCompile(`\(\?[a-zU]*i`)
	// wideRangeEnd matches, in Go's syntax, the end of a range that goes as far as U+4000.
	wideRangeEnd = regexp.MustCompile(
		`-(\\x\{0*([4-9a-fA-F][[:xdigit:]]{3}|[1-9a-fA-F][[:xdigit:]]{4,})\}|[\x{4000}-\x{10ffff}])`)
)

// These have Go's spelling of a lexeme, by where it stands.
var (
	outsideClass = map[string]string{
		"(?=": "(?P<" + ahead + ">",
		"(?!": "(?P<" + notAhead + ">",
		`\s`:  "[" + rangesOf(spaces) + "]",
		`\S`:  "[^" + rangesOf(spaces) + "]",
		`\Z`:  `\z`,
		`\Q`:  `\q`, // JavaScript has no \Q, and Go refuses \q
		".":   `[^\n\r\x{2028}\x{2029}]`,
	}
	insideClass = map[string]string{
		`\s`: rangesOf(spaces),
		`\S`: rangesOf(spaces.Not()),
		`\b`: `\x08`,
		"[":  `\[`,
		"[^": `\[^`,
	}
	// Go takes a ] that comes first in a class for a member. In JavaScript it closes an empty class.
	emptyClassEnd = map[string]string{
		"[":  `^\x00-\x{10ffff}]`,
		"[^": `\P{Any}]`,
	}
)

// rangesOf writes a class as Go's syntax does between brackets.
func rangesOf(c expr.Class) (text string) {
	for _, r := range c {
		text += fmt.Sprintf(`\x{%x}-\x{%x}`, r.First, r.Last)
	}
	return text
}

// inGoSyntax rewrites the parts of a pattern that Go spells or understands differently from JavaScript.
func inGoSyntax(pattern string) string {
	var out strings.Builder
	keepsDot := dotMatchesAll.MatchString(pattern)
	inClass := false
	justOpened := "" // the previous lexeme, if it opened a class
	for _, s := range lexeme.FindAllString(pattern, -1) {
		switch {
		case s == "]" && justOpened != "":
			out.WriteString(emptyClassEnd[justOpened])
		case s == "." && keepsDot:
			out.WriteString(s)
		default:
			out.WriteString(rewrite(s, inClass))
		}
		justOpened = ""
		switch {
		case s[0] == '[' && !inClass:
			inClass = true
			justOpened = s
		case s == "]":
			inClass = false
		}
	}
	return out.String()
}

// rewrite returns Go's spelling of one lexeme.
func rewrite(s string, inClass bool) string {
	isLongEscape := s[0] == '\\' && len(s) > len(`\u`)
	switch {
	case isLongEscape && s[1] == 'u':
		return `\x{` + codePoint(s) + `}`
	case isLongEscape && (s[1] == 'p' || s[1] == 'P'): // Go takes the property's value without its name
		return s[:len(`\p{`)]
	case isLongEscape && s[1] == 'c':
		return fmt.Sprintf(`\x%02x`, s[2]%32)
	case inClass:
		return cmp.Or(insideClass[s], s)
	}
	return cmp.Or(outsideClass[s], s)
}

// codePoint returns the hexadecimal digits for a \u escape, or a pair of them.
func codePoint(escape string) string {
	high, low, isPair := strings.Cut(strings.Trim(escape[2:], "{}"), `\u`)
	if !isPair {
		return high
	}
	h, _ := strconv.ParseUint(high, 16, 16) // the lexeme has four digits in each
	l, _ := strconv.ParseUint(low, 16, 16)
	return fmt.Sprintf("%x", utf16.DecodeRune(rune(h), rune(l)))
}
