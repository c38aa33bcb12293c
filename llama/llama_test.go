package llama_test

import (
	"context"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/gguf"
	"github.com/wasmsample/wasmsample/internal/model/tinymodel"
	"github.com/wasmsample/wasmsample/internal/testenv"
	"github.com/wasmsample/wasmsample/llama"
)

type tokens = []host.Token

func load(t *testing.T, path string, options llama.Options) *llama.Model {
	t.Helper()
	model, err := llama.Load(t.Context(), path, options)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, model.Close()) })
	return model
}

func newSession(t *testing.T, model *llama.Model, contextSize int) *llama.Session {
	t.Helper()
	session, err := model.NewSession(llama.SessionOptions{ContextSize: contextSize, Threads: 1})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, session.Close()) })
	return session
}

// logitsAfter decodes each part in turn, in a new session.
func logitsAfter(t *testing.T, model *llama.Model, parts ...tokens) (logits []float32) {
	t.Helper()
	session := newSession(t, model, 0)
	for _, part := range parts {
		var err error
		logits, err = session.Decode(t.Context(), part)
		require.NoError(t, err)
	}
	return slices.Clone(logits)
}

func TestVocab(t *testing.T) {
	model := load(t, testenv.TinyModel(t, nil), llama.Options{VocabOnly: true})
	assert.Equal(t, tinymodel.FirstWord, model.Size())
	assert.Equal(t, tinymodel.ContextSize, model.ContextSize())
	assert.Equal(t, "</s>", model.Piece(tinymodel.EOS))
	assert.Equal(t, "\xe2", model.Piece(0xe2))
	assert.Equal(t, host.EndsGeneration|host.Control, model.Flags(tinymodel.EOS))
	assert.Equal(t, host.BeginsSequence|host.Control, model.Flags(tinymodel.BOS))
	for _, outside := range (tokens{-1, tinymodel.FirstWord}) {
		assert.Empty(t, model.Piece(outside))
		assert.Zero(t, model.Flags(outside))
	}
	for special, want := range map[bool]tokens{
		true:  {tinymodel.AB, tinymodel.BOS, 0},
		false: {tinymodel.AB, '<', 's', '>', 0},
	} {
		got, err := model.Tokenize("ab<s>\x00", special)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	_, err := model.Tokenize("\xff", false)
	require.ErrorContains(t, err, "not valid UTF-8")
	_, err = model.NewSession(llama.SessionOptions{})
	require.ErrorContains(t, err, "weights are not loaded")
}

func TestAPromptLongerThanABatch(t *testing.T) {
	model := load(t, testenv.TinyModel(t, nil), llama.Options{})
	prompt := make(tokens, 2500)
	for i := range prompt {
		prompt[i] = host.Token(i * i % 251)
	}
	whole := logitsAfter(t, model, prompt)
	assert.InDeltaSlice(t, logitsAfter(t, model, slices.Collect(slices.Chunk(prompt, 500))...), whole, 0.05)
	assert.NotEqual(t, logitsAfter(t, model, prompt[2048:]), whole)
}

func TestDecodeRefusesWhatWouldAbort(t *testing.T) {
	session := newSession(t, load(t, testenv.TinyModel(t, nil), llama.Options{}), 4)
	for want, batch := range map[string]tokens{
		"no tokens":             nil,
		"token 9999 is outside": {9999},
		"the context is full":   {1, 2, 3, 4, 5},
	} {
		_, err := session.Decode(t.Context(), batch)
		require.ErrorContains(t, err, want)
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := session.Decode(cancelled, tokens{1})
	require.ErrorIs(t, err, context.Canceled)

	_, err = session.Decode(t.Context(), tokens{1, 2, 3, 4})
	require.NoError(t, err)
	assert.Zero(t, session.Room())
	require.NoError(t, session.Close())
	_, err = session.Decode(t.Context(), tokens{1})
	require.ErrorContains(t, err, "closed")
}

func TestASplitModel(t *testing.T) {
	path := testenv.TinyModel(t, nil)
	prefix := filepath.Join(t.TempDir(), "tiny")
	split := exec.Command(testenv.LlamaTool(t, "llama-gguf-split"), "--split-max-tensors", "7", path, prefix)
	require.NoError(t, split.Run())
	first := prefix + "-00001-of-00002.gguf"
	want := logitsAfter(t, load(t, path, llama.Options{}), tokens{1, 2})
	assert.Equal(t, want, logitsAfter(t, load(t, first, llama.Options{}), tokens{1, 2}))

	require.NoError(t, os.Remove(prefix+"-00002-of-00002.gguf"))
	_, err := llama.Load(t.Context(), first, llama.Options{})
	require.ErrorContains(t, err, "00002-of-00002.gguf")
}

func TestAdapters(t *testing.T) {
	path, adapter := testenv.TinyModel(t, nil), testenv.TinyAdapter(t)
	with := func(scales ...float32) []float32 {
		var options llama.Options
		for _, scale := range scales {
			options.Adapters = append(options.Adapters, llama.Adapter{Path: adapter, Scale: scale})
		}
		return logitsAfter(t, load(t, path, options), tokens{1, 2})
	}
	assert.NotEqual(t, with(), with(1))
	assert.Equal(t, with(), with(0))
	assert.InDeltaSlice(t, with(1), with(0.25, 0.75), 1e-2)
}

func truncated(t *testing.T, path string, length func(whole int) int) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return testenv.File(t, "cut.gguf", content[:length(len(content))])
}

func TestBadFilesAreNamed(t *testing.T) {
	path, adapter := testenv.TinyModel(t, nil), testenv.TinyAdapter(t)
	check := func(model, adapter, want string) {
		t.Helper()
		var options llama.Options
		if adapter != "" {
			options.Adapters = []llama.Adapter{{Path: adapter, Scale: 1}}
		}
		_, err := llama.Load(t.Context(), model, options)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "\n")
	}
	check("absent.gguf", "", "absent.gguf: no such file")
	check(t.TempDir(), "", "is a directory")
	check(testenv.File(t, "text.gguf", strings.Repeat("text", 9)), "", "text.gguf: not a GGUF file")
	check(adapter, "", "cannot load the model")
	check(path, path, "cannot load the adapter")
	for _, length := range []func(whole int) int{
		func(int) int { return 30 },
		func(whole int) int { return whole / 2 },
		func(whole int) int { return whole - 40 },
	} {
		check(truncated(t, path, length), "", "cut.gguf: cannot load the model")
		check(truncated(t, path, length), "", "the file is truncated or damaged")
		check(path, truncated(t, adapter, length), "cut.gguf: cannot load the adapter")
	}
}

func TestWhatLlamaCppDoesNotKnowIsNamedAndNotCalledDamaged(t *testing.T) {
	for _, key := range []string{"general.architecture", "tokenizer.ggml.pre", "tokenizer.ggml.model"} {
		for _, vocabOnly := range []bool{false, true} {
			path := testenv.TinyModel(t, gguf.Metadata{key: "walrus9"})
			_, err := llama.Load(t.Context(), path, llama.Options{VocabOnly: vocabOnly})
			require.ErrorContains(t, err, "'walrus9'; this program has llama.cpp "+llama.Version())
			assert.NotContains(t, err.Error(), "damaged")
		}
	}
	missingLayer := testenv.TinyModel(t, gguf.Metadata{"llama.block_count": uint32(2)})
	_, err := llama.Load(t.Context(), missingLayer, llama.Options{})
	require.ErrorContains(t, err, "blk.1.")
	assert.NotContains(t, err.Error(), "damaged")
}

func TestWithNoGPULayersTheCPUDecodes(t *testing.T) {
	model := load(t, testenv.TinyModel(t, nil), llama.Options{GPULayers: new(0)})
	cpu, err := llama.CPU()
	require.NoError(t, err)
	assert.Regexp(t, `^CPU \(.+, .+\)$`, cpu)
	assert.Equal(t, cpu, model.Device())
}

func TestAClosedModelRefusesAndNeverCrashes(t *testing.T) {
	model := load(t, testenv.TinyModel(t, nil), llama.Options{})
	session := newSession(t, model, 8)
	require.ErrorContains(t, model.Close(), "open session")
	require.NoError(t, session.Close())
	require.NoError(t, model.Close())

	assert.Equal(t, tinymodel.ContextSize, model.ContextSize())
	assert.Empty(t, model.Piece(0))
	assert.Equal(t, host.Token(-1), model.EndOfTurn())
	for _, prompt := range []func(string) (tokens, error){model.RawPrompt, model.ChatPrompt} {
		_, err := prompt("")
		require.ErrorContains(t, err, "closed")
	}
	_, err := model.NewSession(llama.SessionOptions{})
	require.Error(t, err)
}

func TestAShortlistHoldsOnlyTheBestLogits(t *testing.T) {
	model := load(t, testenv.TinyModel(t, nil), llama.Options{})
	prompt := slices.Repeat(tokens{1, 2, 3}, 800) // more than a batch
	all := logitsAfter(t, model, prompt)
	session, err := model.NewSession(llama.SessionOptions{Threads: 1, Shortlist: 8})
	require.NoError(t, err)
	defer session.Close()
	short, err := session.Decode(t.Context(), prompt)
	require.NoError(t, err)

	var c host.Candidates
	require.NoError(t, c.Reset(short))
	got := slices.Clone(c.Top(len(short)))
	require.NoError(t, c.Reset(all))
	assert.Equal(t, c.Top(40), got)
}

func TestASessionWithAShortlistGivesSeveralRows(t *testing.T) {
	model := load(t, testenv.TinyModel(t, nil), llama.Options{})
	session, err := model.NewSession(llama.SessionOptions{Threads: 1, Shortlist: 8})
	require.NoError(t, err)
	defer session.Close()
	_, err = session.Append(t.Context(), tokens{1}, 0)
	require.NoError(t, err)
	want, err := session.Decode(t.Context(), tokens{2})
	require.NoError(t, err)
	require.Contains(t, want, float32(math.Inf(-1)))
	want = slices.Clone(want)

	require.NoError(t, session.Truncate(1))
	fork, err := session.Fork(t.Context())
	require.NoError(t, err)
	defer fork.Close()
	rows, err := session.Append(t.Context(), tokens{2, 3}, 2)
	require.NoError(t, err)
	assert.InDeltaSlice(t, logitsAfter(t, model, tokens{1, 2}), rows[0], rounding)
	assert.InDeltaSlice(t, logitsAfter(t, model, tokens{1, 2, 3}), rows[1], rounding)
	next, err := session.Decode(t.Context(), tokens{4})
	require.NoError(t, err)
	assert.InDeltaSlice(t, logitsAfter(t, model, tokens{1, 2, 3, 4}), next, rounding)

	got, err := fork.Decode(t.Context(), tokens{2})
	require.NoError(t, err)
	assert.Equal(t, want, got, "the fork has a shortlist of its own")
}

func TestOneRowIsNotCopied(t *testing.T) {
	model := load(t, testenv.TinyModel(t, nil), llama.Options{})
	session := newSession(t, model, 0)
	first, err := session.Append(t.Context(), tokens{1}, 1)
	require.NoError(t, err)
	firstRow := first[0]
	second, err := session.Append(t.Context(), tokens{2}, 1)
	require.NoError(t, err)
	assert.Same(t, &first[0], &second[0], "the list of rows is reused")
	assert.Same(t, &firstRow[0], &second[0][0], "the row is llama.cpp's buffer")
}
