package trace

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestUntrustedTextCannotControlTheTerminal(t *testing.T) {
	const hostile = "\x1b]0;x\a\u009b\n"
	token := Token{
		Text:    hostile,
		Leaders: []Leader{{Text: hostile, P: []float64{0.5, 1}}, {ID: 1, P: []float64{0.5, 0}}},
		Stages:  []Stage{{Out: 2}, {Name: hostile, Out: 1, Gauges: map[string]float64{hostile: 1}, Skipped: hostile}},
	}
	var plain, coloured strings.Builder
	require.NoError(t, Printer{}.Print(&plain, token))
	assert.Regexp(t, `^([ -~]*\n){8}$`, plain.String())
	require.NoError(t, Printer{Blocks: true, Colour: true}.Print(&coloured, token))
	assert.Contains(t, coloured.String(), "\x1b[36m████████████\x1b[0m")
	assert.NotContains(t, coloured.String(), "\x1b]")
}

func TestPartsOfACharacterAreEscaped(t *testing.T) {
	assert.Equal(t, "é<0xE2><0x82>\ufffd", escapeInvalidUTF8("é\xe2\x82\ufffd"))
}
