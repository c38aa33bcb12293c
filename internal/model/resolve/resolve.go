// Package resolve turns the name of a model into a GGUF file on disk.
package resolve

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/wasmsample/wasmsample/internal/model/hub"
)

// DefaultModel is small enough to fetch on first use, and follows instructions.
const DefaultModel = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"

// Model takes a GGUF file, a checkpoint's folder, or hf:owner/name[/file]. All but a GGUF file may
// end in a quantisation, such as :Q8_0. It downloads and converts only what is not cached, and for a
// split model returns the first part.
func Model(ctx context.Context, name string, progress io.Writer) (path string, err error) {
	reference, onHub := strings.CutPrefix(name, "hf:")
	location, quantisation := cutQuantisation(reference)
	switch {
	case onHub:
		path, err = resolveOnHub(ctx, location, quantisation, progress)
	case isFolder(name):
		path, err = resolveFolder(ctx, name, "", progress)
	case isFolder(location) && !exists(name):
		path, err = resolveFolder(ctx, location, quantisation, progress)
	case hub.ValidRepo(location) && !strings.HasSuffix(name, ".gguf") && !exists(filepath.Dir(name)):
		err = fmt.Errorf("no such file; for a model on Hugging Face, write hf:%s", name)
	default:
		path = firstPart(name)
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", name, err)
	}
	return path, nil
}

func cutQuantisation(name string) (location, quantisation string) {
	colon := strings.LastIndexByte(name, ':')
	if colon < 0 || strings.ContainsAny(name[colon:], `/\.`) {
		return name, ""
	}
	return name[:colon], name[colon+1:]
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
