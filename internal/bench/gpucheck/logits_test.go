package main

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/gguf"
	"github.com/wasmsample/wasmsample/internal/model/tinymodel"
	"github.com/wasmsample/wasmsample/internal/testenv"
)

// A GPU that loses one token of the prompt, or gives a NaN, must fail the check.
func TestAWrongDecodeIsNoticed(t *testing.T) {
	testenv.NeedLlama(t)
	path, err := checker{tempDir: t.TempDir()}.writeModel(tinymodel.Attention, gguf.Q8)
	require.NoError(t, err)
	rowsAfter := func(prompt string) [][]float32 {
		d, err := decode(t.Context(), path, noLayers, textPrompt(prompt), []host.Token{300, 400})
		require.NoError(t, err)
		return d.rows
	}
	want := rowsAfter(runPrompt)
	_, err = compare(want, rowsAfter(runPrompt))
	require.NoError(t, err)
	_, err = compare(want, rowsAfter(runPrompt[:promptLength-1]))
	require.ErrorContains(t, err, "from the CPU's")
	broken := [][]float32{want[0], slices.Clone(want[1])}
	broken[1][7] = float32(math.NaN())
	_, err = compare(want, broken)
	require.ErrorContains(t, err, "token 2 of the answer is NaN")

	notGreedy := strings.Repeat(" 300", answerLength)
	require.ErrorContains(t, checkGreedyText(t.Context(), path, runPrompt, notGreedy), "below the CPU's best")
	require.ErrorContains(t, checkGreedyText(t.Context(), path, runPrompt, " 300"), "has 1 tokens")
}
