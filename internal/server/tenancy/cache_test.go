package tenancy

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/internal/server/store"
	"github.com/wasmsample/wasmsample/manifest"
)

// entriesOfKind lists what the cache holds of one kind, for all tenants.
func (f *fixture) entriesOfKind(kind entryKind) (entries []*cacheEntry) {
	f.cache.mu.Lock()
	defer f.cache.mu.Unlock()
	for key, entry := range f.cache.entries {
		if key.kind == kind {
			entries = append(entries, entry)
		}
	}
	return entries
}

func (t tenant) compose(base Base, changes manifest.Changes) error {
	sampler, err := t.Sampler(t.Context(), t.caller(), base, changes)
	if err == nil {
		sampler.Close()
	}
	return err
}

func withRegex(pattern string, overrides ...manifest.Override) manifest.Changes {
	stage := manifest.StageSpec{Native: "grammar", Params: map[string]any{"regex": pattern}, Field: "regex"}
	return manifest.Changes{Added: []manifest.StageSpec{stage}, Overrides: overrides}
}

func TestNewSettingsEvictNeitherAStoredChainNorAGrammar(t *testing.T) {
	acme := newFixture(t).newTenant("acme", store.Quotas{})
	acme.upload("mine", favouring(t, "9", false))
	acme.store("story", "{wasm: 'upload:mine'}, {native: greedy}")
	story := acme.stored("story")
	require.NoError(t, acme.compose(story, withRegex("a+")))
	kept := slices.Concat(acme.entriesOfKind(storedChain), acme.entriesOfKind(compiledStage))
	require.Len(t, kept, 2)

	for i := range 3 * entriesPerKind {
		inline := fmt.Sprintf("stages: [{native: top_k, params: {k: %d}}, {native: greedy}]", i+1)
		penalty := manifest.Override{Stage: "penalties", Param: "presence", Value: float64(i + 1), Field: "presence"}
		acme.mustSample(InlineChain([]byte(inline)), penalty)
	}
	for i := range 3 * entriesPerKind {
		require.NoError(t, acme.compose(story, withRegex("a+", temperature(float64(i+2)))))
	}
	assert.EqualValues(t, 4, acme.mustSample(story, manifest.Override{Stage: "test", Param: "token", Value: 4.0}))
	after := slices.Concat(acme.entriesOfKind(storedChain), acme.entriesOfKind(compiledStage))
	assert.True(t, slices.Equal(kept, after), "the very same entries are still cached")
	assert.Len(t, acme.cache.entries, 2+2*entriesPerKind)
}

func TestRequestsLeaveMostOfAFullCacheToStoredChains(t *testing.T) {
	f := newFixture(t)
	f.cache.maxBytes = 200 << 20
	acme, other := f.newTenant("acme", store.Quotas{}), f.newTenant("other", store.Quotas{})
	other.store("own", "{native: greedy}")
	for i := range 6 { // each is counted as over 32 MiB
		grammar := fmt.Sprintf("{native: grammar, params: {regex: 'a{1,%d}'}}", i+2)
		acme.store(fmt.Sprint("story", i), grammar+", {native: greedy}")
	}
	for i := range 20 {
		require.NoError(t, other.compose(other.stored("own"), withRegex(fmt.Sprintf("b{%d}", i+1))))
	}
	assert.Len(t, f.cache.recipesOf(acme.caller().Tenant.ID), 5)
	assert.Len(t, f.entriesOfKind(compiledStage), 1)
}

func TestAnUploadStallsNoRequestOfItsTenant(t *testing.T) {
	acme := newFixture(t).newTenant("acme", store.Quotas{})
	acme.store("story", "{native: greedy}")
	code := favouring(t, "9", false)
	uploader := acme.caller()
	compiling, finish := make(chan struct{}), make(chan struct{})
	uploaded := make(chan error)
	acme.onCompile.Store(new(func() {
		close(compiling)
		<-finish
	}))
	go func() {
		_, err := acme.Upload(t.Context(), uploader, "slow", code)
		uploaded <- err
	}()
	<-compiling
	assert.EqualValues(t, 2, acme.mustSample(acme.stored("story"), temperature(0.3)))
	assert.EqualValues(t, 2, acme.mustSample(InlineChain([]byte("stages: [{native: top_k}, {native: greedy}]"))))
	close(finish)
	require.NoError(t, <-uploaded)
}

func TestAnInlineManifestFollowsANewUploadAndARevisionDoesNot(t *testing.T) {
	acme := newFixture(t).newTenant("acme", store.Quotas{})
	const stages = "{wasm: 'upload:mine'}, {native: greedy}"
	inline := InlineChain([]byte("stages: [" + stages + "]"))
	acme.upload("mine", favouring(t, "9", false))
	acme.store("story", stages)
	assert.EqualValues(t, 3, acme.mustSample(inline, temperature(2)))
	acme.upload("mine", favouring(t, "-9", false))
	assert.EqualValues(t, 2, acme.mustSample(inline, temperature(2)))
	assert.EqualValues(t, 3, acme.mustSample(acme.stored("story"), temperature(2)))
}

func TestTenantsShareNoRecipe(t *testing.T) {
	f := newFixture(t)
	acme, other := f.newTenant("acme", store.Quotas{}), f.newTenant("other", store.Quotas{})
	acme.upload("mine", favouring(t, "9", false))
	inline := InlineChain([]byte("stages: [{wasm: 'upload:mine'}, {native: greedy}]"))
	acme.mustSample(inline)
	_, err := other.sample(inline)
	assert.Contains(t, problemIn(t, err, 400, "invalid_manifest").Message, `no plugin "mine"`)
}

func TestARequestKeepsARecipeThatIsEvicted(t *testing.T) {
	acme := newFixture(t).newTenant("acme", store.Quotas{})
	acme.cache.maxBytes = 1
	acme.upload("mine", favouring(t, "9", false))
	acme.store("story", "{wasm: 'upload:mine'}, {native: greedy}")
	assert.EqualValues(t, 3, acme.mustSample(acme.stored("story"), temperature(2)))
	assert.Empty(t, acme.cache.entries)
}

func TestARecipeThatIsLargerThanTheCacheEvictsNoOther(t *testing.T) {
	f := newFixture(t)
	f.cache.maxBytes = 1 << 20
	acme, other := f.newTenant("acme", store.Quotas{}), f.newTenant("other", store.Quotas{})
	acme.store("story", "{native: greedy}")
	other.mustSample(InlineChain([]byte("stages: [{native: grammar, params: {regex: a}}, {native: greedy}]")))
	assert.Len(t, f.cache.recipesOf(acme.caller().Tenant.ID), 1)
	assert.Empty(t, f.cache.recipesOf(other.caller().Tenant.ID))
}
