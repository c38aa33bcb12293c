package tenancy

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/wasmsample/wasmsample/host/wasm"
	"github.com/wasmsample/wasmsample/internal/bundled"
	"github.com/wasmsample/wasmsample/internal/devkit/describe"
	"github.com/wasmsample/wasmsample/internal/sandbox/contract"
	"github.com/wasmsample/wasmsample/internal/server/problem"
	"github.com/wasmsample/wasmsample/internal/server/store"
	"github.com/wasmsample/wasmsample/internal/source"
)

// MaxUploadBytes bounds a module.
const MaxUploadBytes = 16 << 20

// Upload compiles a module, and stores it if it is a plugin within the tenant's limits.
func (s *Service) Upload(ctx context.Context, c *Caller, name string, code []byte) (store.Plugin, error) {
	var plugin *describe.Plugin
	compile := func() error {
		plugin = describe.NewPlugin(code, nil)
		description, err := s.describeUpload(ctx, c, code)
		if err != nil {
			return err
		}
		plugin.Learn(description)
		return nil
	}
	// The tenant's own queue and share come first, so that it holds one place in the server's, and only to compile.
	a := c.account
	err := a.uploadQueue.Run(ctx, func() error {
		if err := waitOrRefuse(ctx, "uploading", a.uploading.wait); err != nil {
			return err
		}
		return s.uploadQueue.Run(ctx, func() error { return a.uploading.timed(compile) })
	})
	if err != nil {
		return store.Plugin{}, err
	}
	description, err := json.Marshal(plugin)
	if err != nil {
		return store.Plugin{}, err
	}
	stored := store.Plugin{Name: name, SHA256: plugin.SHA256, About: description}
	if err := s.PutPlugin(ctx, c.Change, stored, code); err != nil {
		return store.Plugin{}, err
	}
	versions, err := s.Plugins(ctx, c.Tenant.ID, name)
	if len(versions) == 0 { // it has just been deleted
		return stored, err
	}
	return versions[0], err
}

func (s *Service) describeUpload(ctx context.Context, c *Caller, code []byte) (wasm.Description, error) {
	server := s.options.Manifests
	module, err := wasm.Compile(ctx, code, wasm.Options{
		CacheDir:   server.CacheDir,
		CacheBytes: server.CacheBytes,
		Precompile: server.Precompile,
		Limits:     s.ceilings(c),
	})
	switch {
	case err == nil:
		description := module.Describe()
		return description, module.Close()
	case ctx.Err() != nil:
		return wasm.Description{}, ctx.Err()
	case contract.IsExtism(code):
		err = errors.New(contract.WhyTrust + "; a server runs none")
	}
	return wasm.Description{}, problem.New(http.StatusBadRequest, "invalid_plugin", "%v", err)
}

const (
	uploadScheme  = "upload:"
	bundledScheme = "bundled:"
)

// A pluginReference is the `wasm` of a stage in a tenant's manifest: a scheme, a name, and perhaps @ and a digest.
type pluginReference struct {
	scheme, name, digest string
	isPinned             bool
}

// parseReference splits a reference. The bare name of a bundled plugin gets the scheme "bundled:", and any
// other reference without a known scheme gets none.
func parseReference(text string) (r pluginReference) {
	r.name, r.digest, r.isPinned = strings.Cut(text, "@")
	for _, scheme := range []string{uploadScheme, bundledScheme} {
		if name, ok := strings.CutPrefix(r.name, scheme); ok {
			r.scheme, r.name = scheme, name
			return r
		}
	}
	if text != "" && source.IsBundled(r.name) {
		r.scheme = bundledScheme
	}
	return r
}

func (r pluginReference) isUpload() bool { return r.scheme == uploadScheme }

// label is the reference without its digest.
func (r pluginReference) label() string { return r.scheme + r.name }

func (r pluginReference) hasValidDigest() bool {
	return len(r.digest) == 2*sha256.Size && strings.Trim(r.digest, "0123456789abcdef") == ""
}

// currentDigest returns the digest of the module that a reference stands for now, or "".
func (r pluginReference) currentDigest(c *Caller) string {
	switch {
	case r.isPinned:
		return r.digest
	case r.isUpload():
		return c.uploads[r.name]
	}
	code, err := bundled.Module(r.name)
	if err != nil {
		return ""
	}
	return digestOf(code)
}

var errUnreachable = errors.New("a manifest here can name only a bundled plugin, or an upload as upload:NAME, " +
	"and no file or URL")

// A storeFailure is an error of the database, and so not a mistake in the manifest.
type storeFailure struct{ error }

// resolve returns an upload or a bundled plugin, which are all that a tenant's manifest can reach. It records
// in the entry what it has read.
func (s *Service) resolve(ctx context.Context, c *Caller, entry *cacheEntry, text string) (code []byte, err error) {
	r := parseReference(text)
	switch {
	case r.isUpload() && store.CheckName(r.name) == nil && !r.isPinned:
		digest := r.currentDigest(c)
		entry.unpinned[r.name] = digest
		if digest == "" {
			return nil, problem.NotFound("plugin", r.name)
		}
		code, err = s.Code(ctx, c.Tenant.ID, r.name, digest)
	case r.isUpload() && store.CheckName(r.name) == nil && r.hasValidDigest():
		code, err = s.Code(ctx, c.Tenant.ID, r.name, r.digest)
	case r.scheme == bundledScheme && r.hasValidDigest():
		code, _ = bundled.Module(r.name)
		if digestOf(code) != r.digest { // a revision may pin the plugin of an earlier release
			code, err = s.BundledCode(ctx, r.digest)
		}
	default:
		return nil, errUnreachable
	}
	if _, isNotFound := errors.AsType[*problem.Problem](err); err != nil && !isNotFound {
		return nil, storeFailure{err}
	}
	entry.bytes += expansion * int64(len(code))
	return code, err
}

func digestOf(code []byte) string { return fmt.Sprintf("%x", sha256.Sum256(code)) }
