package tenancy

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/wasmsample/wasmsample/host/wasm"
	"github.com/wasmsample/wasmsample/internal/bundled"
	"github.com/wasmsample/wasmsample/internal/grammar"
	"github.com/wasmsample/wasmsample/internal/params"
	"github.com/wasmsample/wasmsample/internal/server/problem"
	"github.com/wasmsample/wasmsample/manifest"
)

// maxStages limits a tenant's manifest. The limit is not applied to a stored revision, since the tenant may
// have adopted that from the local user.
const maxStages = 32

// A recipe's memory is estimated as recipeBytes, plus expansion times the size of its modules and parameters.
const (
	recipeBytes = 64 << 10
	expansion   = 8
)

// manifestName stands for the path in errors.
const manifestName = "manifest"

// A Base is the chain that a request starts from. A manifest is parsed only if its recipe is not cached.
type Base struct {
	origin origin
	digest [sha256.Size]byte
	spec   func() (*manifest.Spec, error)
	// reuse is a recipe with the same plugins that is not in the cache, or nil.
	reuse *manifest.Recipe
}

// InlineChain is a manifest that came with a request.
func InlineChain(text []byte) Base { return parsedChain(fromManifest, text) }

// ServerChain is the server's own manifest.
func ServerChain(spec manifest.Spec) Base {
	spec.Path = manifestName // errors must not show a tenant the server's paths
	return builtChain(fromStore, &spec)
}

// DefaultChain is llama-server's chain, as the fields of a request make it.
func DefaultChain(spec *manifest.Spec) Base { return builtChain(fromFields, spec) }

func parsedChain(from origin, text []byte) Base {
	parse := func() (*manifest.Spec, error) { return manifest.ParseSpec(manifestName, text) }
	return Base{origin: from, digest: sha256.Sum256(text), spec: parse}
}

func builtChain(from origin, spec *manifest.Spec) Base {
	return Base{origin: from, digest: digestOfValue(spec), spec: func() (*manifest.Spec, error) { return spec, nil }}
}

// digestOfValue hashes a value in Go's syntax, which quotes each text and sorts each map.
func digestOfValue(value any) [sha256.Size]byte { return sha256.Sum256(fmt.Appendf(nil, "%#v", value)) }

// ceilings returns the lowest of the server's limits for any tenant, the tenant's quotas and the operator's.
func (s *Service) ceilings(c *Caller) wasm.Limits {
	if c.IsLocal() {
		return s.options.Manifests.Ceilings
	}
	limits := wasm.Limits{
		Timeout:      250 * time.Millisecond,
		StartTimeout: time.Second,
		ModuleSize:   MaxUploadBytes,
		Memory:       c.Tenant.Quotas.PluginMemoryBytes,
		Fuel:         c.Tenant.Quotas.PluginFuel,
	}
	limits, _ = limits.Within(s.options.Manifests.Ceilings)
	return limits
}

// load returns the recipe of a base chain. The caller must release it.
func (s *Service) load(ctx context.Context, c *Caller, base Base) (*cachedRecipe, error) {
	key := recipeKey{tenant: c.Tenant.ID, origin: base.origin, digest: base.digest, ceilings: s.ceilings(c)}
	queue := c.account.loadQueue
	if base.origin == fromFields { // it has no plugin to compile
		queue = c.account.composeQueue
	}
	return s.cached(ctx, c, key, queue, func() (*cachedRecipe, error) { return s.build(ctx, c, base) })
}

// compose returns a base recipe with a request's changes. The caller must release it.
func (s *Service) compose(
	ctx context.Context, c *Caller, base *cachedRecipe, changes manifest.Changes,
) (*cachedRecipe, error) {
	key := recipeKey{tenant: c.Tenant.ID, origin: fromFields, digest: digestOfValue(changes), base: base}
	return s.cached(ctx, c, key, c.account.composeQueue, func() (*cachedRecipe, error) {
		recipe, err := base.Compose(ctx, changes, s.recipes.recipesOf(c.Tenant.ID)...)
		if err != nil {
			return nil, asProblem(ctx, err)
		}
		composed := &cachedRecipe{Recipe: recipe, bytes: recipeBytes}
		for _, stage := range recipe.Stages() {
			if stage.Field != "" { // the base has counted the others
				composed.bytes += stageBytes(stage)
			}
		}
		return composed, nil
	})
}

// cached returns a recipe from the cache. If it is not there, cached waits its turn in the queue, calls
// build, and charges the time to the tenant.
func (s *Service) cached(
	ctx context.Context, c *Caller, key recipeKey, queue workQueue, build func() (*cachedRecipe, error),
) (*cachedRecipe, error) {
	recipe := s.recipes.acquire(key, c.uploads)
	if recipe != nil {
		return recipe, nil
	}
	buildAndAdd := func() (err error) {
		recipe, err = build()
		if err != nil {
			return err
		}
		s.recipes.add(key, recipe)
		return nil
	}
	err := queue.run(ctx, func() error {
		recipe = s.recipes.acquire(key, c.uploads) // an earlier request may have built it meanwhile
		if recipe != nil {
			return nil
		}
		return c.account.loading.runCompile(buildAndAdd)
	})
	return recipe, err
}

func (s *Service) build(ctx context.Context, c *Caller, base Base) (*cachedRecipe, error) {
	spec, err := base.spec()
	if err != nil {
		return nil, asProblem(ctx, err)
	}
	built := &cachedRecipe{unpinned: map[string]string{}, bytes: recipeBytes}
	server := s.options.Manifests
	options := manifest.Options{
		Vocab:       server.Vocab,
		ContextSize: server.ContextSize,
		CanRewind:   server.CanRewind,
		CacheDir:    server.CacheDir,
		CacheBytes:  server.CacheBytes,
		Precompile:  server.Precompile,
		Reuse:       append(s.recipes.recipesOf(c.Tenant.ID), base.reuse),
		Ceilings:    s.ceilings(c),
		Logger:      slog.New(slog.DiscardHandler), // a plugin could write a prompt there
		Resolve: func(ctx context.Context, reference string) ([]byte, error) {
			return s.resolve(ctx, c, built, reference)
		},
	}
	if base.origin == fromManifest && !c.IsLocal() {
		options.MaxStages = maxStages
	}
	built.Recipe, err = manifest.Build(ctx, spec, options)
	if err != nil {
		return nil, asProblem(ctx, err)
	}
	for _, stage := range built.Stages() {
		code, _ := bundled.Module(stage.Wasm) // nil for any other module, which resolve has counted
		built.bytes += stageBytes(stage) + expansion*int64(len(code))
	}
	return built, nil
}

func stageBytes(stage manifest.Resolved) int64 {
	return stage.CacheBytes + expansion*int64(len(params.JSON(map[string]any(stage.Params))))
}

// asProblem turns an error into a bad request, unless the store failed or the request was cancelled.
func asProblem(ctx context.Context, err error) error {
	if _, isOurs := errors.AsType[storeFailure](err); isOurs || ctx.Err() != nil {
		return err
	}
	return ChainProblem(err)
}

// ChainProblem turns a mistake in a chain into a bad request, which names the field at fault.
func ChainProblem(err error) *problem.Problem {
	p := &problem.Problem{Status: http.StatusBadRequest, Message: err.Error()}
	mistake, ok := errors.AsType[*manifest.Error](err)
	if !ok || mistake.Field == "" {
		p.Code = "invalid_manifest"
		p.Param = "manifest"
		return p
	}
	if badGrammar, ok := errors.AsType[*grammar.Error](err); ok {
		return problem.Field(mistake.Field, "cannot be used: %v", badGrammar)
	}
	p.Param = mistake.Field
	return p
}
