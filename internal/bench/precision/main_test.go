package main

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/internal/testenv"
	"github.com/wasmsample/wasmsample/llama"
)

// If the reader's rows were out of step with the writer's, a model would diverge from itself.
func TestAModelDoesNotDivergeFromItself(t *testing.T) {
	model, err := llama.Load(t.Context(), testenv.TinyModel(t, nil), llama.Options{})
	require.NoError(t, err)
	defer model.Close()
	writer, reader := &conversion{model: model}, &conversion{model: model}
	require.NoError(t, measure(t.Context(), []*conversion{writer, reader}, "hello", 1))
	require.Greater(t, len(writer.times), 1)
	assert.Len(t, reader.times, len(writer.times))
	assert.Equal(t, len(writer.times), reader.sameBest)
	assert.Zero(t, slices.Max(reader.divergences))
}
