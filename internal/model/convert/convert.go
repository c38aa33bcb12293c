// Package convert turns a small Hugging Face checkpoint into a GGUF file, for models that are
// published only as safetensors. It knows the Llama and GPT-2 architectures with byte-level BPE,
// and refuses whatever it would get wrong.
package convert

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/wasmsample/wasmsample/internal/gguf"
)

// ErrUnsupported is wrapped by errors about a valid checkpoint that this package cannot convert.
var ErrUnsupported = errors.New("use a GGUF version of this model, or make one with llama.cpp's convert_hf_to_gguf.py")

func unsupported(format string, args ...any) error {
	return fmt.Errorf("%s; %w", fmt.Sprintf(format, args...), ErrUnsupported)
}

// A Plan holds a checkpoint's settings, converted to GGUF metadata. Making one needs none of the weights, so an
// unsupported model is refused before they are downloaded.
type Plan struct {
	// Weights names the files that Write reads.
	Weights []string

	checkpoint fs.FS
	metadata   gguf.Metadata
	architecture
}

// NewPlan reads the files that [Settings] returned.
func NewPlan(checkpoint fs.FS, settings []string) (*Plan, error) {
	var c config
	if err := readJSON(checkpoint, configFile, &c); err != nil {
		return nil, err
	}
	architecture, err := c.architecture()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", configFile, err)
	}
	generation, err := readGeneration(checkpoint, c)
	if err != nil {
		return nil, err
	}
	metadata, err := tokenizerMetadata(checkpoint, c, generation)
	if err != nil {
		return nil, err
	}
	maps.Copy(metadata, generation.metadata())
	metadata["general.architecture"] = c.ModelType
	for key, value := range architecture.settings {
		metadata[c.ModelType+"."+key] = value
	}
	weights := []string{weightsFile}
	if slices.Contains(settings, indexFile) {
		weights, err = readShardNames(checkpoint)
		if err != nil {
			return nil, err
		}
	}
	return &Plan{Weights: weights, checkpoint: checkpoint, metadata: metadata, architecture: architecture}, nil
}

// Write converts the weights, with the matrices as the given type.
func (p *Plan) Write(ctx context.Context, w io.Writer, matrices gguf.Type) error {
	var converted []gguf.Tensor
	for _, name := range p.Weights {
		file, err := p.checkpoint.Open(name)
		if err != nil {
			return err
		}
		defer file.Close() // only at the end, since the values are read as they are written
		tensors, err := p.convertTensors(file, matrices)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		converted = append(converted, tensors...)
	}
	metadata := maps.Clone(p.metadata)
	metadata["general.file_type"] = matrices.FileType()
	if matrices == gguf.Q8 {
		metadata["general.quantization_version"] = uint32(2)
	}
	return gguf.Write(cancellableWriter{ctx, w}, metadata, converted)
}

func (p *Plan) convertTensors(file fs.File, matrices gguf.Type) ([]gguf.Tensor, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	tensors, err := readSafetensors(file.(io.ReaderAt), info.Size())
	if err != nil {
		return nil, err
	}
	var converted []gguf.Tensor
	for _, original := range slices.DeleteFunc(tensors, isComputed) {
		tensor, err := p.translate(original)
		if err != nil {
			return nil, err
		}
		tensor.Type = p.storedType(tensor, matrices)
		converted = append(converted, tensor)
	}
	return converted, nil
}

// isComputed reports whether a tensor is a mask or a table that llama.cpp computes for itself.
func isComputed(t gguf.Tensor) bool {
	return strings.HasSuffix(t.Name, ".attn.bias") ||
		strings.HasSuffix(t.Name, ".masked_bias") ||
		strings.HasSuffix(t.Name, ".inv_freq")
}

// storedType leaves vectors and the table of positions exact. They are small, and are added or
// multiplied one value at a time, so their errors would not average out.
func (p *Plan) storedType(t gguf.Tensor, matrices gguf.Type) gguf.Type {
	switch {
	case len(t.Shape) != 2 || t.Name == "position_embd.weight" || !matrices.Fits(t.Shape[1]):
		return gguf.F32
	case matrices == gguf.Q8 && slices.Contains(p.needSixteenBits, t.Name):
		return gguf.F16
	}
	return matrices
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
