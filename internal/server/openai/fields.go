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
	path   string
	unread map[string]json.RawMessage
	known  []string
	err    *error
}

func newFields(body []byte) *fields {
	f := &fields{err: new(error)}
	err := json.Unmarshal(bytes.TrimPrefix(body, []byte("\ufeff")), &f.unread)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		f.refuse(problem.New(http.StatusBadRequest, "invalid_json",
			"the body is not valid JSON, at byte %d: %v", syntax.Offset, err))
	} else if err != nil || f.unread == nil {
		f.refuse(problem.New(http.StatusBadRequest, "invalid_json", "the body must be a JSON object"))
	}
	return f
}

// refuse keeps a problem, unless there is an earlier one.
func (f *fields) refuse(p *problem.Problem) {
	if *f.err == nil {
		*f.err = p
	}
}

// fail refuses a field, with a message that follows its name.
func (f *fields) fail(name, format string, args ...any) {
	f.refuse(problem.Field(f.path+name, format, args...))
}

// raw returns nil for a field that is absent or null.
func (f *fields) raw(name string) json.RawMessage {
	value := f.unread[name]
	delete(f.unread, name)
	f.known = append(f.known, name)
	if string(value) == "null" {
		return nil
	}
	return value
}

// read decodes a field, and reports whether it is there. Wanted describes a valid value, for the error.
func (f *fields) read(name, wanted string, into any) bool {
	value := f.raw(name)
	if value == nil {
		return false
	}
	if err := json.Unmarshal(value, into); err != nil {
		f.fail(name, "must be %s", wanted)
	}
	return true
}

func (f *fields) text(name string) (text string) {
	f.read(name, "a string", &text)
	return text
}

func (f *fields) flag(name string, fallback bool) bool {
	f.read(name, "true or false", &fallback)
	return fallback
}

// count reads a whole number, which may be written with a fraction of zero or an exponent.
func (f *fields) count(name string, fallback, least, most int) int {
	x := float64(fallback)
	isGiven := f.read(name, "a whole number", &x)
	if isGiven && (x != float64(int(x)) || x < float64(least) || x > float64(most)) {
		f.fail(name, "must be a whole number from %d to %d", least, most)
		return fallback
	}
	return int(x)
}

// object returns the fields of a nested value, which may be absent. Their errors are reported with the request's.
func (f *fields) object(name string, value json.RawMessage) *fields {
	inner := &fields{path: f.path + name + ".", err: f.err}
	if value == nil {
		return inner
	}
	if err := json.Unmarshal(value, &inner.unread); err != nil {
		f.fail(name, "must be an object")
	}
	return inner
}

// ignore accepts fields that do not change the answer. Their names are separated by spaces.
func (f *fields) ignore(names string) {
	for name := range strings.FieldsSeq(names) {
		f.raw(name)
	}
}

// only accepts a field that is not supported, if it has one of the values that do nothing.
func (f *fields) only(name string, harmless ...string) {
	value := f.raw(name)
	var compact bytes.Buffer
	if err := json.Compact(&compact, value); err != nil {
		return // it is absent
	}
	if !slices.Contains(harmless, compact.String()) {
		f.fail(name, "is not supported")
	}
}

// maxQuotedName bounds how much of an unknown field's name an error repeats.
const maxQuotedName = 80

// finish refuses any field that has not been read, since it might have changed the answer. It returns the
// request's first error.
func (f *fields) finish() error {
	f.refuseUnread()
	return *f.err
}

func (f *fields) refuseUnread() {
	for _, name := range slices.Sorted(maps.Keys(f.unread)) {
		if string(f.unread[name]) == "null" {
			continue
		}
		var hint string
		if near := suggest.Typo(name, f.known); near != "" {
			hint = "; did you mean " + near + "?"
		}
		quoted := strings.ToValidUTF8(name[:min(len(name), maxQuotedName)], "")
		f.fail(quoted, "is not supported%s", hint)
		return
	}
}

// oneOrMany reads a value, or a list of them.
func oneOrMany[T any](value json.RawMessage) (list []T, ok bool) {
	var one T
	if err := json.Unmarshal(value, &one); err == nil {
		return []T{one}, true
	}
	if err := json.Unmarshal(value, &list); err != nil {
		return nil, false
	}
	return list, true
}
