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

// The cache stores each manifest and each module under its digest. It also stores links. A link is
// named after a repository and a module's digest, and holds the digest of the manifest with which
// that module was last pulled. The manifest in turn holds the signature.

const maxLinkBytes = 1 << 10

func (c *Client) blobPath(d digest.Digest) string {
	return filepath.Join(c.CacheDir, d.Algorithm().String(), d.Encoded())
}

func (c *Client) linkPath(ref registry.Reference, sha256 string) string {
	name := digest.FromString(ref.Registry + "/" + ref.Repository + " " + sha256)
	return filepath.Join(c.CacheDir, "links", name.Encoded())
}

// load reads a manifest or a module from the cache, and fails if it does not match its digest.
func (c *Client) load(d digest.Digest, limit int64) ([]byte, error) {
	if c.CacheDir == "" || d.Validate() != nil {
		return nil, fs.ErrNotExist
	}
	blob, err := source.ReadFile(c.blobPath(d), limit)
	if err != nil {
		return nil, err
	}
	if d.Algorithm().FromBytes(blob) != d {
		return nil, errors.New("it is damaged")
	}
	return blob, nil
}

// manifestOf follows a link. It returns "" if the module was never pulled from that repository.
func (c *Client) manifestOf(ref registry.Reference, sha256 string) digest.Digest {
	if c.CacheDir == "" {
		return ""
	}
	link, _ := source.ReadFile(c.linkPath(ref, sha256), maxLinkBytes)
	return digest.Digest(link)
}

func (c *Client) store(ref registry.Reference, manifest, code []byte) error {
	if c.CacheDir == "" {
		return nil
	}
	manifestDigest, moduleDigest := digest.FromBytes(manifest), digest.FromBytes(code)
	if err := write(c.blobPath(moduleDigest), code); err != nil {
		return err
	}
	if err := write(c.blobPath(manifestDigest), manifest); err != nil {
		return err
	}
	return write(c.linkPath(ref, moduleDigest.Encoded()), []byte(manifestDigest))
}

func write(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return maybe.WriteFile(path, content, 0o600)
}
