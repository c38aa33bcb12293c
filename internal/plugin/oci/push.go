package oci

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"path"
	"strings"

	"github.com/opencontainers/image-spec/specs-go"
	spec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/registry/remote"

	"github.com/wasmsample/wasmsample/host/wasm"
	"github.com/wasmsample/wasmsample/internal/source"
)

// Push publishes a module under a tag, with its signature if it has one. It returns the reference
// with the artifact's digest, which is the same each time, since nothing in it is dated.
func Push(ctx context.Context, reference string, code, signature []byte, description wasm.Description) (string, error) {
	ref, err := parse(reference)
	if err != nil {
		return "", err
	}
	if !isTag(ref) {
		return "", errors.New("a push needs a tag, not a digest")
	}
	layer := content.NewDescriptorFromBytes(layerType, code)
	layer.Annotations = map[string]string{spec.AnnotationTitle: FileName(reference)}
	if signature != nil {
		layer.Annotations[signatureKey] = string(signature)
	}
	config, err := json.Marshal(map[string]any{
		"architecture": "wasm",
		"os":           "wasip1",
		"layerDigests": []any{layer.Digest},
	})
	if err != nil {
		return "", err
	}
	manifest := spec.Manifest{
		Versioned:   specs.Versioned{SchemaVersion: 2},
		MediaType:   spec.MediaTypeImageManifest,
		Config:      content.NewDescriptorFromBytes(configType, config),
		Layers:      []spec.Descriptor{layer},
		Annotations: annotations(description),
	}
	text, err := json.Marshal(manifest)
	if err != nil {
		return "", err
	}
	descriptor := content.NewDescriptorFromBytes(manifest.MediaType, text)

	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	err = withRepository(ref, func(repository *remote.Repository) error {
		if err := repository.Push(ctx, manifest.Config, bytes.NewReader(config)); err != nil {
			return err
		}
		if err := repository.Push(ctx, layer, bytes.NewReader(code)); err != nil {
			return err
		}
		return repository.PushReference(ctx, descriptor, bytes.NewReader(text), ref.Reference)
	})
	if err != nil {
		return "", err
	}
	return source.OCIScheme + ref.String() + "@" + descriptor.Digest.String(), nil
}

func annotations(description wasm.Description) map[string]string {
	all := map[string]string{
		spec.AnnotationTitle:       description.Name,
		spec.AnnotationVersion:     description.Version,
		spec.AnnotationDescription: description.Summary,
	}
	maps.DeleteFunc(all, func(_, value string) bool { return value == "" })
	return all
}

// FileName suggests a name for the module at a valid reference.
func FileName(reference string) string {
	ref, _ := parse(reference)
	return strings.TrimSuffix(path.Base(ref.Repository), ".wasm") + ".wasm"
}
