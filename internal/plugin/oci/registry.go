// Package oci moves plugins to and from registries, in the CNCF's layout for Wasm artifacts, and
// keeps what it pulls in a cache that is addressed by content.
package oci

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"
	"oras.land/oras-go/v2/registry/remote/errcode"
	"oras.land/oras-go/v2/registry/remote/retry"

	"github.com/wasmsample/wasmsample/internal/sandbox/contract"
	"github.com/wasmsample/wasmsample/internal/source"
)

const (
	configType = "application/vnd.wasm.config.v0+json"
	layerType  = "application/wasm"
	// signatureKey is an annotation of the layer, so that a copy of the artifact carries it.
	signatureKey = "org.wasmsample.signature.minisign"

	maxManifestBytes = 1 << 20
	// A registry has answerTimeout to start each answer, and transferTimeout for a whole push or pull.
	answerTimeout   = 30 * time.Second
	transferTimeout = 10 * time.Minute
)

// A Client uses Docker's credentials. It is safe for concurrent use.
type Client struct {
	// CacheDir may be empty, to do without.
	CacheDir string
	// Verify, if set, is the caller's own check. A cached module that fails it is looked up again.
	Verify func(code, signature []byte) error

	pulled sync.Map // by reference, so that a tag means one thing for as long as the client lasts
}

// parse takes a reference with or without its scheme.
func parse(text string) (registry.Reference, error) {
	if source.IsOCI(text) {
		text = text[len(source.OCIScheme):]
	}
	ref, err := registry.ParseReference(text)
	if err != nil {
		return ref, fmt.Errorf("%s; it must be like oci://ghcr.io/owner/name:tag", contract.Summary(err))
	}
	ref.Reference = ref.ReferenceOrDefault()
	return ref, nil
}

// withRepository runs do over HTTPS. As Docker does, it lets only this machine answer in plain HTTP.
func withRepository(ref registry.Reference, do func(*remote.Repository) error) error {
	store, err := credentials.NewStoreFromDocker(credentials.StoreOptions{})
	if err != nil {
		return fmt.Errorf("cannot read Docker's credentials: %w", err)
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.ResponseHeaderTimeout = answerTimeout
	defer transport.CloseIdleConnections()
	client := &auth.Client{Client: &http.Client{Transport: retry.NewTransport(transport)}, Cache: auth.NewCache(), Credential: credentials.Credential(store)}
	client.SetUserAgent("wasmsample")
	repository := &remote.Repository{Reference: ref, Client: client, MaxMetadataBytes: maxManifestBytes}
	err = do(repository)
	if errors.Is(err, http.ErrSchemeMismatch) && isLoopback(ref.Registry) {
		repository.PlainHTTP = true
		err = do(repository)
	}
	return explain(ref, err)
}

func isLoopback(hostAndPort string) bool {
	name := (&url.URL{Host: hostAndPort}).Hostname()
	return name == "localhost" || net.ParseIP(name).IsLoopback()
}

var errUnreachable = errors.New("cannot reach")

func explain(ref registry.Reference, err error) error {
	response, answered := errors.AsType[*errcode.ErrorResponse](err)
	switch unreachable, failed := errors.AsType[*url.Error](err); {
	case err == nil:
		return nil
	case errors.Is(err, errdef.ErrNotFound):
		return fmt.Errorf("%s does not have it", ref.Registry)
	case errors.Is(err, auth.ErrBasicCredentialNotFound), answered && (response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden):
		return fmt.Errorf("%s refuses access to %s; check the name, and `docker login %[1]s`", ref.Registry, ref.Repository)
	case failed:
		return fmt.Errorf("%w %s: %s", errUnreachable, ref.Registry, contract.Summary(unreachable.Err))
	}
	return errors.New(contract.Summary(err)) // it can quote the registry
}
