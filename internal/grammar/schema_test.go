package grammar

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/dlclark/regexp2"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
)

type ecmaRegexp struct{ *regexp2.Regexp }

func (r ecmaRegexp) MatchString(text string) bool {
	matches, _ := r.Regexp.MatchString(text) // it fails only on a timeout
	return matches
}

// validator shares no code with the grammar. It asserts formats, and reads numbers exactly.
func validator(schema string) (func(text string) error, error) {
	c := jsonschema.NewCompiler()
	c.AssertFormat()
	c.UseLoader(jsonschema.SchemeURLLoader{})
	c.UseRegexpEngine(func(pattern string) (jsonschema.Regexp, error) {
		re, err := regexp2.Compile(pattern, regexp2.ECMAScript)
		return ecmaRegexp{re}, err
	})
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(schema))
	if err == nil {
		err = c.AddResource("schema:///s", document)
	}
	if err != nil {
		return nil, err
	}
	compiled, err := c.Compile("schema:///s")
	return func(text string) error {
		instance, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
		if err == nil {
			err = compiled.Validate(instance)
		}
		return cmp.Or(err, json.Unmarshal([]byte(text), new(any)))
	}, err
}

// document samples from random logits, which lean more and more to the tokens that close something.
func document(t *testing.T, g *Grammar, random *rand.Rand) (text string) {
	t.Helper()
	var c host.Candidates
	row := make([]float32, g.vocab.Size())
	for s, step := g.Start(), 0; ; step++ {
		require.Less(t, step, 20_000, "it does not end: %.300s", text)
		for id, piece := range g.index.pieces {
			row[id] = float32(-math.Log(random.ExpFloat64()))
			if piece == `"` || piece == "]" || piece == "}" {
				row[id] += min(2+float32(step)/20, 5)
			}
		}
		mask, err := g.Mask(s)
		require.NoError(t, cmp.Or(err, c.Reset(row)))
		c.Mask(mask)
		require.NoError(t, c.Err(), text)
		token := c.Top(1)[0].ID
		if g.vocab.Flags(token)&host.EndsGeneration != 0 {
			return text
		}
		s, err = g.Accept(s, token)
		require.NoError(t, err)
		text += g.vocab.Piece(token)
	}
}

var schemas = []string{
	`true`,
	`{"type": ["string", "null"], "minLength": 2, "maxLength": 5, "pattern": "\\d"}`,
	`{"type": "number", "exclusiveMinimum": -0.5, "exclusiveMaximum": 1e-3}`,
	`{"type": "number", "multipleOf": 0.25, "minimum": -7, "maximum": 1000}`,
	`{"type": "integer", "multipleOf": 7, "not": {"enum": [0, 7, -7]}, "minimum": -20, "maximum": 20}`,
	`{"enum": [1.5, "a\"\n😀", null, [1, {"a": []}], {"b": true}]}`,
	`{"type": "array", "prefixItems": [{"type": "boolean"}, {"const": 3}], "items": {"$ref": "#"}, "maxItems": 3}`,
	`{"type": "object", "properties": {"a": false, "ab": {"type": "null"}}, "additionalProperties": {"type": "boolean"}, "minProperties": 1, "maxProperties": 2}`,
	`{"type": "object", "properties": {"a": {}, "b": {}, "c": {}, "d": {}}, "additionalProperties": false, "minProperties": 2, "maxProperties": 3, "dependentRequired": {"a": ["d"]}}`,
	`{"type": "object", "patternProperties": {"^a": {"type": "integer"}, "Z": {"minimum": 5}}, "properties": {"aZ": {"maximum": 9}}, "propertyNames": {"maxLength": 3}, "additionalProperties": false}`,
	`{"allOf": [{"properties": {"a": {"type": "integer"}}, "required": ["a"]}, {"properties": {"a": {"minimum": 3}, "b": {"type": "string"}}, "required": ["b"]}], "type": "object"}`,
	`{"oneOf": [{"type": "integer"}, {"minimum": 2}]}`,
	`{"type": "string", "oneOf": [{"pattern": "a"}, {"maxLength": 2}, {"const": "é"}]}`,
	`{"type": "object", "properties": {"a": {"type": "null"}, "b": {"type": "null"}}, "oneOf": [{"required": ["a"]}, {"required": ["b"]}]}`,
	`{"type": "object", "properties": {"k": {"enum": [1, 2]}, "v": {}}, "required": ["k", "v"], "if": {"properties": {"k": {"const": 1}}}, "then": {"properties": {"v": {"type": "string"}}}, "else": {"properties": {"v": {"type": "null"}}}}`,
	`{"$ref": "#/$defs/a~1b", "$defs": {"a/b": {"anyOf": [{"type": "null"}, {"type": "object", "properties": {"n": {"$ref": "#/$defs/a~1b"}}, "required": ["n"], "additionalProperties": false}]}}}`,
	`{"$schema": "http://json-schema.org/draft-07/schema#", "type": "array", "items": [{"type": "null"}], "additionalItems": {"not": {"type": ["array", "object", "string"]}}}`,
}

func TestGeneratedDocumentsPassAnIndependentValidator(t *testing.T) {
	all := slices.Concat(schemas, slices.Sorted(maps.Values(files(t, "testdata/*.json"))))
	for format := range strings.FieldsSeq("date time date-time duration email hostname ipv4 ipv6 uri uri-reference uuid json-pointer") {
		all = append(all, `{"type": "string", "format": "`+format+`"}`)
	}
	vocab, random := new(madeUpVocab()), rand.New(rand.NewPCG(1, 1))
	const each = 40
	require.GreaterOrEqual(t, each*len(all), 1000)
	for _, schema := range all {
		validate, err := validator(schema)
		require.NoError(t, err)
		g, distinct := compile(t, Schema, schema, vocab), map[string]bool{}
		for range each {
			text := document(t, g, random)
			require.NoError(t, validate(text), "%.300s\n%s", schema, text)
			distinct[text] = true
		}
		assert.Greater(t, len(distinct), each/4, schema)
	}
}

func TestWhatASchemaAcceptsAndRejects(t *testing.T) {
	for schema, test := range map[string]struct{ good, bad string }{
		`{"type": "string", "pattern": "^x\\d$"}`: {`"x4"`, `"xd" | "x4\n"`},
		`{"type": "string", "pattern": "b"}`:      {`"abc"`, `"ac" | "\b"`},
		`{"type": "string", "maxLength": 3}`:      {`"a\nb" | "ééé" | "\ud83d\ude00\u0041\/" | ""`, "\"a\\nbc\" | \"\t\" | \"\\ud83d\" | \"\\x\""},
		`{"const": "é<\""}`:                       {`"é<\"" | "\u00E9\u003c\u0022"`, `"e<\""`},
		`{"type": "number"}`:                      {`-0.5e+10 | 0 | 1E5`, `01 | 1. | .5 | +1 | 1e999 | ` + strings.Repeat("1", 21)},
		`{"minLength": 3000, "maxLength": 9000, "pattern": "^[\\p{Script=Greek}\\s.]+$"}`: {`"` + strings.Repeat("α.", 1500) + `"`, `"α"`},
		`{"pattern": "(?is)^a.b$", "gt": 1, "le": 2, "format": "uint8"}`:                  {`"A\nb" | 2`, `"ab" | 1 | 3`},
		`{"not": {"const": 0}, "type": "integer"}`:                                        {`1700000000000`, `0 | -0`},
		`{"format": "email"}`: {`"firstname.middlename.lastname.department@my-very-long-company-name.example.com"`, `"a..b@c.de" | "a@b"`},
		`{"oneOf": [{"required": ["a"], "properties": {"a": {"items": false}}}, {"required": ["b"]}], "type": "object"}`: {`{"b": 1}`, `{"b": 1, "a": []}`},
		`{"exclusiveMaximum": 1}`:                                  {`0.9999999999999999 | -5`, `1 | 1.0 | 0.99999999999999999`},
		`{"type": "object"}`:                                       {"{} | {\r\n\t\"a\" : [ ],\n\n  \"b\":  {}\n}", `{"a"} | {,} | {"a": 1,} | {` + strings.Repeat(" ", 100) + "} | {\n\n\n}"},
		`{"properties": {"a": {"type": "null"}}}`:                  {`{"a": null, "ab": 1, "": 2} | 7`, `{"a": 1} | {"\u0061": 1} | {"a": null, "a": 1}`},
		`{"format": "date"}`:                                       {`"2024-02-29" | "2000-02-29" | 1`, `"2023-02-29" | "1900-02-29" | "2024-04-31" | "0000-01-01"`},
		`{"type": "integer", "format": "int32", "nullable": true}`: {`-2147483648 | null`, `2147483648`},
		`{"minimum": 1, "exclusiveMinimum": true}`:                 {`1.5`, `1`},
		`{"anyOf": [{"type": "null"}, {"type": "array", "minItems": 1, "items": {"$ref": "#/anyOf/1"}}]}`: {`null`, `[`},
	} {
		g := compile(t, Schema, schema, nil)
		for text := range strings.SplitSeq(test.good, " | ") {
			require.NoError(t, g.check(t.Context(), text), "%s %s", schema, text)
		}
		for text := range strings.SplitSeq(test.bad, " | ") {
			assert.False(t, accepts(g, text), "%s %s", schema, text)
		}
	}
}

func TestRangesOfNumbersAreExact(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	number := func() string {
		return fmt.Sprint([]string{"", "-"}[random.IntN(2)], []int{0, 1, 9, 10, 19, 100, 105}[random.IntN(7)], []string{"", "", ".0", ".05", ".5", ".55", ".9"}[random.IntN(7)])
	}
	exact := func(text string) *big.Rat {
		x, _ := new(big.Rat).SetString(text)
		return x
	}
	for range 500 {
		kind, low, high, step := []string{"integer", "number"}[random.IntN(2)], number(), number(), []string{"0.01", "0.01", "0.5", "3", "1.5"}[random.IntN(5)]
		lowOpen, highOpen := random.IntN(2), random.IntN(2)
		schema := fmt.Sprintf(`{"type": %q, %q: %s, %q: %s, "multipleOf": %s}`, kind, []string{"minimum", "exclusiveMinimum"}[lowOpen], low, []string{"maximum", "exclusiveMaximum"}[highOpen], high, step)
		g, err := Compile(Source{Kind: Schema, Text: schema}, nil)
		if err != nil {
			require.ErrorContains(t, err, "no text at all")
		}
		for range 60 {
			text := number()
			x := exact(text)
			want := x.Cmp(exact(low)) >= lowOpen && exact(high).Cmp(x) >= highOpen && new(big.Rat).Quo(x, exact(step)).IsInt() && (kind == "number" || !strings.Contains(text, "."))
			if got := g != nil && accepts(g, text); got || x.Sign() != 0 || text[0] != '-' {
				require.Equal(t, want, got, "%s on %s", schema, text)
			}
		}
	}
}

var schemaMistakes = map[string]string{
	"{\n  \"type\": \"array\",\n  \"uniqueItems\": true\n}":                                        `line 3, column 3: "uniqueItems" at "#" cannot be enforced`,
	`{"properties": {"a/b": {"contains": {}}}}`:                                                    `"contains" at "#/properties/a~1b" cannot be enforced`,
	`{"$schema": "http://json-schema.org/draft-07/schema#", "not": {"$ref": "#", "maxLength": 2}}`: "means something else",
	`{"properties": {}, "required": ["a"], "additionalProperties": false}`:                         `lists "a", which is not among`,
	`{"pattern": "(?i)` + strings.Repeat(`[B-\uffff]`, 5000) + `"}`:                                "it is too large",
	`{"pattern": "\\Q.\\E"}`:                 "invalid escape",
	`{"requierd": []}`:                       "is not a known keyword; did you mean required?",
	`{"type": "strng"}`:                      `did you mean "string"?`,
	`{"format": "phone"}`:                    `"format" at "#" is "phone", which cannot be enforced`,
	`{"$ref": "https://example.com/s.json"}`: "which is remote",
	`{"$ref": "other.json#/a"}`:              "which is remote",
	`{"$ref": "#/$defs/a"}`:                  "has no such part",
	`{"anyOf": [{"$ref": "#"}]}`:             "refers to itself",
	`{"not": {"items": {"type": "null"}}}`:   `"items" at "#/not" cannot be ruled out`,
	`{"pattern": "(a)\\1"}`:                  `"pattern" at "#" is a pattern that cannot be used`,
	`{"multipleOf": 1001}`:                   `"multipleOf" at "#" cannot be enforced`,
	`{"minProperties": 2}`:                   `"minProperties" at "#" cannot be enforced`,
	`{"maximum": 1e999999999}`:               "has over 400 digits",
	`{"minLength": -1}`:                      "must be a whole number",
	`{"type": "null", "type": "string"}`:     `column 18: "type" at "#" is given twice`,
	`{"type": "null",}`:                      "column 17: not valid JSON",
	`{"type": `:                              "column 10: not valid JSON",
	`[]`:                                     "the schema must be a schema",
	`false`:                                  "no text at all",
	`{"type": "string", "pattern": "^a{5}$", "maxLength": 4}`:                                   "no text at all",
	`{"type": "object", "properties": {"a": {"$ref": "#"}}, "required": ["a"]}`:                 "none that ends",
	`{"allOf": [` + strings.Repeat(`{"anyOf": [{"minimum": 1}, {"maximum": 9}]},`, 40) + `{}]}`: "it is too large",
	strings.Repeat(`{"not":`, 2000) + "{}" + strings.Repeat("}", 2000):                          "nested more than 1000 deep",
}

func TestMistakesInASchema(t *testing.T) {
	for text, want := range schemaMistakes {
		_, err := Compile(Source{Kind: Schema, Text: text}, nil)
		assert.ErrorContains(t, err, want)
	}
}

// With -v, it prints the counts that docs/grammars.md gives.
func TestThePublicSuiteHasNoInvalidInstanceAccepted(t *testing.T) {
	suite := files(t, "../../../shared/json-schema-suite/*.json")
	suite["our own"] = `[{"schema": {"type": "null"}, "tests": [{"data": 1, "valid": false}]}]`
	counts := map[string]int{}
	for _, name := range slices.Sorted(maps.Keys(suite)) {
		var groups []struct {
			Description string
			Schema      json.RawMessage
			Tests       []struct {
				Data  json.RawMessage
				Valid bool
			}
		}
		require.NoError(t, json.Unmarshal([]byte(suite[name]), &groups))
		for _, group := range groups {
			g, err := Compile(Source{Kind: Schema, Text: string(group.Schema)}, nil)
			for _, test := range group.Tests {
				var text bytes.Buffer
				require.NoError(t, json.Compact(&text, test.Data))
				outcome := "with a schema that is refused"
				if err == nil {
					outcome = map[bool]string{true: "accepted", false: "rejected"}[accepts(g, text.String())]
				}
				if outcome == "accepted" && !test.Valid {
					t.Errorf("%s, %s: %s is accepted", name, group.Description, &text)
				} else if outcome == "rejected" && test.Valid {
					t.Logf("%s, %s: %s is valid, but rejected", name, group.Description, &text)
				}
				if name != "our own" {
					counts[map[bool]string{true: "valid ", false: "invalid "}[test.Valid]+outcome]++
				}
			}
		}
	}
	t.Log(counts)
}

func FuzzSchema(f *testing.F) {
	fuzz(f, Schema, func(t *testing.T, source, text string) {
		t.Helper()
		require.True(t, json.Valid([]byte(text)), text)
		if validate, err := validator(source); err == nil && !strings.Contains(source, "attern") && !strings.Contains(source, "nullable") { // dialects differ
			require.NoError(t, validate(text), text)
		}
	}, slices.Concat(schemas, slices.Collect(maps.Keys(schemaMistakes)))...)
}
