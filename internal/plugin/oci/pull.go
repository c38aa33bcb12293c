package oci

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/opencontainers/go-digest"
	spec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote"
)

// An Artifact is a module as it was published.
type Artifact struct {
	Code      []byte
	Signature []byte // nil if there is none
	// Digest is that of the artifact's manifest, with which a reference pins the artifact.
	Digest string
}

// A Client pulls modules, with Docker's credentials. It is safe for concurrent use.
type Client struct {
	// CacheDir is the folder of the cache. If it is empty, nothing is cached.
	CacheDir string
	// Verify, if set, is the caller's check of a signature. A cached module that fails it is looked up again.
	Verify func(code, signature []byte) error

	// pulled maps each reference to its manifest's digest, so that a tag keeps one meaning for as long
	// as the client lasts.
	pulled sync.Map
}

// Pull is [Client.Get] in the form that manifest.Options.Pull takes.
func (c *Client) Pull(ctx context.Context, reference, sha256 string, limit int64) (code, signature []byte, err error) {
	artifact, err := c.Get(ctx, reference, sha256, limit)
	return artifact.Code, artifact.Signature, err
}

// Get returns a module of at most limit bytes. A pinned module comes from the cache if it is there,
// with no request to the registry. The pin is a digest in the reference, or else the module's own
// sha256. Get uses sha256 only to search the cache, so the caller must check it.
func (c *Client) Get(ctx context.Context, reference, sha256 string, limit int64) (Artifact, error) {
	ref, err := parse(reference)
	if err != nil {
		return Artifact{}, err
	}
	manifest := c.knownManifest(ref, sha256)
	if cached, err := c.fromCache(manifest, limit); err == nil && !c.mayBeOutdated(ref, cached) {
		return cached, nil
	}
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	var artifact Artifact
	err = withRepository(ref, func(repository *remote.Repository) (err error) {
		artifact, err = c.download(ctx, repository, limit)
		return err
	})
	if errors.Is(err, errUnreachable) && manifest == "" && sha256 == "" {
		err = fmt.Errorf("%w; only a plugin that is pinned, as by `manifest lock`, can load from the cache", err)
	}
	return artifact, err
}

// knownManifest returns the digest of the manifest that a reference leads to, or "" if only the
// registry can tell.
func (c *Client) knownManifest(ref registry.Reference, sha256 string) digest.Digest {
	if manifest, err := ref.Digest(); err == nil {
		return manifest
	}
	if sha256 != "" {
		return c.manifestOf(ref, sha256)
	}
	if manifest, ok := c.pulled.Load(ref); ok {
		return manifest.(digest.Digest)
	}
	return ""
}

// mayBeOutdated reports whether a cached artifact fails the caller's check, and was named by a tag.
// The same module may since have been pushed to that tag with the signature that the caller wants.
func (c *Client) mayBeOutdated(ref registry.Reference, cached Artifact) bool {
	return isTag(ref) && c.Verify != nil && c.Verify(cached.Code, cached.Signature) != nil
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
	if err != nil {
		return Artifact{}, err
	}
	return newArtifact(manifest, layer, code), nil
}

func (c *Client) download(ctx context.Context, repository *remote.Repository, limit int64) (Artifact, error) {
	text, err := downloadManifest(ctx, repository)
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
	// A failure to cache is reported at once. Otherwise the user would find out only when offline.
	if err := c.store(repository.Reference, text, code); err != nil {
		return Artifact{}, fmt.Errorf("cannot write to the cache: %w", err)
	}
	manifest := digest.FromBytes(text)
	c.pulled.Store(repository.Reference, manifest)
	return newArtifact(manifest, layer, code), nil
}

func downloadManifest(ctx context.Context, repository *remote.Repository) ([]byte, error) {
	descriptor, body, err := repository.FetchReference(ctx, repository.Reference.Reference)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	if descriptor.Size > maxManifestBytes {
		return nil, fmt.Errorf("its manifest of %d bytes is over the limit of %d", descriptor.Size, maxManifestBytes)
	}
	return content.ReadAll(body, descriptor)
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
	if err := json.Unmarshal(text, &manifest); err != nil {
		return layer, fmt.Errorf("its manifest is not valid: %w", err)
	}
	if found := manifest.Config.MediaType; found != configType {
		return layer, fmt.Errorf("it is not a Wasm artifact: its config is of type %.100q, not %s", found, configType)
	}
	if len(manifest.Layers) != 1 || manifest.Layers[0].MediaType != layerType {
		return layer, errors.New("it must have exactly one layer, of type " + layerType)
	}
	layer = manifest.Layers[0]
	if layer.Size > limit {
		return layer, fmt.Errorf("the module of %d bytes is over the module_size limit of %d", layer.Size, limit)
	}
	return layer, layer.Digest.Validate()
}
