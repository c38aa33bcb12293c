package oci

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/opencontainers/go-digest"
	spec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/registry/remote"
)

// An Artifact is a module as it was published.
type Artifact struct {
	Code      []byte
	Signature []byte // nil if there is none
	// Digest is that of the artifact's manifest, by which a reference can name it for good.
	Digest string
}

// Pull suits manifest.Options.
func (c *Client) Pull(ctx context.Context, reference, sha256 string, limit int64) (code, signature []byte, err error) {
	artifact, err := c.Get(ctx, reference, sha256, limit)
	return artifact.Code, artifact.Signature, err
}

// Get returns a module of at most limit bytes. It asks no registry for one that is in the cache and
// is pinned, by a digest in its reference or by its own sha256. The caller checks that second pin.
func (c *Client) Get(ctx context.Context, reference, sha256 string, limit int64) (Artifact, error) {
	ref, err := parse(reference)
	if err != nil {
		return Artifact{}, err
	}
	var pin digest.Digest
	named, notNamed := ref.Digest()
	if notNamed == nil {
		pin = named
	} else if sha256 != "" {
		pin = c.manifestOf(ref, sha256)
	} else if earlier, ok := c.pulled.Load(ref); ok {
		pin = earlier.(digest.Digest)
	}
	// The same module may since have been pushed again, with the signature that is wanted.
	if artifact, err := c.fromCache(pin, limit); err == nil && (notNamed == nil || c.Verify == nil || c.Verify(artifact.Code, artifact.Signature) == nil) {
		return artifact, nil
	}
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	var artifact Artifact
	err = withRepository(ref, func(repository *remote.Repository) (err error) {
		artifact, err = c.download(ctx, repository, limit)
		return err
	})
	if errors.Is(err, errUnreachable) && pin == "" && sha256 == "" {
		err = fmt.Errorf("%w; only a plugin that is pinned, as by `manifest lock`, can load from the cache", err)
	}
	return artifact, err
}

func (c *Client) fromCache(manifest digest.Digest, limit int64) (Artifact, error) {
	text, err := c.load(manifest, maxManifestBytes)
	if err != nil {
		return Artifact{}, err
	}
	layer, err := moduleIn(text, limit)
	if err != nil {
		return Artifact{}, err
	}
	code, err := c.load(layer.Digest, limit)
	return newArtifact(manifest, layer, code), err
}

func (c *Client) download(ctx context.Context, repository *remote.Repository, limit int64) (Artifact, error) {
	whole, body, err := repository.FetchReference(ctx, repository.Reference.Reference)
	if err != nil {
		return Artifact{}, err
	}
	defer body.Close()
	if whole.Size > maxManifestBytes {
		return Artifact{}, fmt.Errorf("its manifest of %d bytes is over the limit of %d", whole.Size, maxManifestBytes)
	}
	text, err := content.ReadAll(body, whole)
	if err != nil {
		return Artifact{}, err
	}
	layer, err := moduleIn(text, limit)
	if err != nil {
		return Artifact{}, err
	}
	code, err := c.load(layer.Digest, limit)
	if err != nil {
		code, err = content.FetchAll(ctx, repository, layer)
		if err != nil {
			return Artifact{}, err
		}
	}
	// A cache that cannot be written would fail its user only later, when offline.
	if err := c.store(repository.Reference, text, code); err != nil {
		return Artifact{}, fmt.Errorf("cannot write to the cache: %w", err)
	}
	manifest := digest.FromBytes(text)
	c.pulled.Store(repository.Reference, manifest)
	return newArtifact(manifest, layer, code), nil
}

func newArtifact(manifest digest.Digest, layer spec.Descriptor, code []byte) Artifact {
	artifact := Artifact{Code: code, Digest: manifest.String()}
	if signature, ok := layer.Annotations[signatureKey]; ok {
		artifact.Signature = []byte(signature)
	}
	return artifact
}

// moduleIn returns the one layer of an artifact's manifest.
func moduleIn(text []byte, limit int64) (layer spec.Descriptor, err error) {
	var manifest spec.Manifest
	switch err := json.Unmarshal(text, &manifest); {
	case err != nil:
		return layer, fmt.Errorf("its manifest is not valid: %w", err)
	case manifest.Config.MediaType != configType:
		return layer, fmt.Errorf("it is not a Wasm artifact: its config is of type %.100q, not %s", manifest.Config.MediaType, configType)
	case len(manifest.Layers) != 1 || manifest.Layers[0].MediaType != layerType:
		return layer, errors.New("it must have exactly one layer, of type " + layerType)
	case manifest.Layers[0].Size > limit:
		return layer, fmt.Errorf("the module of %d bytes is over the module_size limit of %d", manifest.Layers[0].Size, limit)
	}
	return manifest.Layers[0], manifest.Layers[0].Digest.Validate()
}
