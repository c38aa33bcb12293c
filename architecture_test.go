package wasmsample_test

import (
	"maps"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/wasmsample/wasmsample"

func goList(t *testing.T, args ...string) string {
	t.Helper()
	list := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...)
	list.Env = append(os.Environ(), "CGO_ENABLED=1") // listing needs no C compiler
	output, err := list.Output()
	require.NoError(t, err)
	return string(output)
}

var (
	diagramRow  = regexp.MustCompile(`(?s)│.*?\n *[├└]`) // the lines of a box, as far as the rule below them
	diagramLine = regexp.MustCompile(`(?m)^ *│(.*?)│`)
)

// diagramRows maps each folder in the diagram to its row, counting from the top.
func diagramRows(t *testing.T) map[string]int {
	t.Helper()
	page, err := os.ReadFile("docs/architecture.md")
	require.NoError(t, err)
	rows := map[string]int{}
	for i, row := range diagramRow.FindAllString(string(page), -1) {
		for _, line := range diagramLine.FindAllStringSubmatch(row, -1) {
			for folder := range strings.FieldsSeq(line[1]) {
				rows[folder] = i
			}
		}
	}
	return rows
}

func TestTheDiagramMatchesTheImports(t *testing.T) {
	rows := diagramRows(t)
	unused := maps.Clone(rows)
	// A package belongs to the deepest folder that the diagram names.
	rowOf := func(importPath string) int {
		name := strings.TrimPrefix(strings.TrimPrefix(importPath, module+"/"), "internal/")
		folder := name
		for {
			if row, ok := rows[folder]; ok {
				delete(unused, folder)
				return row
			}
			slash := strings.LastIndex(folder, "/")
			require.Positive(t, slash, "the diagram lacks %s", name)
			folder = folder[:slash]
		}
	}
	format := `{{if or .GoFiles .CgoFiles}}{{.ImportPath}} {{join .Imports " "}}{{end}}`
	for line := range strings.Lines(goList(t, "-tags", "llama", "-f", format, "./...")) {
		importer, imports, _ := strings.Cut(strings.TrimSpace(line), " ")
		if importer == module { // the root package only embeds the SDKs' sources
			continue
		}
		row := rowOf(importer)
		for imported := range strings.FieldsSeq(imports) {
			if strings.HasPrefix(imported, module+"/") {
				assert.LessOrEqual(t, row, rowOf(imported), "%s imports %s", importer, imported)
			}
		}
	}
	assert.Empty(t, unused, "the diagram has folders with no package")
}

func TestTheLibraryLinksNeitherProtobufNorSQL(t *testing.T) {
	const heavy = `(?m)^.*(protobuf|database/sql|sqlite|pgx).*$`
	assert.NotRegexp(t, heavy, goList(t, "-deps", "./host", "./host/native", "./host/wasm", "./manifest"))
	assert.Regexp(t, heavy, goList(t, "-deps", "./internal/server"))
}
