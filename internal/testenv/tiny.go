package testenv

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/internal/gguf"
	"github.com/wasmsample/wasmsample/internal/model/tinymodel"
)

var tiny = tinymodel.Model{Architecture: tinymodel.Attention, Layers: 1, Width: 32}

// TinyModel writes a one-layer Llama with random weights. The given metadata replaces its own; a
// nil value removes a key.
func TinyModel(tb testing.TB, metadata gguf.Metadata) string {
	tb.Helper()
	model := tiny
	model.Metadata = metadata
	return RandomModel(tb, model)
}

// RandomModel writes the described model with random weights, and returns its path.
func RandomModel(tb testing.TB, model tinymodel.Model) string {
	tb.Helper()
	NeedLlama(tb)
	var file bytes.Buffer
	require.NoError(tb, model.Write(&file))
	return File(tb, "tiny.gguf", file.Bytes())
}

// TinyAdapter writes a LoRA adapter for the tiny model.
func TinyAdapter(tb testing.TB) string {
	tb.Helper()
	var file bytes.Buffer
	require.NoError(tb, tiny.WriteAdapter(&file))
	return File(tb, "tiny.gguf", file.Bytes())
}
