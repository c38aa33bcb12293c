package tenancy

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/internal/server/store"
	"github.com/wasmsample/wasmsample/manifest"
)

func TestNewSettingsNeverEvictAStoredChain(t *testing.T) {
	acme := newFixture(t).newTenant("acme", store.Quotas{})
	acme.upload("mine", favouring(t, "9", false))
	acme.store("story", "{wasm: 'upload:mine'}, {native: greedy}")
	story := acme.stored("story")
	compiles := acme.compiles.Load()
	for i := range 3 * recipesPerOrigin {
		inline := fmt.Sprintf("stages: [{native: top_k, params: {k: %d}}, {native: greedy}]", i+1)
		acme.mustSample(InlineChain([]byte(inline)), temperature(2))
	}
	for i := range 3 * recipesPerOrigin {
		assert.EqualValues(t, 3, acme.mustSample(story, temperature(float64(i+2))))
	}
	assert.EqualValues(t, 4, acme.mustSample(story, manifest.Override{Stage: "test", Param: "token", Value: 4.0}))
	assert.Equal(t, compiles, acme.compiles.Load())
	assert.LessOrEqual(t, len(acme.recipes.entries), 1+2*recipesPerOrigin)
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
	acme.recipes.maxBytes = 1
	acme.upload("mine", favouring(t, "9", false))
	acme.store("story", "{wasm: 'upload:mine'}, {native: greedy}")
	assert.EqualValues(t, 3, acme.mustSample(acme.stored("story"), temperature(2)))
	assert.Empty(t, acme.recipes.entries)
}

func TestARecipeThatIsLargerThanTheCacheEvictsNoOther(t *testing.T) {
	f := newFixture(t)
	f.recipes.maxBytes = 1 << 20
	acme, other := f.newTenant("acme", store.Quotas{}), f.newTenant("other", store.Quotas{})
	acme.store("story", "{native: greedy}")
	other.mustSample(InlineChain([]byte("stages: [{native: grammar, params: {regex: a}}, {native: greedy}]")))
	assert.Len(t, f.recipes.recipesOf(acme.caller().Tenant.ID), 1)
	assert.Empty(t, f.recipes.recipesOf(other.caller().Tenant.ID))
}

func TestEvictingAChainEvictsWhatWasComposedOnIt(t *testing.T) {
	acme := newFixture(t).newTenant("acme", store.Quotas{})
	acme.store("story", "{native: greedy}")
	acme.mustSample(acme.stored("story"), temperature(2))
	require.Len(t, acme.recipes.entries, 2)
	acme.recipes.evictIf(func(key recipeKey) bool { return key.origin == fromStore })
	assert.Empty(t, acme.recipes.entries)
}
