package convert

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/wasmsample/wasmsample/internal/gguf"
)

// config is config.json, for both architectures.
type config struct {
	ModelType string   `json:"model_type"`
	VocabSize uint32   `json:"vocab_size"`
	BOS       tokenIDs `json:"bos_token_id"`
	EOS       tokenIDs `json:"eos_token_id"`

	Layers         uint32  `json:"num_hidden_layers"`
	Context        uint32  `json:"max_position_embeddings"`
	Width          uint32  `json:"hidden_size"`
	FeedForward    uint32  `json:"intermediate_size"`
	Heads          uint32  `json:"num_attention_heads"`
	KeyValueHeads  uint32  `json:"num_key_value_heads"`
	HeadWidth      uint32  `json:"head_dim"`
	Epsilon        float32 `json:"rms_norm_eps"`
	Activation     string  `json:"hidden_act"`
	RopeTheta      float32 `json:"rope_theta"`
	RopeScaling    rope    `json:"rope_scaling"`
	RopeParameters rope    `json:"rope_parameters"`

	GPTLayers       uint32  `json:"n_layer"`
	GPTContext      uint32  `json:"n_positions"`
	GPTWidth        uint32  `json:"n_embd"`
	GPTFeedForward  uint32  `json:"n_inner"`
	GPTHeads        uint32  `json:"n_head"`
	GPTEpsilon      float32 `json:"layer_norm_epsilon"`
	GPTActivation   string  `json:"activation_function"`
	GPTScaleByLayer bool    `json:"scale_attn_by_inverse_layer_idx"`
	GPTScaled       *bool   `json:"scale_attn_weights"`
}

// rope is rope_scaling until transformers 4, and rope_parameters from 5.
type rope struct {
	Theta   float32 `json:"rope_theta"`
	Type    string  `json:"rope_type"`
	OldType string  `json:"type"`
}

func (r rope) isScaled() bool { return cmp.Or(r.Type, r.OldType, "default") != "default" }

type architecture struct {
	settings gguf.Metadata
	// names maps a module of the checkpoint to llama.cpp's name, both without a layer's prefix.
	names map[string]string
	// rearrange adapts a matrix, known by llama.cpp's name.
	rearrange func(name string, t gguf.Tensor) gguf.Tensor
	// needSixteenBits lists the matrices that eight bits would spoil.
	needSixteenBits []string
}

func (c config) architecture() (architecture, error) {
	switch c.ModelType {
	case "llama":
		return c.llama()
	case "gpt2":
		return c.gpt2()
	}
	return architecture{}, unsupported("only llama and gpt2 models can be converted, and this is %.40q", c.ModelType)
}

var errSizes = errors.New("the number of layers, heads or dimensions is missing or not consistent")

func (c config) llama() (architecture, error) {
	if c.RopeScaling.isScaled() || c.RopeParameters.isScaled() || cmp.Or(c.Activation, "silu") != "silu" {
		const what = "scaled rotary embeddings and activations other than silu"
		return architecture{}, unsupported("%s cannot be converted", what)
	}
	if c.Layers == 0 || c.Heads == 0 || c.Width < c.Heads {
		return architecture{}, errSizes
	}
	headWidth := cmp.Or(c.HeadWidth, c.Width/c.Heads)
	ropeBase := cmp.Or(c.RopeParameters.Theta, c.RopeScaling.Theta, c.RopeTheta, 10000)
	return architecture{
		settings: gguf.Metadata{
			"block_count":                      c.Layers,
			"context_length":                   c.Context,
			"embedding_length":                 c.Width,
			"feed_forward_length":              c.FeedForward,
			"attention.head_count":             c.Heads,
			"attention.head_count_kv":          cmp.Or(c.KeyValueHeads, c.Heads),
			"attention.key_length":             headWidth,
			"attention.value_length":           headWidth,
			"attention.layer_norm_rms_epsilon": cmp.Or(c.Epsilon, 1e-6),
			"rope.dimension_count":             headWidth,
			"rope.freq_base":                   ropeBase,
		},
		names: map[string]string{
			"embed_tokens": "token_embd", "norm": "output_norm", "lm_head": "output",
			"input_layernorm": "attn_norm", "post_attention_layernorm": "ffn_norm",
			"self_attn.q_proj": "attn_q", "self_attn.k_proj": "attn_k",
			"self_attn.v_proj": "attn_v", "self_attn.o_proj": "attn_output",
			"mlp.gate_proj": "ffn_gate", "mlp.up_proj": "ffn_up", "mlp.down_proj": "ffn_down",
		},
		rearrange: func(name string, t gguf.Tensor) gguf.Tensor {
			if name == "attn_q" || name == "attn_k" {
				return interleaveHeads(t, int(headWidth))
			}
			return t
		},
	}, nil
}

// interleaveHeads reorders the rows of each head for llama.cpp's rotary embedding, which pairs
// neighbouring rows. transformers pairs each row of a head's first half with one of its second half.
func interleaveHeads(t gguf.Tensor, headWidth int) gguf.Tensor {
	width := rowLength(t.Shape)
	return permuted(t, func(i int) int {
		row, column := i/width, i%width
		rowInHead := row % headWidth
		pair, half := rowInHead/2, rowInHead%2
		sourceRow := row - rowInHead + half*(headWidth/2) + pair
		return sourceRow*width + column
	})
}

// rowLength treats a vector as a single column.
func rowLength(shape []int) int {
	if len(shape) == 2 {
		return shape[1]
	}
	return 1
}

func (c config) gpt2() (architecture, error) {
	isUnscaled := c.GPTScaled != nil && !*c.GPTScaled
	if c.GPTScaleByLayer || isUnscaled || cmp.Or(c.GPTActivation, "gelu_new") != "gelu_new" {
		const what = "attention that is unscaled or scaled by layer, and activations other than gelu_new"
		return architecture{}, unsupported("%s, cannot be converted", what)
	}
	if c.GPTLayers == 0 || c.GPTHeads == 0 || c.GPTWidth < c.GPTHeads {
		return architecture{}, errSizes
	}
	return architecture{
		settings: gguf.Metadata{
			"block_count":                  c.GPTLayers,
			"context_length":               c.GPTContext,
			"embedding_length":             c.GPTWidth,
			"feed_forward_length":          cmp.Or(c.GPTFeedForward, 4*c.GPTWidth),
			"attention.head_count":         c.GPTHeads,
			"attention.layer_norm_epsilon": cmp.Or(c.GPTEpsilon, 1e-5),
		},
		names: map[string]string{
			"wte": "token_embd", "wpe": "position_embd", "ln_f": "output_norm", "lm_head": "output",
			"ln_1": "attn_norm", "ln_2": "ffn_norm",
			"attn.c_attn": "attn_qkv", "attn.c_proj": "attn_output", "mlp.c_fc": "ffn_up", "mlp.c_proj": "ffn_down",
		},
		// A few of the last layer's outputs are hundreds of times the others. With these two in eight
		// bits, one best token in six changes.
		needSixteenBits: []string{"token_embd.weight", "output.weight"},
		rearrange: func(_ string, t gguf.Tensor) gguf.Tensor {
			if len(t.Shape) == 2 && strings.HasPrefix(t.Name, "blk.") {
				return transposed(t) // GPT-2's layers store their matrices the other way round
			}
			return t
		},
	}, nil
}

func transposed(t gguf.Tensor) gguf.Tensor {
	rows, columns := t.Shape[0], t.Shape[1]
	t.Shape = []int{columns, rows}
	return permuted(t, func(i int) int { return i%rows*columns + i/rows })
}

var tensorName = regexp.MustCompile(`^(?:model\.|transformer\.)?(?:(?:layers|h)\.(\d+)\.)?(.+)\.(weight|bias)$`)

// translate gives a tensor llama.cpp's name and layout.
func (a architecture) translate(t gguf.Tensor) (gguf.Tensor, error) {
	var layer, module, kind string
	if match := tensorName.FindStringSubmatch(t.Name); match != nil {
		layer, module, kind = match[1], match[2], match[3]
	}
	name, known := a.names[module]
	if !known {
		return t, unsupported("tensor %.80q is not known", t.Name)
	}
	t.Name = name + "." + kind
	if layer != "" {
		t.Name = "blk." + layer + "." + t.Name
	}
	return a.rearrange(name, t), nil
}

// permuted makes element i of a tensor the one that was at from(i).
func permuted(t gguf.Tensor, from func(i int) int) gguf.Tensor {
	read := t.Values
	t.Values = func() ([]float32, error) {
		values, err := read()
		if err != nil {
			return nil, err
		}
		moved := make([]float32, len(values))
		for i := range moved {
			j := from(i)
			if j >= len(values) {
				return nil, fmt.Errorf("the shape %v does not agree with config.json", t.Shape)
			}
			moved[i] = values[j]
		}
		return moved, nil
	}
	return t
}
