package yamldoc

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Root parses the one document in text.
func (s *Source) Root(text []byte) (*yaml.Node, error) {
	if len(text) > MaxBytes {
		return nil, fmt.Errorf("%s: it is over the limit of %d MiB", s.Path, MaxBytes>>20)
	}
	if json.Valid(bytes.TrimPrefix(text, []byte("\ufeff"))) {
		text = jsonAsYAML(text)
	}
	var root *yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, s.syntaxError(text, err)
		}
		if len(document.Content) == 0 || isNull(document.Content[0]) {
			continue
		}
		if root != nil {
			return nil, s.ErrorAt(&document, "a second document starts here, but a %s is one", s.Kind)
		}
		root = document.Content[0]
	}
	if root == nil {
		return nil, fmt.Errorf("%s: the %s is empty", s.Path, s.Kind)
	}
	return root, nil
}

var (
	// The YAML library has no type for a syntax error, so the line and cause come from its message.
	libraryPrefix = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	// falseSpace matches a tab, an invisible character, or a space other than U+0020.
	falseSpace = regexp.MustCompile(`[\t\p{Cf}]|[^\P{Zs} ]`)
)

// syntaxError rewords the YAML library's error. It never quotes the text, which may hold a secret,
// except for a character that only looks like a space.
func (s *Source) syntaxError(text []byte, err error) error {
	place := s.Path
	cause := libraryPrefix.ReplaceAllString(err.Error(), "")
	if strings.Contains(cause, "anchor '") {
		cause = "a value that starts with * names no anchor; if it is a text, put it in quotes"
	}
	if match := libraryPrefix.FindStringSubmatch(err.Error()); match != nil && match[1] != "" {
		line, _ := strconv.Atoi(match[1]) // the pattern matches only digits
		place = fmt.Sprintf("%s:%d", s.Path, line)
		cause += ", on or after that line"
		if character := falseSpace.FindString(lineOf(text, line)); character != "" {
			cause += fmt.Sprintf(", which has a %+q", character)
		}
	}
	return fmt.Errorf("%s: not valid YAML or JSON: %s", place, cause)
}

// lineOf returns a line by its number, from 1, or "" if there is no such line.
func lineOf(text []byte, number int) string {
	lines := strings.Split(string(text), "\n")
	if number < 1 || number > len(lines) {
		return ""
	}
	return lines[number-1]
}

const (
	surrogatePair = `\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w`
	// A JSON string may hold these characters as they are. YAML refuses them, or takes them for line ends.
	notPlainInYAML = `[\x{7f}-\x{9f}\x{2028}\x{2029}\x{fffe}\x{ffff}]`
)

// jsonSpelling matches every escape, so that the second backslash of \\ never starts a match.
var jsonSpelling = regexp.MustCompile(surrogatePair + `|\\.|` + notPlainInYAML)

// jsonAsYAML rewrites the spellings that JSON allows and YAML does not: tabs for indentation, \/,
// a character escaped as a surrogate pair, and some unescaped characters. Lines stay where they are.
func jsonAsYAML(text []byte) []byte {
	text = bytes.ReplaceAll(text, []byte("\t"), []byte(" "))
	return jsonSpelling.ReplaceAllFunc(text, func(spelling []byte) []byte {
		if string(spelling) == `\/` {
			return []byte("/")
		}
		if spelling[0] == '\\' && len(spelling) == len(`\n`) {
			return spelling
		}
		var character string
		if err := json.Unmarshal(fmt.Appendf(nil, `"%s"`, spelling), &character); err != nil {
			return spelling
		}
		return fmt.Appendf(nil, `\U%08X`, []rune(character)[0])
	})
}
