package preset

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"

	"github.com/wasmsample/wasmsample/internal/params"
	"github.com/wasmsample/wasmsample/manifest"
)

// A setting is one key of a file, or one flag. Its value has one of JSON's types.
type setting struct {
	spelling string // the key as written, in lower case
	place    string // where it is, and what it is called there
	value    any
	read     bool
}

// settings are the values that a file, the flags or a request give. Their methods record the first error
// in err, and do not return it, so that the code for a source reads as a list of rules.
type settings struct {
	byKey    map[string]*setting
	order    []string
	defaults map[string]float64
	warnings []string
	err      error
	// mistakes are the warnings for which a request is refused, though a file is not.
	mistakes []*manifest.Error
}

func keyOf(spelling string) string { return cmp.Or(aliases[spelling], spelling) }

// placeIn names a key of a file, for a message. The key is quoted unless it is a plain word.
func placeIn(file, key string) string {
	if quoted := fmt.Sprintf("%.60q", key); quoted != `"`+key+`"` {
		key = quoted
	}
	return file + ": " + key
}

// set stores a value, and returns the setting that it replaces, or nil.
func (s *settings) set(spelling, place string, value any) (earlier *setting) {
	spelling = strings.ReplaceAll(strings.ToLower(strings.TrimSpace(spelling)), "-", "_")
	key := keyOf(spelling)
	if s.byKey == nil {
		s.byKey = map[string]*setting{}
	}
	earlier = s.byKey[key]
	if earlier == nil {
		s.order = append(s.order, key)
	}
	s.byKey[key] = &setting{spelling: spelling, place: place, value: value}
	return earlier
}

// add is like set, but fails if the setting already has another value.
func (s *settings) add(spelling, place string, value any) error {
	earlier := s.set(spelling, place, value)
	if earlier != nil && !reflect.DeepEqual(earlier.value, value) {
		return fmt.Errorf("%s sets the same thing as %s, but to another value", place, earlier.place)
	}
	return nil
}

// spells reports whether any of some space-separated keys is present in exactly that spelling, and not
// just as an alias.
func (s *settings) spells(spellings string) bool {
	for spelling := range strings.FieldsSeq(spellings) {
		if found := s.byKey[keyOf(spelling)]; found != nil && found.spelling == spelling {
			return true
		}
	}
	return false
}

func (s *settings) has(key string) bool { return s.byKey[key] != nil && s.byKey[key].value != nil }

// get returns a value, or nil, and marks the setting as read.
func (s *settings) get(key string) any {
	if s.byKey[key] == nil {
		return nil
	}
	s.markRead(key)
	return s.byKey[key].value
}

// markRead prevents the warning that a setting is not carried over.
func (s *settings) markRead(key string) {
	if found := s.byKey[key]; found != nil {
		found.read = true
	}
}

func (s *settings) place(key string) string {
	if s.byKey[key] == nil {
		return key
	}
	return s.byKey[key].place
}

func (s *settings) warn(key, format string, args ...any) {
	s.warnings = append(s.warnings, s.place(key)+" "+fmt.Sprintf(format, args...))
}

func (s *settings) warnOfMistake(key, format string, args ...any) {
	s.warn(key, format, args...)
	s.mistakes = append(s.mistakes, &manifest.Error{Field: s.place(key), Err: fmt.Errorf(format, args...)})
}

func (s *settings) refuse(key, wanted string, value any) {
	if s.err == nil {
		cause := fmt.Errorf("must be %s, but is %s", wanted, params.Show(value))
		s.err = &manifest.Error{Field: s.place(key), Err: cause}
	}
}

// asNumber converts a number, or a number in quotes, as web forms save it.
func asNumber(value any) (x float64, ok bool) {
	if text, isText := value.(string); isText {
		x, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		return x, err == nil && !math.IsNaN(x)
	}
	x, ok = params.Number(value)
	return x, ok && !math.IsNaN(x)
}

func (s *settings) number(key string) float64 {
	if value := s.get(key); value != nil {
		x, ok := asNumber(value)
		if ok && !math.IsInf(x, 0) {
			return x
		}
		s.refuse(key, "a number", value)
	}
	if x, ok := s.defaults[key]; ok {
		return x
	}
	return usualValue(key)
}

// value returns a setting as the type of the parameter that it sets.
func (s *settings) value(key string) any {
	switch fields()[key].kind {
	case "boolean":
		return s.flag(key, false)
	case "number", "integer":
		return s.number(key)
	case "array":
		return s.list(key)
	}
	return s.get(key)
}

// list returns a list. It also parses one that is kept as JSON within a text, with or without its brackets.
func (s *settings) list(key string) any {
	value := s.get(key)
	text, isText := value.(string)
	if !isText {
		return value
	}
	text = strings.TrimSpace(text)
	if !strings.HasPrefix(text, "[") {
		text = "[" + text + "]"
	}
	var items []any
	if err := json.Unmarshal([]byte(text), &items); err != nil {
		s.refuse(key, `a list of quoted texts, such as "\n", ":"`, value)
	}
	return items
}

func asFlag(value any) (on, ok bool) {
	switch strings.ToLower(strings.TrimSpace(fmt.Sprint(value))) {
	case "true", "yes", "on", "1":
		return true, true
	case "false", "no", "off", "0":
		return false, true
	}
	return false, false
}

func (s *settings) flag(key string, fallback bool) bool {
	value := s.get(key)
	if value == nil {
		return fallback
	}
	on, ok := asFlag(value)
	if !ok {
		s.refuse(key, "true or false", value)
	}
	return on
}

// names reads a list, or a text that holds one. It returns nil if the key is absent.
func (s *settings) names(key string) []string {
	value := s.get(key)
	var items []any
	switch value := value.(type) {
	case nil:
		return nil
	case []any:
		items = value
	case string, float64:
		items = []any{value}
	default:
		s.refuse(key, "a list", value)
	}
	isSeparator := func(r rune) bool { return strings.ContainsRune(",;[] \t\r\n", r) }
	list := []string{}
	for _, item := range items {
		list = append(list, strings.FieldsFunc(strings.ToLower(fmt.Sprint(item)), isSeparator)...)
	}
	return list
}

// isOff reports whether a value does nothing, as far as can be told without knowing its sampler.
func isOff(key string, value any) bool {
	if x, ok := asNumber(value); ok {
		off, _ := offValue(key)
		return x == off && !strings.HasSuffix(key, "_token_id")
	}
	switch value := value.(type) {
	case []any:
		return len(value) == 0
	case map[string]any:
		return len(value) == 0
	}
	on, isFlag := asFlag(value)
	return value == nil || value == "" || isFlag && !on
}
