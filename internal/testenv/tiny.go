package testenv

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/internal/gguf"
)

// The tiny model's tokens 0 to 255 are the bytes. These follow them.
const (
	TinyAB        = 256 + iota // "ab"
	TinyBOS                    // <s>
	TinyEOS                    // </s>
	TinyUser                   // <user>
	TinyVocabSize              // not a token
)

// TinyContext is the tiny model's context size: more than one of llama.cpp's batches.
const TinyContext = 3000

const tinyWidth = 32

// TinyModel writes a one-layer Llama with random weights, for tests that need llama.cpp to decode
// but not to make sense. The given metadata replaces its own; a nil value removes a key.
func TinyModel(tb testing.TB, metadata gguf.Metadata) string {
	tb.Helper()
	NeedLlama(tb)
	const normal, control = 1, 3
	all := gguf.Metadata{
		"general.architecture": "llama", "llama.block_count": uint32(1), "llama.context_length": uint32(TinyContext),
		"llama.embedding_length": uint32(tinyWidth), "llama.feed_forward_length": uint32(tinyWidth),
		"llama.attention.head_count": uint32(1), "llama.attention.layer_norm_rms_epsilon": float32(1e-5),
		"tokenizer.ggml.model": "gpt2", "tokenizer.ggml.pre": "gpt-2", "tokenizer.ggml.merges": []string{"a b"},
		"tokenizer.ggml.tokens":       append(byteTokens(), "ab", "<s>", "</s>", "<user>"),
		"tokenizer.ggml.token_type":   append(slices.Repeat([]int32{normal}, TinyBOS), control, control, control),
		"tokenizer.ggml.bos_token_id": uint32(TinyBOS), "tokenizer.ggml.eos_token_id": uint32(TinyEOS),
		"tokenizer.ggml.add_bos_token": true,
		"tokenizer.chat_template":      "{% for m in messages %}<{{ m.role }}>{{ m.content }}{{ eos_token }}{% endfor %}{% if add_generation_prompt %}:{% endif %}",
	}
	maps.Copy(all, metadata)
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })

	shapes := map[string][]int{"token_embd.weight": {TinyVocabSize, tinyWidth}, "output.weight": {TinyVocabSize, tinyWidth}}
	for _, name := range []string{"output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"} {
		shapes[name+".weight"] = []int{tinyWidth}
	}
	for _, name := range []string{"attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"} {
		shapes["blk.0."+name+".weight"] = []int{tinyWidth, tinyWidth}
	}
	return randomGGUF(tb, all, shapes)
}

// TinyAdapter writes a LoRA adapter for the tiny model.
func TinyAdapter(tb testing.TB) string {
	tb.Helper()
	const rank = 4
	return randomGGUF(tb,
		gguf.Metadata{"general.architecture": "llama", "general.type": "adapter", "adapter.type": "lora", "adapter.lora.alpha": float32(rank)},
		map[string][]int{"blk.0.ffn_down.weight.lora_a": {rank, tinyWidth}, "blk.0.ffn_down.weight.lora_b": {tinyWidth, rank}})
}

func randomGGUF(tb testing.TB, metadata gguf.Metadata, shapes map[string][]int) string {
	tb.Helper()
	random := rand.New(rand.NewPCG(1, 2))
	var tensors []gguf.Tensor
	for _, name := range slices.Sorted(maps.Keys(shapes)) {
		count := 1
		for _, size := range shapes[name] {
			count *= size
		}
		values := make([]float32, count)
		for i := range values {
			values[i] = float32(random.NormFloat64() / 2)
		}
		tensors = append(tensors, gguf.Tensor{Name: name, Shape: shapes[name], Values: func() ([]float32, error) { return values, nil }})
	}
	var file bytes.Buffer
	require.NoError(tb, gguf.Write(&file, metadata, tensors))
	return File(tb, "tiny.gguf", file.Bytes())
}

// byteTokens spells the bytes as byte-level BPE does: one that is not printable in Latin-1 is
// given the next character after 255.
func byteTokens() (tokens []string) {
	spare := 256
	for b := range 256 {
		if b <= ' ' || 0x7f <= b && b <= 0xa0 || b == 0xad {
			b, spare = spare, spare+1
		}
		tokens = append(tokens, fmt.Sprintf("%c", b))
	}
	return tokens
}
