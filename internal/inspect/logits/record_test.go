package logits_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/inspect/logits"
	"github.com/wasmsample/wasmsample/internal/testenv"
)

// versionOne must open in every later release.
const versionOne = "\x89wasmsample record 1\n" +
	`{"model":"m","seed":7,"prompt":[1],"context_size":9,"settings":{"top_k":3},"guidance":2,"pieces":["PC9zPg==","4g=="],"flags":{"0":5},"end_of_turn":-1}` + "\n" +
	"\x00\x00\x00\x00\x01\x00\x00\x00" + "\x00\x00\x80\xff\x00\x00\x80\x3f" + "\x00\x00\x00\x40\x00\x00\x00\x00"

func TestARecordOfVersionOne(t *testing.T) {
	rows := 0
	for row, err := range logits.Read("f", strings.NewReader(versionOne)) {
		require.NoError(t, err)
		rows++
		was, run := row.Recorded, *row.Recorded.Run
		assert.Equal(t, []any{logits.Pick{Index: 0, Token: 1}, float32(1), []float32{2, 0}, "\xe2", host.EndsGeneration | host.Control},
			[]any{was.Pick, row.Logits[1], was.Negative, run.Piece(1), run.Flags(0)})

		var again strings.Builder
		run.Pieces = nil
		recorder, err := logits.NewRecorder(&again, run, testenv.Vocab{"</s>", "\xe2"})
		require.NoError(t, err)
		require.NoError(t, recorder.Write(was.Pick, row.Logits, was.Negative))
		assert.Equal(t, 1, run.Version)
		assert.Equal(t, strings.Replace(versionOne, "record 1", "record 2", 1), again.String())
	}
	assert.Equal(t, 1, rows)
}

func TestADamagedRecord(t *testing.T) {
	for end := range len(versionOne) {
		_, err := read(versionOne[:end])
		require.Error(t, err, end)
	}
	for change, want := range map[[2]string]string{
		{"record 1", "record 3"}: "a record of version 3", {"\n", "\r\n"}: "changed as if it were text", {"[1]", "[2]"}: "a token outside it", {"7", `"7"`}: "not valid",
	} {
		_, err := read(strings.ReplaceAll(versionOne, change[0], change[1]))
		require.ErrorContains(t, err, want)
	}
}
