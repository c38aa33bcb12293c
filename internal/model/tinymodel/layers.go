package tinymodel

import (
	"fmt"
	"maps"
	"slices"

	"github.com/wasmsample/wasmsample/internal/gguf"
)

type shapesByName map[string][]int

const (
	maxHeadWidth = 64

	// The sizes of a Hybrid model's convolution.
	hybridTaps = 3
	// The sizes of a Recurrent model's state space.
	recurrentTaps, stateSize, timeStepRank = 4, 16, 4
)

func (m Model) heads() int { return max(1, m.Width/maxHeadWidth) }

// layers returns the architecture's settings, and the shapes of its layers' tensors.
func (m Model) layers() (gguf.Metadata, shapesByName) {
	shapes := shapesByName{}
	for i := range m.Layers {
		prefix := fmt.Sprintf("blk.%d.", i)
		shapes[prefix+"attn_norm.weight"] = []int{m.Width}
		for name, shape := range m.layer(i) {
			shapes[prefix+name] = shape
		}
	}
	return m.layerSettings(), shapes
}

func (m Model) layerSettings() gguf.Metadata {
	if m.Architecture == Recurrent {
		return gguf.Metadata{
			"feed_forward_length":  uint32(0),
			"attention.head_count": uint32(0),
			"ssm.conv_kernel":      uint32(recurrentTaps),
			"ssm.inner_size":       uint32(2 * m.Width),
			"ssm.state_size":       uint32(stateSize),
			"ssm.time_step_rank":   uint32(timeStepRank),
		}
	}
	settings := gguf.Metadata{"feed_forward_length": uint32(m.Width), "attention.head_count": uint32(m.heads())}
	if m.Architecture == Hybrid {
		settings["shortconv.l_cache"] = uint32(hybridTaps)
		// A layer with no key-value heads is a convolution.
		settings["attention.head_count_kv"] = slices.Repeat([]int32{0, int32(m.heads())}, m.Layers)[:m.Layers]
	}
	return settings
}

func (m Model) layer(index int) shapesByName {
	if m.Architecture == Recurrent {
		return m.stateSpace()
	}
	shapes := m.feedForward()
	if m.Architecture == Hybrid && index%2 == 0 {
		maps.Copy(shapes, m.convolution())
	} else {
		maps.Copy(shapes, m.attention())
	}
	return shapes
}

func (m Model) feedForward() shapesByName {
	square := []int{m.Width, m.Width}
	return shapesByName{
		"ffn_norm.weight": {m.Width},
		"ffn_gate.weight": square,
		"ffn_up.weight":   square,
		"ffn_down.weight": square,
	}
}

func (m Model) attention() shapesByName {
	square := []int{m.Width, m.Width}
	shapes := shapesByName{
		"attn_q.weight":      square,
		"attn_k.weight":      square,
		"attn_v.weight":      square,
		"attn_output.weight": square,
	}
	if m.Architecture == Hybrid {
		shapes["attn_q_norm.weight"] = []int{m.Width / m.heads()}
		shapes["attn_k_norm.weight"] = []int{m.Width / m.heads()}
	}
	return shapes
}

func (m Model) convolution() shapesByName {
	return shapesByName{
		"shortconv.conv.weight":     {m.Width, hybridTaps},
		"shortconv.in_proj.weight":  {3 * m.Width, m.Width},
		"shortconv.out_proj.weight": {m.Width, m.Width},
	}
}

func (m Model) stateSpace() shapesByName {
	inner := 2 * m.Width
	return shapesByName{
		"ssm_in.weight":     {2 * inner, m.Width},
		"ssm_conv1d.weight": {inner, recurrentTaps},
		"ssm_conv1d.bias":   {inner},
		"ssm_x.weight":      {timeStepRank + 2*stateSize, inner},
		"ssm_dt.weight":     {inner, timeStepRank},
		"ssm_dt.bias":       {inner},
		"ssm_a":             {inner, stateSize},
		"ssm_d":             {inner},
		"ssm_out.weight":    {m.Width, inner},
	}
}
