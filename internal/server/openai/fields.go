// Package openai reads requests and writes answers in the shapes of OpenAI's API.
package openai

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/wasmsample/wasmsample/internal/server/problem"
	"github.com/wasmsample/wasmsample/internal/suggest"
)

// fields are those of one JSON object that have not been read yet. The first error is kept, so that
// a request reads as a list of rules.
type fields struct {
	path  string
	left  map[string]json.RawMessage
	known []string
	err   *error
}

func newFields(body []byte) *fields {
	f := &fields{err: new(error)}
	err := json.Unmarshal(bytes.TrimPrefix(body, []byte("\ufeff")), &f.left)
	if bad, ok := errors.AsType[*json.SyntaxError](err); ok {
		*f.err = problem.New(http.StatusBadRequest, "invalid_json", "the body is not valid JSON, at byte %d: %v", bad.Offset, err)
	} else if err != nil || f.left == nil {
		*f.err = problem.New(http.StatusBadRequest, "invalid_json", "the body must be a JSON object")
	}
	return f
}

func (f *fields) fail(name, format string, args ...any) {
	if *f.err == nil {
		*f.err = problem.Field(f.path+name, format, args...)
	}
}

// raw returns nil for a field that is absent or null.
func (f *fields) raw(name string) json.RawMessage {
	value := f.left[name]
	delete(f.left, name)
	f.known = append(f.known, name)
	if string(value) == "null" {
		return nil
	}
	return value
}

// read reports whether the field is there.
func (f *fields) read(name, wanted string, into any) bool {
	value := f.raw(name)
	if value != nil && json.Unmarshal(value, into) != nil {
		f.fail(name, "must be %s", wanted)
	}
	return value != nil
}

func (f *fields) text(name string) (text string) {
	f.read(name, "a string", &text)
	return text
}

func (f *fields) flag(name string, fallback bool) bool {
	f.read(name, "true or false", &fallback)
	return fallback
}

func (f *fields) count(name string, fallback, least, most int) int {
	x := float64(fallback)
	if f.read(name, "a whole number", &x) && (x != float64(int(x)) || x < float64(least) || x > float64(most)) {
		f.fail(name, "must be a whole number from %d to %d", least, most)
		return fallback
	}
	return int(x)
}

// object returns the fields of a value within this one, which may be absent.
func (f *fields) object(name string, value json.RawMessage) *fields {
	inner := &fields{path: f.path + name + ".", err: f.err}
	if value != nil && json.Unmarshal(value, &inner.left) != nil {
		f.fail(name, "must be an object")
	}
	return inner
}

// ignore is for fields that do not change the answer.
func (f *fields) ignore(names string) {
	for name := range strings.FieldsSeq(names) {
		f.raw(name)
	}
}

// only is for a field that is supported only with values that do nothing.
func (f *fields) only(name string, harmless ...string) {
	var value bytes.Buffer
	if json.Compact(&value, f.raw(name)) == nil && !slices.Contains(harmless, value.String()) {
		f.fail(name, "is not supported")
	}
}

// finish refuses what is left, since it might have changed the answer.
func (f *fields) finish() error {
	for _, name := range slices.Sorted(maps.Keys(f.left)) {
		if string(f.left[name]) == "null" {
			continue
		}
		var hint string
		if near := suggest.Typo(name, f.known); near != "" {
			hint = "; did you mean " + near + "?"
		}
		f.fail(strings.ToValidUTF8(name[:min(len(name), 80)], ""), "is not supported%s", hint)
		break
	}
	return *f.err
}

// oneOrMany reads a value, or a list of them.
func oneOrMany[T any](value json.RawMessage) (list []T, ok bool) {
	if one := new(T); json.Unmarshal(value, one) == nil {
		return []T{*one}, true
	}
	return list, json.Unmarshal(value, &list) == nil
}
