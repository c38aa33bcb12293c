package compare

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFigures(t *testing.T) {
	text := func(prompt int, letters string, bits ...float64) Text {
		return Text{Prompt: prompt, tokens: []rune(letters), surprisals: bits, sampling: time.Duration(len(letters)) * 3 * time.Microsecond}
	}
	r := Result{Name: "a\x1b\tb", Texts: []Text{text(0, "ababab", 1, 3), text(0, "abcde", 4), text(1, "a", 6)}}
	r.measure()
	for want, got := range map[Figure]Figure{
		{(1.0/2 + 3.0/4) / 2, math.Sqrt2 / 8, 2}: r.Diversity, {1.0 / 6, math.Sqrt2 / 6, 2}: r.Repetition, {4, 2, 3}: r.Surprisal, {3, 0, 3}: r.Cost,
	} {
		assert.InDeltaSlice(t, []float64{want.Mean, want.Spread}, []float64{got.Mean, got.Spread}, 1e-9)
		assert.Equal(t, want.Count, got.Count)
	}
	short := Result{Name: "short", Texts: r.Texts[2:]}
	short.measure()
	var table strings.Builder
	require.NoError(t, WriteTable(&table, []Result{r, short}))
	assert.Regexp(t, `\na  b +62.5 ± 17.7 +16.7 ± 23.6 +4.00 ± 2.00 +3.0 ± 0.0 +4 ± 3\nshort +- +- +6.00 +3.0 +1\n$`, table.String())
}
