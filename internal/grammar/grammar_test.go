package grammar

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"github.com/dlclark/regexp2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/testenv"
)

func accepts(g *Grammar, text string) bool { return g.check(context.Background(), text) == nil }

// The slow way, a token at a time, shares neither the trie nor the slices.
func TestAMaskHoldsTheTokensThatAreAccepted(t *testing.T) {
	vocab := madeUpVocab()
	sources := files(t, "testdata/*.gbnf", "testdata/*.json")
	sources["tokens.gbnf"] = `root ::= <s> !<[97]>{0,3} <[97]> ("b" | <[99]> "d")`
	sources["counts.json"] = `{"type": "array", "minItems": 9, "items": {"type": "string", "minLength": 3, "maxLength": 25}}`
	sources["counts.gbnf"] = `root ::= ([a-z]{0,23} "." | " " [a-zA-Z]{3,19} "1")+`
	for name, text := range sources {
		for _, limit := range []int{cacheBytes, 50_000} {
			g, err := Compile(Source{Kind: KindOf(name), Text: text, Triggers: map[int][]any{50_000: {"a", "€a", host.Token(66)}}[limit]}, vocab)
			require.NoError(t, err, name)
			g.cache.limit = limit
			random, s := rand.New(rand.NewPCG(1, uint64(limit))), g.Start()
			for range 400 {
				var want []host.Token
				require.NoError(t, g.step(func() {
					for token := range host.Token(len(vocab)) {
						if !g.after(s.node, token).IsDead() {
							want = append(want, token)
						}
					}
				}))
				require.Equal(t, want, allowed(t, g, s), name)
				token := pick(random, g, want)
				s, err = g.Accept(s, token)
				if vocab[token] == "</s>" {
					s = g.Start()
				}
				require.NoError(t, err)
			}
		}
	}
}

func TestTheCacheIsBoundedAndShared(t *testing.T) {
	g := compile(t, Schema, `{"type": "string", "maxLength": 1000000}`, madeUpVocab())
	g.cache.limit = 1 << 20
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			s := after(t, g, '"')
			for range 1000 {
				assert.Contains(t, allowed(t, g, s), host.Token('"'))
				s, _ = g.Accept(s, 'a')
			}
		})
	}
	group.Wait()
	assert.Less(t, g.cache.bytes+g.machine.Bytes(), 2<<20)
}

func TestATokenMayHoldPartOfACharacter(t *testing.T) {
	g := compile(t, GBNF, `root ::= "é"`, testenv.Vocab{"\xc3", "\xa9", "é", "\xa8", "e", "</s>"})
	assert.Equal(t, []host.Token{0, 2}, allowed(t, g, after(t, g)))
	assert.Equal(t, []host.Token{1}, allowed(t, g, after(t, g, 0)))
	assert.Equal(t, []host.Token{5}, allowed(t, g, after(t, g, 0, 1)))
	assert.Equal(t, []host.Token{5}, allowed(t, g, after(t, g, 2)))
	_, err := g.Accept(g.Start(), 5)
	assert.EqualError(t, err, `token 5, "</s>", is not allowed here, where the grammar expects "é"`)
}

func TestOnlyGBNFTakesAControlTokenAsText(t *testing.T) {
	vocab := testenv.Vocab{"<s>", "x", "</s>"}
	for kind, want := range map[Kind][]host.Token{GBNF: {0, 1, 2}, Regex: {1, 2}} {
		g := compile(t, kind, map[Kind]string{GBNF: "root ::= .*", Regex: ".*"}[kind], vocab)
		assert.Equal(t, want, allowed(t, g, g.Start()))
	}
}

func TestTriggers(t *testing.T) {
	vocab := testenv.Vocab{"a", "<", "go>", "go>1", "go>x", "1", "<s>", "\xff", "</s>"}
	all := []host.Token{0, 1, 2, 3, 4, 5, 6, 7, 8}
	for name, test := range map[string]struct {
		grammar  string
		triggers []any
		tokens   []host.Token
		want     []host.Token
	}{
		"anything before one":             {`"1"`, []any{"<go>"}, []host.Token{7, 0, 2, 6}, all},
		"no token that breaks it at once": {`"1"`, []any{"<go>"}, []host.Token{1, 1}, []host.Token{0, 1, 2, 3, 5, 6, 7, 8}},
		"it starts after one":             {`"1"`, []any{"<go>"}, []host.Token{0, 1, 2}, []host.Token{5}},
		"or with one, if it can":          {`"<go>1"`, []any{"<go>"}, []host.Token{0, 1, 2}, []host.Token{5}},
		"within a token":                  {`"1"`, []any{"o>", "zzz"}, []host.Token{3}, []host.Token{8}},
		"a token, by its id":              {`"1"`, []any{host.Token(0)}, []host.Token{5, 0}, []host.Token{5}},
		"a token that the grammar names":  {`<[6]> "1"`, []any{host.Token(6)}, []host.Token{0, 6}, []host.Token{5}},
		"the same, by its text":           {`<s> "1"`, []any{"<s>"}, []host.Token{0, 6}, []host.Token{5}},
	} {
		g, err := Compile(Source{Kind: GBNF, Text: "root ::= " + test.grammar, Triggers: test.triggers}, vocab)
		require.NoError(t, err, name)
		assert.Equal(t, test.want, allowed(t, g, after(t, g, test.tokens...)), name)
	}
}

var gbnfMistakes = map[string]string{
	`root ::= ("x"`:                            "line 1, column 14: expected ), but found the end",
	"root ::= a\r\na ::= \"é\" bb\r\n":         `line 2, column 11: unknown rule "bb"`,
	"\ufeffroot ::= \"x":                       "line 1, column 10: this \" is never closed",
	`root ::= root ",x" | "x"`:                 `line 1, column 1: rule "root" is left-recursive`,
	"root ::= a\na ::= \"x\"? (b)\nb ::= a":    "is left-recursive",
	`root ::= "a" root`:                        "it allows no text at all, or none that ends",
	`start ::= "a"`:                            `there is no rule "root"`,
	"":                                         `there is no rule "root"`,
	`root ::= "a"{3,2}`:                        "column 13: the least count, 3, is above",
	`root ::= "a"{99999999999999999999}`:       "column 14: the number is over the limit",
	`root ::= "a"{,2}`:                         "expected a number",
	`root ::= [z-a]`:                           "is backwards",
	`root ::= "\d"`:                            "column 11: 'd' cannot follow a backslash",
	`root ::= "\u12"`:                          "needs 4 hexadecimal digits",
	`root ::= "\ud83d"`:                        "is not a character",
	`my_rule ::= "a"`:                          "a name has only letters, digits and -",
	"root ::= \"a\"\n | \"b\"":                 "line 2, column 2: expected a rule's name, but found '|'",
	"root ::= \"\xff\"":                        "column 11: it is not valid UTF-8",
	`root ::= <think>`:                         "needs a model's vocabulary",
	"root ::= " + strings.Repeat("(", 100_000): "nested more than 1000 deep",
	strings.Repeat("#", MaxBytes+1):            "over the limit of 1 MiB",
}

func TestMistakesInGBNF(t *testing.T) {
	for text, want := range gbnfMistakes {
		_, err := Compile(Source{Kind: GBNF, Text: text}, nil)
		assert.ErrorContains(t, err, want)
	}
}

func TestARejectionSaysWhereAndWhatWasExpected(t *testing.T) {
	g := compile(t, GBNF, `root ::= ("é" [0-9a-c]+ ("true" | "false") "\n")+`, nil)
	for text, want := range map[string]string{
		"é1true\néé":   `line 2, column 2: expected [0-9a-c], but found "é"`,
		"é1":           `line 1, column 3: expected "false\n", "true\n" or [0-9a-c], but found the end`,
		"é1true\r\nx":  `line 2, column 1: expected "é" or the end, but found "x"`,
		"é1true\n\xc3": `line 2, column 1: expected "é" or the end, but found "\xc3"`,
	} {
		_, err := g.Check(t.Context(), text)
		require.EqualError(t, err, want)
	}
	for text, want := range map[string]string{"\ufeffé1true\n": "", "é1true\r\n": "with its CRLF line ends read as LF", "é1true\n\n": "without its last newline"} {
		note, err := g.Check(t.Context(), text)
		require.NoError(t, err)
		assert.Equal(t, want, note)
	}
}

// The work of each step is bounded, so a text that passes shows that nothing grew exponentially.
func TestHardGrammarsWork(t *testing.T) {
	doubling := `root ::= r0 "x"`
	for i := range 30 {
		doubling += fmt.Sprintf("\nr%d ::= r%d r%[2]d | r%[2]d", i, i+1)
	}
	for text, good := range map[string]string{
		`root ::= (" "* | "\n")* "x"`:                               "  \n \n\nx",
		`root ::= "a"{2000000000} | "a"{1000,2000000000}`:           strings.Repeat("a", 1000),
		`root ::= (("a"{0,1000}){0,1000}){0,1000} "x"`:              strings.Repeat("a", 40) + "x",
		`root ::= "(" root ")" | "(" root "]" | "x"`:                strings.Repeat("(", 5000) + "x" + strings.Repeat(")]", 2500),
		`root ::= "[" root* "]"`:                                    strings.Repeat("[", 200_000) + strings.Repeat("]", 200_000),
		`root ::= s "x"` + "\n" + `s ::= "a" s? s? | "a"`:           strings.Repeat("a", 200) + "x",
		`root ::= s "x"` + "\n" + `s ::= "a" ("+" s)* ("*" s)?`:     "a" + strings.Repeat("+a*a", 100) + "x",
		`root ::= s "x"` + "\n" + `s ::= "i" s | "i" s "e" s | "a"`: strings.Repeat("i", 100) + "a" + strings.Repeat("ea", 60) + "x",
		`root ::= "a" root | "x"`:                                   strings.Repeat("a", 1_000_000) + "x",
		doubling + "\nr30 ::= \"a\"":                                "aaaax",
		"root ::= \"" + strings.Repeat("a", 400_000) + `"`:          strings.Repeat("a", 400_000),
	} {
		g := compile(t, GBNF, text, nil)
		require.NoError(t, g.check(t.Context(), good), "%.60s", text)
		assert.False(t, accepts(g, good[:len(good)-1]), "%.60s", text)
	}
	_, err := Compile(Source{Kind: GBNF, Text: `root ::= "a"` + strings.Repeat("*", 400_000)}, nil)
	assert.ErrorContains(t, err, "too deeply nested")
}

func randomPattern(random *rand.Rand, depth int, assertions bool) string {
	part := func() string { return randomPattern(random, depth-1, assertions) }
	switch choice := random.IntN(8); {
	case depth == 0 && assertions && choice == 0:
		return "$"
	case depth == 0:
		return []string{"a", "b", "é", ".", "[^a]", `\d`, `[\sb]`, `\S`, `\u00e9`, `[\]a]`}[random.IntN(10)]
	case choice < 3:
		return part() + part()
	case choice < 4:
		return "(" + part() + "|" + part() + ")"
	case choice < 5 && assertions:
		return []string{"(?=", "(?!"}[random.IntN(2)] + part() + ")" + part()
	}
	return "(?:" + randomPattern(random, depth-1, false) + ")" + []string{"*", "+", "?", "{2}", "{0,2}", "{2,}", "*?"}[random.IntN(7)]
}

func TestPatternsAgreeWithAnotherEngine(t *testing.T) {
	random, matches := rand.New(rand.NewPCG(1, 1)), 0
	for range 600 {
		pattern := []string{"", "^"}[random.IntN(2)] + randomPattern(random, 1+random.IntN(3), true)
		whole, _ := Compile(Source{Kind: Regex, Text: pattern}, nil) // nil if it matches nothing
		within, _ := Compile(Source{Kind: Schema, Text: fmt.Sprintf(`{"type": "string", "pattern": %q, "maxLength": 4}`, pattern)}, nil)
		wantWhole, wantWithin := regexp2.MustCompile("^(?:"+pattern+")$", regexp2.ECMAScript), regexp2.MustCompile(pattern, regexp2.ECMAScript)
		for range 40 {
			var text string
			for range random.IntN(6) {
				text += []string{"a", "b", "é", "1", "\u00a0"}[random.IntN(5)]
			}
			want, _ := wantWhole.MatchString(text) // it fails only on a timeout
			require.Equal(t, want, whole != nil && accepts(whole, text), "%s on %q", pattern, text)
			want, _ = wantWithin.MatchString(text)
			require.Equal(t, want && len([]rune(text)) <= 4, within != nil && accepts(within, `"`+text+`"`), "%s within %q", pattern, text)
			if want {
				matches++
			}
		}
	}
	assert.Greater(t, matches, 5000)

	for pattern, want := range map[string]string{
		`(a)\1`: "back reference", `(?<=a)b`: "look behind", `\bx`: `\b, \B`, `a*^b`: "only at the start", `((?=a).)*`: "within a repetition", `a{1001}`: "at most 1000", `(`: "missing closing )", `[]`: "no text at all",
	} {
		_, err := Compile(Source{Kind: Regex, Text: pattern}, nil)
		assert.ErrorContains(t, err, want)
	}
}

// fuzz holds a grammar that compiles to its promise: a walk that follows the mask never meets a dead
// end, and what it writes is accepted.
func fuzz(f *testing.F, kind Kind, valid func(t *testing.T, source, text string), seeds ...string) {
	f.Helper()
	for _, seed := range seeds {
		if len(seed) < 1000 {
			f.Add(seed)
		}
	}
	vocab := new(madeUpVocab())
	f.Fuzz(func(t *testing.T, source string) {
		g, err := Compile(Source{Kind: kind, Text: source}, vocab)
		if err != nil || g.named != nil || regexp.MustCompile(`\x00|\\[xu0c]|\\U0000`).MatchString(source) { // no token starts with a NUL
			return
		}
		random, s, text := rand.New(rand.NewPCG(1, 1)), g.Start(), ""
		for range 60 {
			mask, err := g.Mask(s)
			if err != nil {
				return
			}
			tokens := tokensIn(mask, vocab.Size())
			require.NotEmpty(t, tokens, "after %q", text)
			token := pick(random, g, tokens)
			if vocab.Piece(token) == "</s>" {
				valid(t, source, text)
				return
			}
			s, err = g.Accept(s, token)
			if err != nil {
				require.ErrorContains(t, err, "limit of work")
				return
			}
			text += vocab.Piece(token)
		}
	})
}

func isUTF8(t *testing.T, _, text string) {
	t.Helper()
	require.True(t, utf8.ValidString(text), "%q", text)
}

func FuzzGBNF(f *testing.F) {
	fuzz(f, GBNF, isUTF8, slices.Concat(slices.Collect(maps.Keys(gbnfMistakes)), slices.Collect(maps.Values(files(f, "testdata/*.gbnf"))))...)
}

func FuzzRegex(f *testing.F) {
	fuzz(f, Regex, isUTF8, `^(?!\.)(?=.{1,5}$)[a-z.]+\d?$`, `(?i)é|[^\s\]]{2,3}|\p{Lu}\ud83d\ude00`)
}
