package yamldoc_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/wasmsample/wasmsample/internal/params"
	"github.com/wasmsample/wasmsample/internal/yamldoc"
)

func newSource() *yamldoc.Source { return &yamldoc.Source{Path: "m.yaml", Kind: "manifest"} }

func parse(t *testing.T, text string) (*yamldoc.Source, *yaml.Node) {
	t.Helper()
	source := newSource()
	root, err := source.Root([]byte(text))
	require.NoError(t, err, "%.200q", text)
	return source, root
}

func valueOf(t *testing.T, text string) (any, error) {
	t.Helper()
	source, root := parse(t, text)
	return source.Value(root, 0)
}

func jsonOf(t *testing.T, text string) (string, error) {
	t.Helper()
	source, root := parse(t, text)
	return source.JSON(root)
}

func TestAnErrorHasItsPlaceAndCause(t *testing.T) {
	source, root := parse(t, "\n\na: 1")
	err := source.ErrorAt(root, "reading it: %w", fs.ErrNotExist)
	require.EqualError(t, err, "m.yaml:3: reading it: file does not exist")
	require.ErrorIs(t, err, fs.ErrNotExist)
	var placed *yamldoc.Error
	require.ErrorAs(t, err, &placed)
	assert.Equal(t, 3, placed.Line)
}

var notOneDocument = []struct{ text, want string }{
	{"", "m.yaml: the manifest is empty"},
	{"# only a comment\n---\nnull\n", "m.yaml: the manifest is empty"},
	{"a: 1\n---\nb: 2", "m.yaml:2: a second document starts here"},
	{"a: 1\nb: secret: 2", "m.yaml:2: not valid YAML or JSON: mapping values are not allowed"},
	{"a:\n\tb: secret", `m.yaml:2: not valid YAML or JSON: found character that cannot start any token`},
	{"a:\n\tb: secret", `on or after that line, which has a "\t"`},
	{"a: 1\nb:\u00a0secret\nc: 2", `which has a "\u00a0"`},
	{"a: *secret", "m.yaml: not valid YAML or JSON: a value that starts with * names no anchor"},
	{"a: secret\xff", "m.yaml: not valid YAML or JSON: invalid leading UTF-8 octet"},
}

func TestRootRefusesAllButOneDocumentAndQuotesNothing(t *testing.T) {
	for _, test := range notOneDocument {
		_, err := newSource().Root([]byte(test.text))
		require.ErrorContains(t, err, test.want)
		assert.NotContains(t, err.Error(), "secret")
	}
	got, err := valueOf(t, "---\n---\na: 1\n---\n")
	require.NoError(t, err)
	assert.Equal(t, map[string]any{"a": 1.0}, got, "empty documents do not count")
}

func TestEntriesKeepTheirOrderAndOverrideMergedOnes(t *testing.T) {
	source, root := parse(t, `
- &first {a: first, b: first}
- &second {b: second, c: second}
- {z: &own own, <<: [*first, *second], a: *own}
- {<<: *second}`)
	for item, want := range map[int]string{2: "z=own a=own b=first c=second", 3: "b=second c=second"} {
		entries, err := source.Entries(root.Content[item], "an item", 0)
		require.NoError(t, err)
		var got []string
		for _, entry := range entries {
			got = append(got, entry.Key.Value+"="+entry.Value.Value)
		}
		assert.Equal(t, want, strings.Join(got, " "))
	}
}

func TestFieldsLeaveOutKeysWithNoValue(t *testing.T) {
	source, root := parse(t, "seed:\nstages: ''")
	fields, err := source.Fields(root, "a manifest", "seed", "stages", "version")
	require.NoError(t, err)
	assert.Equal(t, map[string]*yaml.Node{"stages": root.Content[3]}, fields)
}

func TestMistakesInAMap(t *testing.T) {
	for text, want := range map[string]string{
		"[seed]":             "m.yaml:1: a manifest must be a map of `key: value` pairs",
		"seed: 1\n\nseed: 2": `m.yaml:3: key "seed" is already set on line 1`,
		"seed: 1\n[a]: 2":    "m.yaml:2: a key must be a word or a number",
		"seed: 1\n<<: 2":     "m.yaml:2: what << merges must be a map of `key: value` pairs",
		"\nsede: 1":          `m.yaml:2: unknown key "sede"; did you mean "seed"? (known: seed, stages)`,
		"{seed:secret}":      `m.yaml:1: "seed" needs a space after its colon`,
	} {
		source, root := parse(t, text)
		_, err := source.Fields(root, "a manifest", "seed", "stages")
		require.EqualError(t, err, want)
	}
}

func TestLocateStopsWhereThePathDoes(t *testing.T) {
	_, root := parse(t, `first: 0
shared: &shared
  inner: 1
outer:
  alias: *shared
  list: [inner, 1]`)
	for path, wantLine := range map[string]int{
		"":                  1,
		"outer alias":       5,
		"outer alias inner": 3,
		"outer list inner":  6,
		"outer missing":     4,
		"missing outer":     1,
	} {
		found := yamldoc.Locate(root, strings.Fields(path))
		assert.Equal(t, wantLine, found.Line, path)
		assert.NotEqual(t, root.Content[5].Content[3].Content[0], found, "an item of a list is no key")
	}
}

func TestTextIsOneValue(t *testing.T) {
	source, root := parse(t, "- 007\n- ''\n- [a]")
	text, err := source.Text(root.Content[0], "a name")
	require.NoError(t, err)
	assert.Equal(t, "007", text)
	for i := 1; i < len(root.Content); i++ {
		_, err = source.Text(root.Content[i], "a name")
		require.EqualError(t, err, fmt.Sprintf("m.yaml:%d: a name must be a single value", i+1))
	}
}

var scalars = []struct {
	text  string
	value any
	json  string
}{
	{text: "040", value: 40.0, json: "40"},
	{text: "1.50e2", value: 150.0, json: "1.50e2"},
	{text: "9007199254740993", value: 9007199254740992.0, json: "9007199254740993"},
	{text: "0x10", value: 16, json: "16"},
	{text: "-.inf", value: math.Inf(-1), json: "-1.7976931348623157e+308"},
	{text: "-INF", value: math.Inf(-1), json: `"-INF"`},
	{text: "-Infinity", value: math.Inf(-1), json: `"-Infinity"`},
	{text: "'-inf'", value: "-inf", json: `"-inf"`},
	{text: "True", value: true, json: "true"},
	{text: "no", value: "no", json: `"no"`},
	{text: "~", value: nil, json: "null"},
	{text: "2001-02-03", value: "2001-02-03", json: `"2001-02-03"`},
	{text: "<a>", value: "<a>", json: `"<a>"`},
}

func TestScalars(t *testing.T) {
	for _, test := range scalars {
		value, err := valueOf(t, "- "+test.text)
		require.NoError(t, err)
		assert.Equal(t, []any{test.value}, value, test.text)
		text, err := jsonOf(t, "- "+test.text)
		require.NoError(t, err)
		assert.Equal(t, "["+test.json+"]", text)
	}
	_, err := jsonOf(t, "a: 1\nb: .nan")
	require.EqualError(t, err, "m.yaml:2: the value is NaN, which JSON cannot hold")
}

func TestJSONKeepsTheOrderOfKeys(t *testing.T) {
	text, err := jsonOf(t, "z: &list [1, {}]\n7: *list\na: []")
	require.NoError(t, err)
	assert.Equal(t, strings.ReplaceAll(`{'z':[1,{}],'7':[1,{}],'a':[]}`, "'", `"`), text)
}

func nestedLists(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

// expanding returns a one-line document that stands for more than ten to the power of levels leaves.
func expanding(leaf string, levels int) string {
	text := "[&a0 " + leaf
	for level := range levels {
		text += fmt.Sprintf(", &a%d [%s]", level+1, strings.Repeat(fmt.Sprintf("*a%d,", level), 10))
	}
	return text + "]"
}

func TestMistakesAndLimitsInAValue(t *testing.T) {
	longText := strings.Repeat("x", 50_000)
	for _, test := range []struct{ text, want string }{
		{"a:\n  secret: 1\n  secret: 2", "m.yaml:3: a key is already set on line 2"},
		{"a:\n- !!int secret", "m.yaml:2: the value is not a valid !!int"},
		{nestedLists(params.MaxDepth + 2), "m.yaml:1: values are nested more than 32 deep"},
		{"&loop {a: *loop}", "m.yaml:1: values are nested more than 32 deep"},
		{"&loop {<<: *loop}", "m.yaml:1: values are nested more than 32 deep"},
		{expanding("[]", 6), "m.yaml:1: the manifest expands to more than 2000000 values"},
		{expanding(longText, 3), "m.yaml:1: the manifest expands to more than 32 MiB of text"},
		{expanding("{? "+longText+": 1}", 3), "m.yaml:1: the manifest expands to more than 32 MiB of text"},
	} {
		_, err := valueOf(t, test.text)
		require.EqualError(t, err, test.want)
		_, err = jsonOf(t, test.text)
		require.EqualError(t, err, test.want)
	}
}

func TestAFileAtTheLimitsIsRead(t *testing.T) {
	largest := "- " + strings.Repeat("x", yamldoc.MaxBytes-2)
	for _, text := range []string{nestedLists(params.MaxDepth + 1), expanding("[]", 5), largest} {
		_, err := valueOf(t, text)
		require.NoError(t, err)
	}
	_, err := newSource().Root([]byte(largest + "x"))
	require.EqualError(t, err, "m.yaml: it is over the limit of 8 MiB")
}

func TestJSONKeepsItsLines(t *testing.T) {
	_, root := parse(t, "\ufeff{\n\t\"a\": \"\\ud83d\\ude00\\/\u2028\",\n\t\"b\": 1\n}")
	assert.Equal(t, 3, yamldoc.Locate(root, []string{"b"}).Line)
}

// randomJSONString joins the spellings on which JSON and YAML are most likely to differ.
func randomJSONString(random *rand.Rand) string {
	spellings := []string{
		"a", " ", "é", "😀", "#", ": ", "'", "<<", "-inf", "\x7f", "\u0085", "\u2028", "\uffff",
		`\"`, `\\`, `\/`, "/", `\n`, `\t`, `\b`, `\u0000`, `\u00e9`, `\ud83d\ude00`, "ud83d",
	}
	var text string
	for range random.IntN(5) {
		text += spellings[random.IntN(len(spellings))]
	}
	return text
}

func randomJSON(random *rand.Rand, depth int) string {
	separator := []string{",", ", ", ",\n\t", "\r\n,"}[random.IntN(4)]
	var items []string
	switch kind := random.IntN(4); {
	case depth > 0 && kind == 0:
		for range random.IntN(4) {
			items = append(items, randomJSON(random, depth-1))
		}
		return "[" + strings.Join(items, separator) + "]"
	case depth > 0 && kind == 1:
		for i := range random.IntN(4) {
			items = append(items, fmt.Sprintf(`"%d%s":%s`, i, randomJSONString(random), randomJSON(random, depth-1)))
		}
		return "{" + strings.Join(items, separator) + "}"
	case kind == 2:
		return []string{"null", "true", "false", "0", "-7", "0.1", "1E+3", "-2.5e-7"}[random.IntN(8)]
	}
	return `"` + randomJSONString(random) + `"`
}

func TestJSONIsReadAsTheStandardLibraryReadsIt(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		text := "[" + randomJSON(random, 3) + "]"
		var want any
		require.NoError(t, json.Unmarshal([]byte(text), &want))
		got, err := valueOf(t, text)
		require.NoError(t, err)
		require.Equal(t, want, got, "%q", text)
		written, err := jsonOf(t, text)
		require.NoError(t, err)
		require.JSONEq(t, text, written)
	}
}

// FuzzDocument checks that every error names the file, and that JSON writes only valid JSON.
func FuzzDocument(f *testing.F) {
	for _, test := range notOneDocument {
		f.Add(test.text)
	}
	for _, test := range scalars {
		f.Add("a: " + test.text)
	}
	f.Add(expanding("{<<: {a: 1}, b: 2}", 2))
	f.Add("{\t\"a\": \"\\ud83d\\ude00\\/\"}")
	f.Fuzz(func(t *testing.T, text string) {
		source := newSource()
		root, err := source.Root([]byte(text))
		if err != nil {
			require.Regexp(t, `^m\.yaml(:\d+)?: `, err.Error())
			return
		}
		written, err := source.JSON(root)
		if err != nil {
			require.Regexp(t, `^m\.yaml:\d+: `, err.Error())
			return
		}
		require.True(t, json.Valid([]byte(written)), written)
		_, err = newSource().Value(root, 0)
		require.NoError(t, err)
	})
}
