// Package tinymodel writes models with random weights, for checks that need llama.cpp to decode but
// not to make sense. The same description always gives the same file.
package tinymodel

import (
	"fmt"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/gguf"
)

// Tokens 0 to 255 are the bytes. These follow them.
const (
	AB        = 256 + iota // "ab"
	BOS                    // <s>
	EOS                    // </s>
	User                   // <user>
	FirstWord              // if the model has words
)

// ContextSize is more than one of llama.cpp's batches.
const ContextSize = 3000

// An Architecture is llama.cpp's name for a kind of model.
type Architecture string

// One architecture for each kind of memory.
const (
	Attention Architecture = "llama"
	Recurrent Architecture = "mamba"
	Hybrid    Architecture = "lfm2" // its layers are convolutions and attention in turn
)

// A Model describes a file to write.
type Model struct {
	Architecture  Architecture
	Layers, Width int
	// Words is the number of extra tokens, each spelt as [Word] spells it. A model that has any
	// strongly prefers them to the other tokens.
	Words    int
	Matrices gguf.Type
	// Metadata replaces the model's own. A nil value removes a key.
	Metadata gguf.Metadata
}

// Word returns the text of a token from FirstWord on.
func Word(token host.Token) string { return fmt.Sprint(" ", token) }

// Write writes the GGUF file.
func (m Model) Write(w io.Writer) error {
	settings, shapes := m.layers()
	settings["block_count"] = uint32(m.Layers)
	settings["context_length"] = uint32(ContextSize)
	settings["embedding_length"] = uint32(m.Width)
	settings["attention.layer_norm_rms_epsilon"] = float32(1e-5)
	metadata := m.tokenizer()
	metadata["general.architecture"] = string(m.Architecture)
	for key, value := range settings {
		metadata[string(m.Architecture)+"."+key] = value
	}
	maps.Copy(metadata, m.Metadata)
	maps.DeleteFunc(metadata, func(_ string, value any) bool { return value == nil })

	finalNorm := "output_norm.weight"
	if m.Architecture == Hybrid {
		finalNorm = "token_embd_norm.weight"
	}
	shapes[finalNorm] = []int{m.Width}
	shapes["token_embd.weight"] = []int{FirstWord + m.Words, m.Width}
	shapes["output.weight"] = []int{FirstWord + m.Words, m.Width}
	return gguf.Write(w, metadata, m.tensors(shapes))
}

// WriteAdapter writes a LoRA adapter for a model of the Attention architecture.
func (m Model) WriteAdapter(w io.Writer) error {
	const rank = 4
	metadata := gguf.Metadata{
		"general.architecture": string(Attention),
		"general.type":         "adapter",
		"adapter.type":         "lora",
		"adapter.lora.alpha":   float32(rank),
	}
	return gguf.Write(w, metadata, m.tensors(shapesByName{
		"blk.0.ffn_down.weight.lora_a": {rank, m.Width},
		"blk.0.ffn_down.weight.lora_b": {m.Width, rank},
	}))
}

func (m Model) tensors(shapes shapesByName) (tensors []gguf.Tensor) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, name := range slices.Sorted(maps.Keys(shapes)) {
		tensor := gguf.Tensor{Name: name, Shape: shapes[name]}
		if len(tensor.Shape) == 2 && m.Matrices.Fits(tensor.Shape[1]) && tensor.Shape[1] >= m.Width {
			tensor.Type = m.Matrices
		}
		tensor.Values = func() ([]float32, error) { return m.weights(random, name, shapes[name]), nil }
		tensors = append(tensors, tensor)
	}
	return tensors
}

// weights are scaled as at the start of training, so that rounding errors do not grow from layer to layer.
func (m Model) weights(random *rand.Rand, name string, shape []int) []float32 {
	rowLength := shape[len(shape)-1]
	count := rowLength
	if len(shape) == 2 {
		count *= shape[0]
	}
	mean, deviation := 0.0, 1/math.Sqrt(float64(rowLength))
	switch {
	case strings.HasSuffix(name, "norm.weight"):
		mean, deviation = 1, 0.1
	case strings.HasSuffix(name, "ssm_a"): // a slow decay, so that early tokens still count
		mean, deviation = -0.02, 0.003
	case name == "token_embd.weight":
		deviation = 0.5
	case name == "output.weight":
		deviation *= 2
	}
	values := make([]float32, count)
	for i := range values {
		values[i] = float32(mean + deviation*random.NormFloat64())
	}
	if name == "output.weight" && m.Words > 0 {
		clear(values[:FirstWord*m.Width])
	}
	return values
}

const chatTemplate = "{% for m in messages %}<{{ m.role }}>{{ m.content }}{{ eos_token }}{% endfor %}" +
	"{% if add_generation_prompt %}:{% endif %}"

func (m Model) tokenizer() gguf.Metadata {
	const normal, control = 1, 3
	tokens := append(byteTokens(), "ab", "<s>", "</s>", "<user>")
	for word := range host.Token(m.Words) {
		tokens = append(tokens, strings.ReplaceAll(Word(FirstWord+word), " ", tokens[' ']))
	}
	kinds := slices.Repeat([]int32{normal}, len(tokens))
	for _, token := range []int{BOS, EOS, User} {
		kinds[token] = control
	}
	return gguf.Metadata{
		"tokenizer.ggml.model":         "gpt2",
		"tokenizer.ggml.pre":           "gpt-2",
		"tokenizer.ggml.merges":        []string{"a b"},
		"tokenizer.ggml.tokens":        tokens,
		"tokenizer.ggml.token_type":    kinds,
		"tokenizer.ggml.bos_token_id":  uint32(BOS),
		"tokenizer.ggml.eos_token_id":  uint32(EOS),
		"tokenizer.ggml.add_bos_token": true,
		"tokenizer.chat_template":      chatTemplate,
	}
}

// byteTokens spells the bytes as byte-level BPE does: one that is not printable in Latin-1 is
// given the next character after 255.
func byteTokens() (tokens []string) {
	substitute := rune(256)
	for b := range rune(256) {
		if b <= ' ' || 0x7f <= b && b <= 0xa0 || b == 0xad {
			tokens = append(tokens, string(substitute))
			substitute++
		} else {
			tokens = append(tokens, string(b))
		}
	}
	return tokens
}
