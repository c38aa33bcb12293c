package convert

import (
	"bytes"
	"io"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/internal/gguf"
)

func safetensors(header, data string) []byte {
	return append(le.AppendUint64(nil, uint64(len(header))), header+data...)
}

// The norm holds 1.5 and -2, in bfloat16.
var norm = safetensors(
	`{"__metadata__": {}, "model.norm.weight": {"dtype": "BF16", "shape": [2], "data_offsets": [0, 4]}}`,
	"\xc0\x3f\x00\xc0")

// matrix is one row of 32 equal values, in bfloat16.
func matrix(value string) []byte {
	const header = `{"lm_head.weight": {"dtype": "BF16", "shape": [1, 32], "data_offsets": [0, 64]}}`
	return safetensors(header, strings.Repeat(value, 32))
}

const (
	// smallConfig lacks its closing brace, so that a test can add to it.
	smallConfig = `{"model_type": "llama", "vocab_size": 2, "num_hidden_layers": 1,
		"num_attention_heads": 1, "hidden_size": 2`
	smallTokenizer = `{"pre_tokenizer": {"type": "ByteLevel"}, "model": {"vocab": {"a": 0, "b": 1}, "merges": []}}`
)

// convert converts a minimal checkpoint in which one file is replaced.
func convert(t *testing.T, name string, content []byte, w io.Writer) error {
	t.Helper()
	checkpoint := fstest.MapFS{
		"config.json":       {Data: []byte(smallConfig + "}")},
		"tokenizer.json":    {Data: []byte(smallTokenizer)},
		"model.safetensors": {Data: norm},
	}
	checkpoint[name] = &fstest.MapFile{Data: content}
	plan, err := NewPlan(checkpoint, nil)
	if err != nil {
		return err
	}
	return plan.Write(t.Context(), w, gguf.Q8)
}

func TestVectorsStayFloat32(t *testing.T) {
	var file bytes.Buffer
	require.NoError(t, convert(t, "model.safetensors", norm, &file))
	assert.Contains(t, file.String(), "output_norm.weight")
	assert.Contains(t, file.String(), "\x00\x00\xc0\x3f"+"\x00\x00\x00\xc0", "1.5 and -2, in float32")
}

func TestWhatWouldComeOutWrongIsRefused(t *testing.T) {
	editedNorm := func(from, to string) string { return strings.Replace(string(norm), from, to, 1) }
	for file, tests := range map[string][]struct{ content, want string }{
		"config.json": {
			{`{"model_type": "qwen2"}`, `only llama and gpt2 models can be converted, and this is "qwen2"`},
			{smallConfig + `, "rope_scaling": {"type": "linear"}}`, "scaled rotary embeddings"},
			{smallConfig + `, "rope_parameters": {"rope_type": "llama3"}}`, "scaled rotary embeddings"},
			{smallConfig + `, "head_dim": "2"}`, "config.json: head_dim cannot be this string"},
			{smallConfig + `, "vocab_size": 1}`, "token 1 is beyond vocab_size"},
			{`{"model_type": "gpt2"}`, "missing or not consistent"},
		},
		"generation_config.json": {
			{"{\n\"top_k\": 1,\n}", "generation_config.json:3: invalid character"},
		},
		"tokenizer.json": {
			{`{"pre_tokenizer": {"type": "Metaspace"}}`, "only the tokenizers of GPT-2 and SmolLM"},
		},
		"model.safetensors": {
			{string(matrix("\x80\x7f")), "the weight +Inf cannot be stored as Q8_0"},
			{string(norm[:len(norm)-1]), "may be truncated"},
			{editedNorm("norm", "gate"), `tensor "model.gate.weight" is not known`},
			{editedNorm("[2]", "[3]"), "4 bytes do not make the shape [3]"},
		},
	} {
		for _, test := range tests {
			require.ErrorContains(t, convert(t, file, []byte(test.content), io.Discard), test.want)
		}
	}
}

func FuzzSafetensors(f *testing.F) {
	f.Add(norm)
	f.Add(matrix("\xc0\x3f"))
	const query = `{"layers.0.self_attn.q_proj.weight": {"dtype": "F16", "shape": [2, 1], "data_offsets": [0, 4]}}`
	f.Add(safetensors(query, "abcd"))
	f.Fuzz(func(t *testing.T, content []byte) {
		var file bytes.Buffer
		if err := convert(t, "model.safetensors", content, &file); err == nil {
			require.True(t, bytes.HasPrefix(file.Bytes(), []byte("GGUF")))
		}
	})
}
