package convert_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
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
	"github.com/wasmsample/wasmsample/internal/model/resolve"
	"github.com/wasmsample/wasmsample/internal/preset"
	"github.com/wasmsample/wasmsample/internal/testenv"
	"github.com/wasmsample/wasmsample/llama"
)

// A checkpoint is the files of a tiny Llama. Its tokens are a, b, ab, <start>, <stop>, <halt> and <done>.
type checkpoint map[string]string

const (
	width, vocabSize = 32, 7
	sizes            = `"model_type": "llama", "vocab_size": 7, "num_hidden_layers": 1, "num_attention_heads": 2,
		"hidden_size": 32, "intermediate_size": 32, "max_position_embeddings": 64, "bos_token_id": 3, "eos_token_id": 4`
	addsNothing = `{"type": "TemplateProcessing", "single": [{"Sequence": {"id": "A"}}], "special_tokens": {}}`
	addsStart   = `{"type": "Sequence", "processors": [{"type": "ByteLevel"}, {"type": "TemplateProcessing",
		"single": [{"SpecialToken": {"id": "<start>"}}, {"Sequence": {"id": "A"}}],
		"special_tokens": {"<start>": {"ids": [3]}}}]}`
	template = "{{ bos_token }}{{ messages[0].content }}{{ eos_token }}"
)

func tokenizer(postProcessor, merge string) string {
	var added []string
	for i, name := range []string{"start", "stop", "halt", "done"} {
		added = append(added, fmt.Sprintf(`{"id": %d, "content": "<%s>", "special": true}`, 3+i, name))
	}
	const form = `{"added_tokens": [%s], "pre_tokenizer": {"type": "ByteLevel"}, "post_processor": %s,
		"model": {"vocab": {"a": 0, "b": 1, "ab": 2}, "merges": [%s]}}`
	return fmt.Sprintf(form, strings.Join(added, ", "), postProcessor, merge)
}

var shapes = map[string][]int{
	"model.embed_tokens.weight":                      {vocabSize, width},
	"model.norm.weight":                              {width},
	"model.layers.0.input_layernorm.weight":          {width},
	"model.layers.0.post_attention_layernorm.weight": {width},
	"model.layers.0.self_attn.q_proj.weight":         {width, width},
	"model.layers.0.self_attn.k_proj.weight":         {width, width},
	"model.layers.0.self_attn.v_proj.weight":         {width, width},
	"model.layers.0.self_attn.o_proj.weight":         {width, width},
	"model.layers.0.mlp.gate_proj.weight":            {width, width},
	"model.layers.0.mlp.up_proj.weight":              {width, width},
	"model.layers.0.mlp.down_proj.weight":            {width, width},
}

// weights returns a file with some of the tensors, whose values depend on their names alone.
func weights(wanted func(name string) bool) string {
	header := map[string]any{}
	var data []byte
	for i, name := range slices.Sorted(maps.Keys(shapes)) {
		if !wanted(name) {
			continue
		}
		count := 1
		for _, size := range shapes[name] {
			count *= size
		}
		random := rand.New(rand.NewPCG(1, uint64(i)))
		start := len(data)
		for range count {
			data, _ = binary.Append(data, binary.LittleEndian, float32(random.NormFloat64()/2))
		}
		header[name] = map[string]any{"dtype": "F32", "shape": shapes[name], "data_offsets": []int{start, len(data)}}
	}
	text, _ := json.Marshal(header)
	return string(slices.Concat(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text, data))
}

func asTransformers4Saves() checkpoint {
	return checkpoint{
		"config.json":    `{` + sizes + `, "rope_theta": 50, "rope_scaling": null}`,
		"tokenizer.json": tokenizer("null", `"a b"`),
		"tokenizer_config.json": `{"eos_token": {"content": "<stop>"},
			"chat_template": [{"name": "default", "template": "` + template + `"}]}`,
		"model.safetensors": weights(func(string) bool { return true }),
	}
}

func asTransformers5Saves() checkpoint {
	inLayer := func(name string) bool { return strings.Contains(name, "layers") }
	return checkpoint{
		"config.json": `{` + sizes + `, "dtype": "float32",
			"rope_parameters": {"rope_theta": 50, "rope_type": "default"}}`,
		"generation_config.json": `{"_from_model_config": true, "eos_token_id": 4}`,
		"tokenizer.json":         tokenizer(addsNothing, `["a", "b"]`),
		"tokenizer_config.json": `{"backend": "tokenizers",
			"bos_token": "<start>", "eos_token": "<stop>", "pad_token": null}`,
		"chat_template.jinja": template,
		"model.safetensors.index.json": `{"weight_map":
			{"a": "model-00001-of-00002.safetensors", "b": "model-00002-of-00002.safetensors"}}`,
		"model-00001-of-00002.safetensors": weights(inLayer),
		"model-00002-of-00002.safetensors": weights(func(name string) bool { return !inLayer(name) }),
		"model-00003-of-00003.safetensors": "left over from an earlier save",
	}
}

func (c checkpoint) with(name, content string) checkpoint {
	c[name] = content
	return c
}

// save returns the folder, and gives the test a cache of its own.
func (c checkpoint) save(t *testing.T) string {
	t.Helper()
	t.Setenv("WASMSAMPLE_CACHE", t.TempDir())
	folder := t.TempDir()
	for name, content := range c {
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(content), 0o644))
	}
	return folder
}

func resolveModel(t *testing.T, name string) string {
	t.Helper()
	path, err := resolve.Model(t.Context(), name, io.Discard)
	require.NoError(t, err)
	return path
}

func content(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return content
}

func load(t *testing.T, path string) *llama.Model {
	t.Helper()
	testenv.NeedLlama(t)
	model, err := llama.Load(t.Context(), path, llama.Options{GPULayers: new(0)})
	require.NoError(t, err)
	t.Cleanup(func() { model.Close() })
	return model
}

func logitsAfter(t *testing.T, model *llama.Model, tokens ...host.Token) []float32 {
	t.Helper()
	session, err := model.NewSession(llama.SessionOptions{ContextSize: 256})
	require.NoError(t, err)
	defer session.Close()
	logits, err := session.Decode(t.Context(), tokens)
	require.NoError(t, err)
	return slices.Clone(logits)
}

func TestBothReleasesOfTransformersGiveOneModel(t *testing.T) {
	edited := asTransformers5Saves()
	for name, text := range edited {
		if !strings.HasSuffix(name, ".safetensors") {
			edited[name] = "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")
		}
	}
	want := logitsAfter(t, load(t, resolveModel(t, asTransformers4Saves().save(t))), 0, 1, 2)
	for _, c := range []checkpoint{asTransformers4Saves(), asTransformers5Saves(), edited} {
		model := load(t, resolveModel(t, c.save(t)))
		assert.Equal(t, want, logitsAfter(t, model, 0, 1, 2))
		chat, err := model.ChatPrompt("aab")
		require.NoError(t, err)
		assert.Equal(t, []host.Token{3, 0, 2, 4}, chat)
	}
	otherTheta := asTransformers5Saves().with("config.json", "{"+sizes+"}")
	assert.NotEqual(t, want, logitsAfter(t, load(t, resolveModel(t, otherTheta.save(t))), 0, 1, 2))
}

func TestAPostProcessorsTokenBeginsAPrompt(t *testing.T) {
	for postProcessor, want := range map[string][]host.Token{addsNothing: {2}, addsStart: {3, 2}} {
		c := asTransformers5Saves().with("tokenizer.json", tokenizer(postProcessor, `"a b"`))
		got, err := load(t, resolveModel(t, c.save(t))).RawPrompt("ab")
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestGenerationConfigGivesTheEndsAndTheSettings(t *testing.T) {
	const settings = `{"eos_token_id": [5, 4, 6, 3], "do_sample": true,
		"temperature": 0.6, "top_k": 20, "top_p": 0.9, "repetition_penalty": 1.1}`
	path := resolveModel(t, asTransformers5Saves().with("generation_config.json", settings).save(t))
	defaults, err := preset.ReadDefaults(path)
	require.NoError(t, err)
	want := preset.Defaults{"temperature": 0.6, "top_k": 20.0, "top_p": 0.9, "repeat_penalty": 1.1}
	assert.Equal(t, want, defaults)
	model := load(t, path)
	for token := range host.Token(vocabSize) {
		assert.Equal(t, token >= 3, model.Flags(token)&host.EndsGeneration != 0, token)
	}
}

func TestEachTypeIsWhatLlamaCppsQuantiserMakes(t *testing.T) {
	folder := asTransformers5Saves().save(t)
	assert.Equal(t, resolveModel(t, folder+":q8_0"), resolveModel(t, folder))
	exact := resolveModel(t, folder+":F32")
	for _, matrices := range []gguf.Type{gguf.Q8, gguf.F16} {
		ours := load(t, resolveModel(t, fmt.Sprint(folder, ":", matrices)))
		theirs := filepath.Join(t.TempDir(), "theirs.gguf")
		require.NoError(t, exec.Command(testenv.Tool(t, "llama-quantize"), exact, theirs, matrices.String()).Run())
		assert.Equal(t, logitsAfter(t, load(t, theirs), 0, 1, 2), logitsAfter(t, ours, 0, 1, 2))
		assert.NotEqual(t, logitsAfter(t, load(t, exact), 0, 1, 2), logitsAfter(t, ours, 0, 1, 2))
	}
}

func TestAFolderIsConvertedAgainOnlyOnceItChanges(t *testing.T) {
	folder := asTransformers5Saves().save(t)
	first := resolveModel(t, folder)
	before := content(t, first)
	var progress strings.Builder
	again, err := resolve.Model(t.Context(), folder+"/", &progress)
	require.NoError(t, err)
	assert.Equal(t, first, again)
	assert.Empty(t, progress.String())

	require.NoError(t, os.WriteFile(filepath.Join(folder, "generation_config.json"), []byte(`{"top_k": 3}`), 0o644))
	assert.False(t, bytes.Equal(before, content(t, resolveModel(t, folder))))
	assert.NoFileExists(t, first)
}
