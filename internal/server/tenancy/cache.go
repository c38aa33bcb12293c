package tenancy

import (
	"crypto/sha256"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/wasmsample/wasmsample/host/wasm"
	"github.com/wasmsample/wasmsample/manifest"
)

// An origin says where a recipe came from. A tenant has room for recipesPerOrigin of each, so that
// requests with ever new settings cannot evict its stored chains.
type origin int

const (
	fromStore    origin = iota // a revision, or the server's own manifest
	fromManifest               // a manifest that came with a request
	fromFields                 // a request's sampling fields
)

const recipesPerOrigin = 32

type recipeKey struct {
	tenant   string
	origin   origin
	digest   [sha256.Size]byte
	ceilings wasm.Limits
	// base is the recipe that a request's fields were composed on, or nil.
	base *cachedRecipe
}

// A cachedRecipe is closed once it is out of the cache and has no users.
type cachedRecipe struct {
	*manifest.Recipe
	// unpinned maps each upload that the manifest names without a digest to the digest that it had then.
	unpinned map[string]string
	// bytes estimates the recipe's memory.
	bytes int64

	// The cache's lock guards these. The cache itself counts as a user.
	users     int
	lastUsed  time.Time
	isEvicted bool
}

type recipeCache struct {
	maxBytes int64
	mu       sync.Mutex
	entries  map[recipeKey]*cachedRecipe
}

// acquire returns a recipe that the caller must release. It returns nil if the recipe is not there,
// or names an upload that has changed.
func (c *recipeCache) acquire(key recipeKey, uploads map[string]string) *cachedRecipe {
	c.mu.Lock()
	defer c.mu.Unlock()
	recipe := c.entries[key]
	if recipe == nil {
		return nil
	}
	for name, digest := range recipe.unpinned {
		if uploads[name] != digest {
			c.evict(key)
			return nil
		}
	}
	recipe.users++
	recipe.lastUsed = time.Now()
	return recipe
}

// add caches a recipe, and evicts the oldest ones that are over a limit. The caller must release the recipe.
func (c *recipeCache) add(key recipeKey, recipe *cachedRecipe) {
	c.mu.Lock()
	defer c.mu.Unlock()
	recipe.users = 1
	if key.base != nil && key.base.isEvicted { // no later request could find it
		return
	}
	c.evict(key)
	recipe.users++
	recipe.lastUsed = time.Now()
	c.entries[key] = recipe

	var keptBytes int64
	sameOrigin := 0 // how many of the recipes so far have the new one's tenant and origin
	for _, other := range c.newestFirst() {
		if c.entries[other] == nil { // it was evicted with its base
			continue
		}
		isSameOrigin := other.tenant == key.tenant && other.origin == key.origin
		if isSameOrigin {
			sameOrigin++
		}
		size := c.entries[other].bytes
		if keptBytes+size > c.maxBytes || isSameOrigin && sameOrigin > recipesPerOrigin {
			c.evict(other)
		} else {
			keptBytes += size
		}
	}
}

func (c *recipeCache) newestFirst() []recipeKey {
	return slices.SortedFunc(maps.Keys(c.entries), func(a, b recipeKey) int {
		return c.entries[b].lastUsed.Compare(c.entries[a].lastUsed)
	})
}

// recipesOf lists a tenant's recipes, so that a new one can reuse their work.
func (c *recipeCache) recipesOf(tenant string) (recipes []*manifest.Recipe) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key, recipe := range c.entries {
		if key.tenant == tenant {
			recipes = append(recipes, recipe.Recipe)
		}
	}
	return recipes
}

func (c *recipeCache) evictIf(test func(recipeKey) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key := range c.entries {
		if test(key) {
			c.evict(key)
		}
	}
}

// evict removes a recipe and those that were composed on it, which would keep its plugins in memory.
func (c *recipeCache) evict(key recipeKey) {
	recipe := c.entries[key]
	if recipe == nil {
		return
	}
	delete(c.entries, key)
	recipe.isEvicted = true
	recipe.dropUser()
	for other := range c.entries {
		if other.base == recipe {
			c.evict(other)
		}
	}
}

func (c *recipeCache) release(recipe *cachedRecipe) {
	c.mu.Lock()
	defer c.mu.Unlock()
	recipe.dropUser()
}

func (r *cachedRecipe) dropUser() {
	r.users--
	if r.users == 0 {
		_ = r.Close() // a recipe has no files to flush, and its chains keep what they need
	}
}
