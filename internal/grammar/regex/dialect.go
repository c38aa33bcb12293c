package regex

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/wasmsample/wasmsample/internal/grammar/expr"
)

// Go's parser has no look ahead, so each goes through it as a group with one of these names.
const ahead, notAhead = "0ahead", "0not_ahead"

var (
	spaces = expr.Class{
		{First: '\t', Last: '\r'}, {First: ' ', Last: ' '}, {First: 0xa0, Last: 0xa0}, {First: 0x1680, Last: 0x1680}, {First: 0x2000, Last: 0x200a},
		{First: 0x2028, Last: 0x2029}, {First: 0x202f, Last: 0x202f}, {First: 0x205f, Last: 0x205f}, {First: 0x3000, Last: 0x3000}, {First: 0xfeff, Last: 0xfeff},
	}
	lexeme = regexp.MustCompile(`(?s)\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}|\\u[[:xdigit:]]{4}|\\u\{[[:xdigit:]]+\}|\\[pP]\{\w+=|\\c[A-Za-z]|\\.|\(\?[=!]|\[\^?|.`)

	dotIsAll, ignoresCase = regexp.MustCompile(`^\(\?[a-z]*s[a-z]*\)`), regexp.MustCompile(`\(\?[a-zU]*i`)

	outsideClass = map[string]string{
		"(?=": "(?P<" + ahead + ">", "(?!": "(?P<" + notAhead + ">", `\s`: "[" + written(spaces) + "]", `\S`: "[^" + written(spaces) + "]", `\Z`: `\z`, `\Q`: `\q`, // which is refused
	}
	insideClass = map[string]string{`\s`: written(spaces), `\S`: written(spaces.Not()), `\b`: `\x08`, "[": `\[`, "[^": `\[^`}
)

func written(c expr.Class) (text string) {
	for _, r := range c {
		text += fmt.Sprintf(`\x{%x}-\x{%x}`, r.First, r.Last)
	}
	return text
}

// inGoSyntax rewrites what JavaScript spells or means otherwise.
func inGoSyntax(pattern string) string {
	var out strings.Builder
	dot := `[^\n\r\x{2028}\x{2029}]`
	if dotIsAll.MatchString(pattern) {
		dot = "."
	}
	inClass, previous := false, ""
	for _, s := range lexeme.FindAllString(pattern, -1) {
		switch isEmptyClass := inClass && s == "]" && previous != ""; {
		case isEmptyClass:
			out.WriteString(map[string]string{"[": `^\x00-\x{10ffff}]`, "[^": `\P{Any}]`}[previous])
		case strings.HasPrefix(s, `\u`) && len(s) > 2:
			out.WriteString(`\x{` + codePoint(s) + `}`)
		case len(s) > 3 && s[2] == '{': // as in \p{Script=Greek}
			out.WriteString(s[:3])
		case strings.HasPrefix(s, `\c`) && len(s) > 2:
			fmt.Fprintf(&out, `\x%02x`, s[2]%32)
		case inClass && insideClass[s] != "":
			out.WriteString(insideClass[s])
		case !inClass && outsideClass[s] != "":
			out.WriteString(outsideClass[s])
		case !inClass && s == ".":
			out.WriteString(dot)
		default:
			out.WriteString(s)
		}
		previous = ""
		if !inClass && s[0] == '[' {
			inClass, previous = true, s
		} else if s == "]" {
			inClass = false
		}
	}
	return out.String()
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
