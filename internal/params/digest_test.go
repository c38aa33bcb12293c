package params

import (
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDigestsTellValuesApart(t *testing.T) {
	type object = map[string]any
	long := strings.Repeat("a", 5000)
	values := []any{
		nil, false, true, 0.0, 1.0, math.Inf(-1), -math.MaxFloat64, "", "1", []any{}, object{},
		[]any{"a", "b"}, []any{"ab"}, []any{"b", "a"}, []any{[]any{"a"}, "b"}, []any{[]any{"a", "b"}},
		object{"a": "b"}, object{"b": "a"}, object{"a": 1.0, "b": 2.0, "c": 3.0}, object{"a": 2.0, "b": 1.0, "c": 3.0},
		[]any{"x" + long, 1.0}, []any{"y" + long, 1.0},
	}
	seen := map[string]any{}
	for _, value := range values {
		require.NotContains(t, seen, string(Digest(value)), "%v", value)
		seen[string(Digest(value))] = value
		copied, err := normalize(value, nil)
		require.NoError(t, err)
		require.Equal(t, Digest(value), Digest(copied))
	}
}
