package grammar

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"unicode/utf8"

	"github.com/dlclark/regexp2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func randomPattern(random *rand.Rand, depth int, assertions bool) string {
	part := func() string { return randomPattern(random, depth-1, assertions) }
	kind := random.IntN(8)
	switch {
	case depth == 0 && assertions && kind == 0:
		return "$"
	case depth == 0:
		return oneOf(random, "a", "b", "é", ".", "[^a]", `\d`, `[\sb]`, `\S`, `\u00e9`, `[\]a]`)
	case kind < 3:
		return part() + part()
	case kind < 4:
		return "(" + part() + "|" + part() + ")"
	case kind < 5 && assertions:
		return oneOf(random, "(?=", "(?!") + part() + ")" + part()
	}
	repeated := randomPattern(random, depth-1, false)
	return "(?:" + repeated + ")" + oneOf(random, "*", "+", "?", "{2}", "{0,2}", "{2,}", "*?")
}

func TestPatternsAgreeWithAnotherEngine(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var matches int
	for range 600 {
		pattern := oneOf(random, "", "^") + randomPattern(random, 1+random.IntN(3), true)
		schema := fmt.Sprintf(`{"type": "string", "pattern": %q, "maxLength": 4}`, pattern)
		// Each grammar is nil if it matches nothing.
		whole, _ := Compile(Source{Kind: Regex, Text: pattern}, nil)
		within, _ := Compile(Source{Kind: Schema, Text: schema}, nil)
		theirWhole := ecmaRegexp{regexp2.MustCompile("^(?:"+pattern+")$", regexp2.ECMAScript)}
		theirWithin := ecmaRegexp{regexp2.MustCompile(pattern, regexp2.ECMAScript)}
		for range 40 {
			var text string
			for range random.IntN(6) {
				text += oneOf(random, "a", "b", "é", "1", "\u00a0")
			}
			got := whole != nil && accepts(whole, text)
			require.Equal(t, theirWhole.MatchString(text), got, "%s on %q", pattern, text)

			hasMatch := theirWithin.MatchString(text)
			got = within != nil && accepts(within, `"`+text+`"`)
			require.Equal(t, hasMatch && utf8.RuneCountInString(text) <= 4, got, "%s within %q", pattern, text)
			if hasMatch {
				matches++
			}
		}
	}
	assert.Greater(t, matches, 5000)
}

func TestMistakesInAPattern(t *testing.T) {
	for _, m := range []mistake{
		{`(a)\1`, "back reference"},
		{`(?<=a)b`, "look behind"},
		{`\bx`, `\b, \B`},
		{`a*^b`, "only at the start"},
		{`((?=a).)*`, "within a repetition"},
		{`a{1001}`, "at most 1000"},
		{`(`, "missing closing )"},
		{`[]`, "no text at all"},
	} {
		_, err := Compile(Source{Kind: Regex, Text: m.text}, nil)
		assert.ErrorContains(t, err, m.want)
	}
}
