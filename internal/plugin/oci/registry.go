// Package oci moves plugins to and from registries, in the CNCF's layout for Wasm artifacts, and
// keeps what it pulls in a cache that is addressed by content.
package oci

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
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

func isTag(ref registry.Reference) bool { return ref.ValidateReferenceAsTag() == nil }

// withRepository runs do over HTTPS. Like Docker, it falls back to plain HTTP only on loopback.
func withRepository(ref registry.Reference, do func(*remote.Repository) error) error {
	store, err := credentials.NewStoreFromDocker(credentials.StoreOptions{})
	if err != nil {
		return fmt.Errorf("cannot read Docker's credentials: %w", err)
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.ResponseHeaderTimeout = answerTimeout
	defer transport.CloseIdleConnections()
	client := &auth.Client{
		Client:     &http.Client{Transport: retry.NewTransport(transport)},
		Cache:      auth.NewCache(),
		Credential: credentials.Credential(store),
	}
	client.SetUserAgent("wasmsample")
	repository := &remote.Repository{Reference: ref, Client: client, MaxMetadataBytes: maxManifestBytes}
	err = do(repository)
	if errors.Is(err, http.ErrSchemeMismatch) && isLoopback(ref.Registry) {
		repository.PlainHTTP = true
		err = do(repository)
	}
	if err != nil {
		return explain(ref, err)
	}
	return nil
}

func isLoopback(hostAndPort string) bool {
	name := (&url.URL{Host: hostAndPort}).Hostname()
	return name == "localhost" || net.ParseIP(name).IsLoopback()
}

var errUnreachable = errors.New("cannot reach")

// explain rewords the registry library's error for a user.
func explain(ref registry.Reference, err error) error {
	if errors.Is(err, errdef.ErrNotFound) {
		return fmt.Errorf("%s does not have it", ref.Registry)
	}
	if isDenied(err) {
		const denied = "%s refuses access to %s; check the name, and `docker login %[1]s`"
		return fmt.Errorf(denied, ref.Registry, ref.Repository)
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("%w %s: %s", errUnreachable, ref.Registry, contract.Summary(failure.Err))
	}
	return errors.New(contract.Summary(err)) // the message may quote the registry, so it is made printable
}

func isDenied(err error) bool {
	if response, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		return response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden
	}
	return errors.Is(err, auth.ErrBasicCredentialNotFound)
}
