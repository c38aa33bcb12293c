package grammar

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

var gbnfMistakes = []mistake{
	{`root ::= ("x"`, "line 1, column 14: expected ), but found the end"},
	{"root ::= a\r\na ::= \"é\" bb\r\n", `line 2, column 11: unknown rule "bb"`},
	{"\ufeffroot ::= \"x", "line 1, column 10: this \" is never closed"},
	{`root ::= root ",x" | "x"`, `line 1, column 1: rule "root" is left-recursive`},
	{"root ::= a\na ::= \"x\"? (b)\nb ::= a", "is left-recursive"},
	{`root ::= "a" root`, "it allows no text at all, or none that ends"},
	{`start ::= "a"`, `there is no rule "root"`},
	{"", `there is no rule "root"`},
	{`root ::= "a"{3,2}`, "column 13: the least count, 3, is above"},
	{`root ::= "a"{99999999999999999999}`, "column 14: the number is over the limit"},
	{`root ::= "a"{,2}`, "expected a number"},
	{`root ::= [z-a]`, "is backwards"},
	{`root ::= "\d"`, "column 11: 'd' cannot follow a backslash"},
	{`root ::= "\u12"`, "needs 4 hexadecimal digits"},
	{`root ::= "\ud83d"`, "is not a character"},
	{`my_rule ::= "a"`, "a name has only letters, digits and -"},
	{"root ::= \"a\"\n | \"b\"", "line 2, column 2: expected a rule's name, but found '|'"},
	{"root ::= \"\xff\"", "column 11: it is not valid UTF-8"},
	{`root ::= <think>`, "needs a model's vocabulary"},
	{"root ::= " + strings.Repeat("(", 100_000), "nested more than 1000 deep"},
	{`root ::= "a"` + strings.Repeat("*", 400_000), "too deeply nested"},
	{strings.Repeat("#", MaxBytes+1), "over the limit of 1 MiB"},
}

func TestMistakesInGBNF(t *testing.T) {
	for _, m := range gbnfMistakes {
		_, err := Compile(Source{Kind: GBNF, Text: m.text}, nil)
		assert.ErrorContains(t, err, m.want)
	}
}
