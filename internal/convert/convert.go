// Package convert turns a small Hugging Face checkpoint into a GGUF file, for models that are
// published only as safetensors. It knows the Llama and GPT-2 architectures with byte-level BPE,
// and refuses whatever it would get wrong.
package convert

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/wasmsample/wasmsample/internal/gguf"
)

// ErrUnsupported is wrapped by errors about a sound checkpoint that this package cannot convert.
var ErrUnsupported = errors.New("use a GGUF version of this model, or make one with llama.cpp's convert_hf_to_gguf.py")

func unsupported(format string, args ...any) error {
	return fmt.Errorf("%s; %w", fmt.Sprintf(format, args...), ErrUnsupported)
}

// Sources picks, from a repository's files, those that a conversion reads. The weights are empty
// if it is no checkpoint.
func Sources(files []string) (settings, weights []string) {
	for _, name := range files {
		if isWeights, _ := path.Match("model*.safetensors", name); isWeights {
			weights = append(weights, name)
		} else if slices.Contains([]string{"config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja"}, name) {
			settings = append(settings, name)
		}
	}
	return settings, weights
}

// A Plan is a checkpoint's settings, understood. Making one needs none of the weights, so an
// unsupported model is refused before they are downloaded.
type Plan struct {
	checkpoint fs.FS
	metadata   gguf.Metadata
	architecture
}

// NewPlan reads a checkpoint's settings.
func NewPlan(checkpoint fs.FS) (*Plan, error) {
	var c config
	if err := readJSON(checkpoint, "config.json", &c); err != nil {
		return nil, err
	}
	architecture, err := c.architecture()
	if err != nil {
		return nil, fmt.Errorf("config.json: %w", err)
	}
	metadata, err := tokenizerMetadata(checkpoint, c)
	if err != nil {
		return nil, err
	}
	const allFloat32 = 0
	metadata["general.architecture"], metadata["general.file_type"] = c.ModelType, uint32(allFloat32)
	for key, value := range architecture.settings {
		metadata[c.ModelType+"."+key] = value
	}
	return &Plan{checkpoint, metadata, architecture}, nil
}

// Write converts the given files of weights.
func (p *Plan) Write(ctx context.Context, w io.Writer, weights []string) error {
	var converted []gguf.Tensor
	for _, name := range weights {
		file, err := p.checkpoint.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		info, err := file.Stat()
		if err != nil {
			return err
		}
		tensors, err := readSafetensors(file.(io.ReaderAt), info.Size())
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		for _, tensor := range tensors {
			if strings.HasSuffix(tensor.Name, ".attn.bias") || strings.HasSuffix(tensor.Name, ".masked_bias") || strings.HasSuffix(tensor.Name, ".inv_freq") {
				continue // masks and tables, which llama.cpp computes
			}
			if tensor, err = p.translate(tensor); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			converted = append(converted, tensor)
		}
	}
	return gguf.Write(cancellableWriter{ctx, w}, p.metadata, converted)
}

type cancellableWriter struct {
	ctx context.Context
	io.Writer
}

func (w cancellableWriter) Write(p []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	return w.Writer.Write(p)
}

func readJSON(checkpoint fs.FS, name string, into any) error {
	text, err := fs.ReadFile(checkpoint, name)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, into); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}
