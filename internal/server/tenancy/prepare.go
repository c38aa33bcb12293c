package tenancy

import (
	"context"
	"log/slog"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/manifest"
)

// baseOptions give a chain the server's model, and no way to reach a plugin that is not bundled.
func (s *Service) baseOptions(c *Caller) manifest.Options {
	server := s.options.Manifests
	return manifest.Options{
		Vocab:       server.Vocab,
		ContextSize: server.ContextSize,
		CanRewind:   server.CanRewind,
		CacheDir:    server.CacheDir,
		CacheBytes:  server.CacheBytes,
		Precompile:  server.Precompile,
		Ceilings:    s.ceilings(c),
		Logger:      slog.New(slog.DiscardHandler), // a plugin could write a prompt there
		Resolve:     func(context.Context, string) ([]byte, error) { return nil, errUnreachable },
	}
}

// requestOptions are for the stages that a request's fields add or change. Only a grammar is charged as compiling.
// Any other stage is charged as sampling, so a new value waits for no compile and is never refused for one.
func (s *Service) requestOptions(c *Caller) manifest.Options {
	options := s.baseOptions(c)
	options.Prepare = func(
		ctx context.Context, stage manifest.Resolved, prepare manifest.Preparer,
	) (host.Factory, error) {
		a := c.account
		if stage.Wasm == "" && !stage.NeedsText { // it takes microseconds
			return prepare()
		}
		run := func(work func() error) error {
			if stage.CacheBytes > 0 {
				return a.grammarQueue.run(ctx, func() error { return a.loading.runCompile(work) })
			}
			return a.prepareQueue.run(ctx, func() error { return a.sampling.run(ctx, freeNativeTime, work) })
		}
		return s.prepareStage(c, stage, run, prepare)
	}
	return options
}

// prepareStage caches a native stage that has read the vocabulary. It has run call any work that is needed.
func (s *Service) prepareStage(
	c *Caller, stage manifest.Resolved, run func(work func() error) error, prepare manifest.Preparer,
) (factory host.Factory, err error) {
	if stage.Wasm != "" || !stage.NeedsText {
		err = run(func() (err error) {
			factory, err = prepare()
			return err
		})
		return factory, err
	}
	key := cacheKey{tenant: c.Tenant.ID, kind: scannedStage, digest: stage.ID}
	if stage.CacheBytes > 0 {
		key.kind = compiledStage
	}
	entry, err := s.cache.getOrBuild(key, nil, run, func() (*cacheEntry, error) {
		factory, err := prepare()
		return &cacheEntry{factory: factory, bytes: entryBytes + stageBytes(stage)}, err
	})
	if err != nil {
		return nil, err
	}
	defer s.cache.release(entry)
	return entry.factory, nil
}
