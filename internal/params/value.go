package params

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// MaxDepth is how deeply a parameter's lists and maps may nest.
const MaxDepth = 32

// Copy returns a deep copy of parameters, in the types that JSON decodes to. Unlike the error of
// [Schema.Validate], its error can show a key of a secret parameter.
func Copy(given map[string]any) (map[string]any, error) {
	values, err := normalize(given, nil)
	if err != nil {
		return nil, err
	}
	return values.(map[string]any), nil
}

// normalize converts a Go value to the types that JSON decodes to. Unlike JSON it allows
// infinities, since -inf is how a token is banned.
func normalize(value any, path []string) (any, error) {
	if len(path) > MaxDepth {
		return nil, Errorf(path[:1], "is nested more than %d deep", MaxDepth)
	}
	// JSON's own types need no reflection, and a scalar no copy.
	switch v := value.(type) {
	case string, bool:
		return value, nil
	case float64:
		if !math.IsNaN(v) {
			return value, nil
		}
	case map[string]any:
		return normalizeObject(v, path)
	}
	if number, isNumber := Number(value); isNumber {
		if math.IsNaN(number) {
			return nil, Errorf(path, "is NaN")
		}
		return number, nil
	}
	v := reflect.ValueOf(value)
	switch {
	case !v.IsValid():
		return nil, nil
	case v.Kind() == reflect.Bool:
		return v.Bool(), nil
	case v.Kind() == reflect.String:
		return v.String(), nil
	case v.Kind() == reflect.Slice:
		list := make([]any, v.Len())
		path = slices.Grow(path, 1)
		for i := range list {
			item, err := normalize(v.Index(i).Interface(), append(path, strconv.Itoa(i)))
			if err != nil {
				return nil, err
			}
			list[i] = item
		}
		return list, nil
	case v.Kind() == reflect.Map:
		object := make(map[string]any, v.Len())
		for k, element := range v.Seq2() {
			object[fmt.Sprint(k.Interface())] = element.Interface()
		}
		return normalizeObject(object, path)
	}
	return nil, Errorf(path, "has the unsupported type %T", value)
}

func normalizeObject(given map[string]any, path []string) (map[string]any, error) {
	object := make(map[string]any, len(given))
	path = slices.Grow(path, 1) // so that the members share one path
	for key, member := range given {
		item, err := normalize(member, append(path, key))
		if err != nil {
			return nil, err
		}
		object[key] = item
	}
	return object, nil
}

// Number converts a value of any of Go's numeric types.
func Number(value any) (number float64, ok bool) {
	v := reflect.ValueOf(value)
	switch {
	case v.CanInt():
		return float64(v.Int()), true
	case v.CanUint():
		return float64(v.Uint()), true
	case v.CanFloat():
		return v.Float(), true
	}
	return 0, false
}

// finite returns a normalized value with each infinity replaced by the nearest finite number. It copies only a
// value that has one.
func finite(value any) any {
	if !hasInfinity(value) {
		return value
	}
	return replaceInfinities(value, false)
}

func hasInfinity(value any) bool {
	switch v := value.(type) {
	case float64:
		return math.IsInf(v, 0)
	case []any:
		return slices.ContainsFunc(v, hasInfinity)
	case map[string]any:
		for _, item := range v {
			if hasInfinity(item) {
				return true
			}
		}
	}
	return false
}

// ForJSON copies validated parameters without the infinities that JSON lacks. Each becomes the
// nearest finite number, except that -inf becomes false if hasBans is set.
func ForJSON(values map[string]any, hasBans bool) map[string]any {
	return replaceInfinities(values, hasBans).(map[string]any)
}

func replaceInfinities(value any, hasBans bool) any {
	switch v := value.(type) {
	case float64:
		if !math.IsInf(v, 0) {
			return value
		}
		if hasBans && v < 0 {
			return false
		}
		return max(-math.MaxFloat64, min(v, math.MaxFloat64))
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = replaceInfinities(item, hasBans)
		}
		return list
	case map[string]any:
		object := make(map[string]any, len(v))
		for key, item := range v {
			object[key] = replaceInfinities(item, hasBans)
		}
		return object
	}
	return value
}

// JSON writes a validated value. An infinity becomes the nearest finite number.
func JSON(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(finite(value)) // cannot fail: the value holds only JSON's types
	return strings.TrimSuffix(text.String(), "\n")
}

// Show writes a validated value briefly, for an error message.
func Show(value any) string {
	switch v := value.(type) {
	case nil:
		return "empty"
	case string:
		return fmt.Sprintf("the text %.40q", v)
	case []any:
		return "a list"
	case map[string]any:
		return "a map"
	}
	return fmt.Sprint(value)
}

// Lookup finds a validated value by a name such as "breakers.0".
func Lookup(value any, name string) (found any, ok bool) {
	head, rest, nested := strings.Cut(name, ".")
	switch v := value.(type) {
	case map[string]any:
		found, ok = v[name]
		if ok { // a key may itself hold a dot
			return found, true
		}
		found, ok = v[head]
	case []any:
		if i, err := strconv.Atoi(head); err == nil && i >= 0 && i < len(v) {
			found, ok = v[i], true
		}
	}
	if ok && nested {
		return Lookup(found, rest)
	}
	return found, ok
}

// SortedKeys lists the keys of an object in one allocation, which matters for a large one.
func SortedKeys(object map[string]any) []string {
	keys := slices.AppendSeq(make([]string, 0, len(object)), maps.Keys(object))
	slices.Sort(keys)
	return keys
}
