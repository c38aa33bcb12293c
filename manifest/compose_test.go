package manifest_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/bundled"
	"github.com/wasmsample/wasmsample/internal/testenv"
	"github.com/wasmsample/wasmsample/manifest"
)

var fiveTokens = testenv.Vocab{"<s>", "</s>", "a", "b", "c"}

// outline writes a recipe on one line, with each stage's parameters in alphabetical order.
func outline(recipe *manifest.Recipe) string {
	var stages []string
	for _, stage := range recipe.Stages() {
		text := stage.Native + stage.Wasm
		for _, name := range slices.Sorted(maps.Keys(stage.Params)) {
			text += fmt.Sprintf(" %s=%v", name, stage.Params[name])
		}
		stages = append(stages, text)
	}
	return strings.Join(stages, ", ")
}

// setting reads overrides such as "top_k.k=5". The field of each is the text before the "=".
func setting(t *testing.T, overrides ...string) (changes manifest.Changes) {
	t.Helper()
	for _, text := range overrides {
		name, value, _ := strings.Cut(text, "=")
		override := manifest.Override{Field: name}
		override.Stage, override.Param, _ = strings.Cut(name, ".")
		require.NoError(t, json.Unmarshal([]byte(value), &override.Value))
		changes.Overrides = append(changes.Overrides, override)
	}
	return changes
}

func compose(t *testing.T, base *manifest.Recipe, changes manifest.Changes) *manifest.Recipe {
	t.Helper()
	recipe, err := base.Compose(t.Context(), changes, manifest.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, recipe.Close()) })
	return recipe
}

func withFiveTokens() manifest.Options { return manifest.Options{Vocab: fiveTokens, CanRewind: true} }

func TestCompose(t *testing.T) {
	for name, test := range map[string]struct{ stages, overrides, want string }{
		"a field sets the parameter, and does not scale twice": {
			stages:    "{native: temperature, params: {t: 0.5}}, {native: dist}",
			overrides: "temperature.t=0.7",
			want:      "temperature t=0.7, dist",
		},
		"only the last stage of the kind changes": {
			stages:    "{native: top_k, params: {k: 4}}, {native: top_k, params: {k: 3}}, {native: dist}",
			overrides: "top_k.k=2",
			want:      "top_k k=4, top_k k=2, dist",
		},
		"a plugin twin counts": {
			stages:    "{wasm: min_p, params: {p: 0.1}}, {native: dist}",
			overrides: "min_p.p=0.3 min_p.min_keep=2",
			want:      "min_p min_keep=2 p=0.3, dist",
		},
		"a value that is off adds nothing": {
			stages:    "{native: dist}",
			overrides: "temperature.t=1 top_k.k=-1 xtc.probability=0 xtc.threshold=0.2 penalties.ignore_eos=false",
			want:      "dist",
		},
		"any value that is off switches a stage off": {
			stages:    "{native: temperature, params: {range: 1}}, {native: dist}",
			overrides: "temperature.range=-1",
			want:      "temperature range=0, dist",
		},
		"an added stage is neutral but for what is set": {
			stages:    "{native: dist}",
			overrides: "temperature.range=0.5 dry.multiplier=2",
			want:      "dry last_n=64 multiplier=2, temperature range=0.5 t=1, dist",
		},
		"added stages come in llama.cpp's order, around the chain's own": {
			stages:    "{native: min_p}, {native: dist}",
			overrides: "quadratic.factor=1 top_p.p=0.5 top_k.k=3 no_repeat_ngram.n=2",
			want:      "no_repeat_ngram n=2, min_p, top_k k=3, top_p p=0.5, quadratic factor=1, dist",
		},
		"a stage that only observes stays after the selection": {
			stages:    "{native: top_k}, {native: dist}, {wasm: ban_phrases, params: {phrases: [ab]}}",
			overrides: "top_p.p=0.5",
			want:      "top_k, top_p p=0.5, dist, ban_phrases phrases=[ab]",
		},
		"guidance stays first": {
			stages:    "{native: guidance}, {native: dist}",
			overrides: "min_tokens.n=2",
			want:      "guidance, min_tokens n=2, dist",
		},
		"without a selection, a cut goes last": {
			stages:    "{native: min_p}",
			overrides: "top_k.k=2",
			want:      "min_p, top_k k=2",
		},
		"a ban is never lifted or replaced": {
			stages:    "{native: min_tokens, params: {n: 9}}, {native: penalties, params: {ignore_eos: true}}, " + draw,
			overrides: "min_tokens.n=2 penalties.ignore_eos=false",
			want:      "min_tokens n=2, min_tokens n=9, penalties ignore_eos=true, dist",
		},
		"the selecting stage is tuned": {
			stages:    "{native: mirostat}",
			overrides: "mirostat.version=1 mirostat.tau=3",
			want:      "mirostat tau=3 version=1",
		},
		"a stage that is set to off is not tuned, and the selecting one stays": {
			stages:    "{native: dry, params: {multiplier: 1}}, {native: mirostat}",
			overrides: "dry.multiplier=0 dry.base=0 mirostat.version=0 mirostat.tau=0",
			want:      "dry multiplier=0, mirostat",
		},
		"a stage that another switch may keep on is tuned": {
			stages:    "{native: penalties, params: {presence: 1}}, {native: dist}",
			overrides: "penalties.repeat=1 penalties.last_n=9",
			want:      "penalties last_n=9 presence=1 repeat=1, dist",
		},
		"a locked parameter stays": {
			stages:    "{native: xtc, params: {probability: 1}, locked: [probability]}, {native: dist}",
			overrides: "xtc.probability=0.5 xtc.threshold=0.2",
			want:      "xtc probability=1 threshold=0.2, dist",
		},
		"a locked stage stays, and gets no second one": {
			stages:    "{native: top_k, locked: true}, {native: dist}",
			overrides: "top_k.k=2 top_p.p=0.5",
			want:      "top_k, top_p p=0.5, dist",
		},
	} {
		t.Run(name, func(t *testing.T) {
			base := parse(t, "stages: ["+test.stages+"]", withFiveTokens())
			before := outline(base)
			assert.Equal(t, test.want, outline(compose(t, base, setting(t, strings.Fields(test.overrides)...))))
			assert.Equal(t, before, outline(base))
		})
	}
}

func TestALockedChainTakesOnlyBansAndRequiredStages(t *testing.T) {
	base := parse(t, "locked: true\nstages: [{native: top_k}, {native: dist}]", withFiveTokens())
	changes := setting(t, "top_k.k=1", "top_p.p=0.5", "mirostat.version=2", "min_tokens.n=3", "guidance.scale=2")
	changes.Added = []manifest.StageSpec{{Native: "grammar", Params: host.Params{"regex": "a"}}}
	changes.Required = []manifest.StageSpec{{Native: "guidance"}, {Native: "top_k"}}
	recipe := compose(t, base, changes)
	assert.Equal(t, "guidance scale=2, grammar regex=a, min_tokens n=3, top_k, dist", outline(recipe))
	assert.Equal(t, changes.Overrides[:3], recipe.Ignored())
}

func TestAComposedRecipePicksAsItsManifestWould(t *testing.T) {
	options := withFiveTokens()
	base := parse(t, "stages: [{wasm: min_p}, {native: xtc, params: {probability: 1}}, {native: dist}]", options)
	recipe := compose(t, base, setting(t, "min_p.p=0.4", "xtc.probability=0", "temperature.t=2"))
	require.NoError(t, base.Close()) // the composed recipe keeps the module open
	const same = "stages: [{native: min_p, params: {p: 0.4}}, {native: temperature, params: {t: 2}}, {native: dist}]"
	want := parse(t, same, options)
	assert.Equal(t, picks(t, want, 3), picks(t, recipe, 3))

	require.NoError(t, recipe.Close())
	_, err := base.Compose(t.Context(), manifest.Changes{}, manifest.Options{})
	assert.ErrorContains(t, err, "closed")
}

func TestAPluginIsATwinOnlyForTheParametersThatItDeclares(t *testing.T) {
	code := testenv.Guest{Describe: `{"selects": false, "params": {"properties": {"k": {"type": "integer"}}}}`}.Code(t)
	options := manifest.Options{Resolve: func(context.Context, string) ([]byte, error) { return code, nil }}
	base := parse(t, "stages: [{wasm: ./p.wasm}, {native: dist}]", options)
	assert.Equal(t, "./p.wasm k=2, dist", outline(compose(t, base, setting(t, "test.k=2"))))
	_, err := base.Compose(t.Context(), setting(t, "test.other=2"), manifest.Options{})
	assert.ErrorContains(t, err, `unknown stage "test"`)
}

func TestChangingAParameterCompilesAndPreparesNothingElse(t *testing.T) {
	code, err := bundled.Module("min_p")
	require.NoError(t, err)
	var work []string
	options := manifest.Options{
		Vocab: fiveTokens,
		Resolve: func(context.Context, string) ([]byte, error) {
			work = append(work, "fetch")
			return code, nil
		},
		Prepare: func(_ context.Context, stage manifest.Resolved, prepare manifest.Preparer) (host.Factory, error) {
			work = append(work, stage.Kind)
			return prepare()
		},
	}
	base := parse(t, "stages: [{native: grammar, params: {regex: a+}}, {wasm: ./p.wasm}, {native: dist}]", options)
	assert.Equal(t, []string{"grammar", "fetch", "min_p", "dist"}, work)

	work = nil
	recipe, err := base.Compose(t.Context(), setting(t, "min_p.p=0.2", "temperature.t=2"), options)
	require.NoError(t, err)
	require.NoError(t, recipe.Close())
	assert.Equal(t, []string{"min_p", "temperature"}, work) // with no code fetched, none can be compiled
}

func TestARecipeDoesNotKeepItsManifestsText(t *testing.T) {
	heapBytes := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	text := "stages:\n" + strings.Repeat("- {native: top_k, locked: ["+strings.Repeat("k,", 4000)+"]}\n", 30)
	before := heapBytes()
	parse(t, text, manifest.Options{})               // it stays open until the test ends
	assert.Less(t, heapBytes()-before, int64(4<<20)) // its nodes take over 20 MB
}

func TestErrorsSayWhereTheMistakeIs(t *testing.T) {
	base := parse(t, "stages:\n- wasm: min_p\n- native: dist", withFiveTokens())
	for override, want := range map[string]manifest.Error{
		"min_p.p=7":          {Field: "min_p.p", Path: "m.yaml", Line: 2, Stage: "min_p", Param: "p"},
		"top_p.p=7":          {Field: "top_p.p", Path: "m.yaml", Stage: "top_p", Param: "p"},
		"mirostat.version=2": {Field: "mirostat.version"},
	} {
		_, err := base.Compose(t.Context(), setting(t, override), manifest.Options{})
		var got *manifest.Error
		require.ErrorAs(t, err, &got)
		want.Err = got.Err
		assert.Equal(t, want, *got)
		assert.True(t, strings.HasPrefix(err.Error(), want.Field+" "), err)
	}
	for text, want := range map[string]manifest.Error{
		"stages:\n- native: top_p\n  params:\n    p: 7":  {Path: "m", Line: 4, Stage: "top_p", Param: "p"},
		"stages:\n- native: top_p\n  locked: [q]":        {Path: "m", Line: 3, Stage: "top_p"},
		"stages:\n- native: top_p\n  locked: p":          {Path: "m", Line: 3},
		"stages: [{native: dist}]\nlocked: [p]":          {Path: "m", Line: 2},
		"stages: [{native: dist}]\nhidden: [stages.0.x]": {Path: "m", Line: 2},
	} {
		_, err := manifest.Parse(t.Context(), "m", []byte(text), manifest.Options{})
		var got *manifest.Error
		require.ErrorAs(t, err, &got, text)
		want.Err = got.Err
		assert.Equal(t, want, *got, text)
	}
}

func TestASpecMadeInCodeIsCheckedAndCopied(t *testing.T) {
	for want, stage := range map[string]manifest.StageSpec{
		"exactly one of":             {},
		"apply only to a wasm stage": {Native: "dist", Trusted: true},
		"64 hexadecimal":             {Wasm: "min_p", SHA256: "1"},
		"fail or skip":               {Wasm: "min_p", OnFault: "ignore"},
		"memroy":                     {Wasm: "min_p", Limits: map[string]string{"memroy": "1MiB"}},
	} {
		_, err := manifest.Build(t.Context(), &manifest.Spec{Stages: []manifest.StageSpec{stage}}, manifest.Options{})
		require.ErrorContains(t, err, want)
	}
	given := host.Params{"k": 2}
	spec := &manifest.Spec{Stages: []manifest.StageSpec{{Native: "top_k", Params: given}, {Native: "dist"}}}
	recipe, err := manifest.Build(t.Context(), spec, manifest.Options{})
	require.NoError(t, err)
	defer recipe.Close()
	given["k"] = 3
	assert.Equal(t, "top_k k=2, dist", outline(recipe))
	assert.Equal(t, host.RandomSeed, recipe.Seed())
}

func TestARecipesSpecIsAManifestThatDoesTheSame(t *testing.T) {
	original := parse(t, `
seed: 4
locked: true
stages:
  - {native: logit_bias, params: {bias: {1: -.inf}}, locked: true}
  - {wasm: min_p, locked: [p], limits: {memory: 8MiB}, on_fault: skip}
  - native: dist`, withFiveTokens())
	spec, err := original.Spec()
	require.NoError(t, err)
	text, err := json.Marshal(spec)
	require.NoError(t, err)
	assert.JSONEq(t, fmt.Sprintf(`{"version": 1, "seed": 4, "locked": true, "stages": [
		{"native": "logit_bias", "params": {"bias": {"1": false}}, "locked": true},
		{"wasm": "min_p", "sha256": %q, "params": {"p": 0.05, "min_keep": 0}, "locked": ["p"],
		 "limits": {"memory": "8MiB"}, "on_fault": "skip"},
		{"native": "dist"}]}`, original.Stages()[1].SHA256), string(text))
	assert.Equal(t, picks(t, original, 4), picks(t, parse(t, string(text), withFiveTokens()), 4))
}
