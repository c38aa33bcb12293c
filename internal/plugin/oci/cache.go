package oci

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2/maybe"
	"github.com/opencontainers/go-digest"
	"oras.land/oras-go/v2/registry"

	"github.com/wasmsample/wasmsample/internal/source"
)

// The cache has each manifest and module under its digest. A link leads from a repository and a
// module's digest to the manifest with which it was last pulled, and so to its signature.

func (c *Client) blobPath(d digest.Digest) string {
	return filepath.Join(c.CacheDir, d.Algorithm().String(), d.Encoded())
}

func (c *Client) linkPath(ref registry.Reference, sha256 string) string {
	return filepath.Join(c.CacheDir, "links", digest.FromString(ref.Registry+"/"+ref.Repository+" "+sha256).Encoded())
}

// load checks what it reads, so a damaged file is as good as a missing one.
func (c *Client) load(d digest.Digest, limit int64) ([]byte, error) {
	if c.CacheDir == "" || d.Validate() != nil {
		return nil, fs.ErrNotExist
	}
	blob, err := source.ReadFile(c.blobPath(d), limit)
	if err == nil && d.Algorithm().FromBytes(blob) != d {
		return nil, errors.New("it is damaged")
	}
	return blob, err
}

// manifestOf returns "" if the module was never pulled from that repository.
func (c *Client) manifestOf(ref registry.Reference, sha256 string) digest.Digest {
	if c.CacheDir == "" {
		return ""
	}
	link, _ := source.ReadFile(c.linkPath(ref, sha256), 1<<10)
	return digest.Digest(link)
}

func (c *Client) store(ref registry.Reference, manifest, code []byte) error {
	if c.CacheDir == "" {
		return nil
	}
	whole, module := digest.FromBytes(manifest), digest.FromBytes(code)
	return errors.Join(write(c.blobPath(module), code), write(c.blobPath(whole), manifest), write(c.linkPath(ref, module.Encoded()), []byte(whole)))
}

func write(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return maybe.WriteFile(path, content, 0o600)
}
