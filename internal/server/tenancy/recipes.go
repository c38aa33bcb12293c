package tenancy

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/wasmsample/wasmsample/host/wasm"
	"github.com/wasmsample/wasmsample/internal/bundled"
	"github.com/wasmsample/wasmsample/internal/server/problem"
	"github.com/wasmsample/wasmsample/internal/server/store"
	"github.com/wasmsample/wasmsample/manifest"
)

// A plugin's reference starts with one of these, and may end in @ and a digest.
const uploadScheme, bundledScheme = "upload:", "bundled:"

const (
	maxStages = 32
	// A tenant's own recipes are evicted first, beyond this many.
	recipesEach = 32
	// These estimate what a recipe holds: for each byte of a module, and for a grammar's caches at their fullest.
	moduleFactor, grammarBytes = 8, 32 << 20
)

// ceilings are the server's own for a tenant, its quotas, and the operator's, whichever are lowest.
func (s *Service) ceilings(c *Caller) wasm.Limits {
	if c.IsLocal() {
		return s.options.Manifests.Ceilings
	}
	limits := wasm.Limits{
		Timeout: 250 * time.Millisecond, StartTimeout: time.Second, ModuleSize: MaxUploadBytes,
		Memory: c.Tenant.Quotas.PluginMemoryBytes, Fuel: c.Tenant.Quotas.PluginFuel,
	}
	limits, _ = limits.Within(s.options.Manifests.Ceilings)
	return limits
}

type recipeKey struct {
	tenant    string
	text      [sha256.Size]byte
	ceilings  wasm.Limits
	maxStages int
}

// A loaded recipe is closed once it is out of the cache and has no users.
type loaded struct {
	*manifest.Recipe
	stages []manifest.Resolved
	// floating has the digest that each name without one meant.
	floating map[string]string
	bytes    int64
	users    int
	used     time.Time
}

type recipes struct {
	limit   int64
	mu      sync.Mutex
	entries map[recipeKey]*loaded
}

// take returns nil if the recipe is not there, or names an upload that has changed.
func (r *recipes) take(key recipeKey, uploads map[string]string) *loaded {
	r.mu.Lock()
	defer r.mu.Unlock()
	l := r.entries[key]
	if l == nil {
		return nil
	}
	for name, digest := range l.floating {
		if uploads[name] != digest {
			r.evict(key)
			return nil
		}
	}
	l.users, l.used = l.users+1, time.Now()
	return l
}

func (r *recipes) add(key recipeKey, l *loaded) {
	r.mu.Lock()
	l.users, l.used, r.entries[key] = 2, time.Now(), l // the cache, and the caller
	if own := slices.DeleteFunc(r.byAge(), func(k recipeKey) bool { return k.tenant != key.tenant }); len(own) > recipesEach {
		r.evict(own[0])
	}
	r.mu.Unlock()
	r.shrink(r.limit)
}

func (r *recipes) of(tenant string) (own []*manifest.Recipe) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for key, l := range r.entries {
		if key.tenant == tenant {
			own = append(own, l.Recipe)
		}
	}
	return own
}

func (r *recipes) forget(tenant string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for key := range r.entries {
		if key.tenant == tenant {
			r.evict(key)
		}
	}
}

func (r *recipes) byAge() []recipeKey {
	return slices.SortedFunc(maps.Keys(r.entries), func(a, b recipeKey) int { return r.entries[a].used.Compare(r.entries[b].used) })
}

func (r *recipes) shrink(limit int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var total int64
	for _, key := range slices.Backward(r.byAge()) {
		total += r.entries[key].bytes
		if total > limit {
			r.evict(key)
		}
	}
}

func (r *recipes) evict(key recipeKey) {
	r.entries[key].drop()
	delete(r.entries, key)
}

func (r *recipes) release(l *loaded) {
	r.mu.Lock()
	defer r.mu.Unlock()
	l.drop()
}

func (l *loaded) drop() {
	l.users--
	if l.users == 0 {
		_ = l.Close() // it has no files, and its chains keep what they need
	}
}

// compile runs work that may be slow, one at a time for each tenant, and charges it.
func (s *Service) compile(ctx context.Context, c *Caller, isUpload bool, work func() error) error {
	turns, share := []chan struct{}{c.account.compileTurn}, &c.account.loading
	if isUpload {
		turns, share = append(turns, s.compiling), &c.account.uploading
	}
	for _, turn := range turns {
		select {
		case turn <- struct{}{}:
			defer func() { <-turn }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if err := share.refuseIfSpent("compiling"); err != nil {
		return err
	}
	start := time.Now()
	defer func() { share.charge(time.Since(start)) }()
	return work()
}

// load returns a recipe that the caller must release. The number of stages is not limited again for a
// revision, which the tenant may have adopted from the local user.
func (s *Service) load(ctx context.Context, c *Caller, text []byte, isStored bool) (l *loaded, err error) {
	key := recipeKey{tenant: c.Tenant.ID, text: sha256.Sum256(text), ceilings: s.ceilings(c)}
	if !c.IsLocal() && !isStored {
		key.maxStages = maxStages
	}
	l = s.recipes.take(key, c.uploads)
	if l != nil {
		return l, nil
	}
	err = s.compile(ctx, c, false, func() error {
		l = s.recipes.take(key, c.uploads)
		if l == nil {
			l, err = s.parse(ctx, c, text, key.maxStages)
			if err == nil {
				s.recipes.add(key, l)
			}
		}
		return err
	})
	return l, err
}

// A storeFailure is no fault of the manifest's.
type storeFailure struct{ error }

func (s *Service) parse(ctx context.Context, c *Caller, text []byte, mostStages int) (*loaded, error) {
	l, given := &loaded{floating: map[string]string{}, bytes: 64<<10 + moduleFactor*int64(len(text))}, s.options.Manifests
	options := manifest.Options{
		Vocab: given.Vocab, ContextSize: given.ContextSize, CanRewind: given.CanRewind, MaxStages: mostStages,
		CacheDir: given.CacheDir, CacheBytes: given.CacheBytes, Precompile: given.Precompile,
		Reuse: s.recipes.of(c.Tenant.ID), Ceilings: s.ceilings(c), Logger: slog.New(slog.DiscardHandler), // a plugin could write a prompt there
		Resolve: func(ctx context.Context, reference string) ([]byte, error) { return s.resolve(ctx, c, l, reference) },
	}
	recipe, err := manifest.Parse(ctx, "manifest", text, options)
	if err != nil {
		if _, failed := errors.AsType[storeFailure](err); failed || ctx.Err() != nil {
			return nil, err
		}
		return nil, &problem.Problem{Status: http.StatusBadRequest, Code: "invalid_manifest", Param: "manifest", Message: err.Error()}
	}
	l.stages, err = recipe.Stages()
	if err != nil {
		return nil, errors.Join(err, recipe.Close())
	}
	for _, stage := range l.stages {
		if code, err := bundled.Module(stage.Wasm); err == nil {
			l.bytes += moduleFactor * int64(len(code))
		} else if stage.Native == "grammar" {
			l.bytes += grammarBytes
		}
	}
	l.Recipe = recipe
	return l, nil
}

// resolve is all that a tenant's manifest can reach.
func (s *Service) resolve(ctx context.Context, c *Caller, l *loaded, reference string) (code []byte, err error) {
	named, digest, isPinned := strings.Cut(reference, "@")
	name, isUpload := strings.CutPrefix(named, uploadScheme)
	switch isDigest := len(digest) == 2*sha256.Size && strings.Trim(digest, "0123456789abcdef") == ""; {
	case isUpload && store.CheckName(name) == nil && (isDigest || !isPinned):
		if !isPinned {
			digest, l.floating[name] = c.uploads[name], c.uploads[name]
		}
		code, err = s.Code(ctx, c.Tenant.ID, name, digest)
		if !isPinned && digest == "" {
			err = problem.NotFound("plugin", name)
		}
	case strings.HasPrefix(named, bundledScheme) && isDigest:
		code, _ = bundled.Module(named[len(bundledScheme):])
		if digestOf(code) != digest {
			code, err = s.BundledCode(ctx, digest)
		}
	default:
		return nil, errors.New("a manifest here can name only a bundled plugin, or an upload as upload:NAME, and no file or URL")
	}
	if _, isProblem := errors.AsType[*problem.Problem](err); isProblem {
		return nil, errors.New(err.Error())
	} else if err != nil {
		return nil, storeFailure{err}
	}
	l.bytes += moduleFactor * int64(len(code))
	return code, nil
}

func digestOf(code []byte) string { return fmt.Sprintf("%x", sha256.Sum256(code)) }
