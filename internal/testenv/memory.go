package testenv

import (
	"github.com/wasmsample/wasmsample/internal/gguf"
	"github.com/wasmsample/wasmsample/internal/model/tinymodel"
)

// A MemoryKind is a small model that stands for one way in which llama.cpp remembers a sequence.
type MemoryKind struct {
	Name  string
	Model tinymodel.Model // for [RandomModel]
	// IsRecurrent is set if some layers have recurrent state, and HasWindow if some attend to a sliding window.
	IsRecurrent, HasWindow bool
}

const memoryLayers, memoryWidth, slidingWindow = 2, 64, 16

// MemoryKinds has one model of each kind.
var MemoryKinds = []MemoryKind{
	{Name: "attention", Model: memoryModel(tinymodel.Attention, nil)},
	{Name: "recurrent", Model: memoryModel(tinymodel.Recurrent, nil), IsRecurrent: true},
	{Name: "hybrid", Model: memoryModel(tinymodel.Hybrid, nil), IsRecurrent: true},
	{
		Name: "attention with a sliding window",
		// Moshi has the tensors of Llama, and a window in every layer.
		Model: memoryModel(tinymodel.Attention, gguf.Metadata{
			"general.architecture":                   "moshi",
			"moshi.block_count":                      uint32(memoryLayers),
			"moshi.context_length":                   uint32(tinymodel.ContextSize),
			"moshi.embedding_length":                 uint32(memoryWidth),
			"moshi.feed_forward_length":              uint32(memoryWidth),
			"moshi.attention.head_count":             uint32(1),
			"moshi.attention.layer_norm_rms_epsilon": float32(1e-5),
			"moshi.attention.sliding_window":         uint32(slidingWindow),
		}),
		HasWindow: true,
	},
	{
		Name: "hybrid with a sliding window",
		Model: memoryModel(tinymodel.Hybrid, gguf.Metadata{
			"lfm2.attention.sliding_window": uint32(slidingWindow),
		}),
		IsRecurrent: true,
		HasWindow:   true,
	},
}

func memoryModel(architecture tinymodel.Architecture, metadata gguf.Metadata) tinymodel.Model {
	return tinymodel.Model{Architecture: architecture, Layers: memoryLayers, Width: memoryWidth, Metadata: metadata}
}
