package conform_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/host/wasm"
	"github.com/wasmsample/wasmsample/internal/devkit/conform"
	"github.com/wasmsample/wasmsample/internal/testenv"
)

func results(t *testing.T, guest testenv.Guest, subject conform.Subject) (byStatus map[conform.Status][]string, text string) {
	t.Helper()
	module, err := wasm.Compile(t.Context(), guest.Code(t), wasm.Options{})
	require.NoError(t, err)
	defer module.Close()
	subject.Plugin, byStatus = module, map[conform.Status][]string{}
	for result := range conform.Run(t.Context(), subject) {
		assert.Equal(t, result.Status != conform.Pass, result.Advice != "", result)
		if result.Check != "cost" || result.Status == conform.Fail { // its warning is by the clock
			byStatus[result.Status] = append(byStatus[result.Status], result.Check)
		}
		text += result.Detail + " " + result.Advice + "\n"
	}
	return byStatus, text
}

// counting keeps a count of tokens at 2048, by which it cuts. An empty body leaves that export sound.
func counting(changed map[string]string) testenv.Guest {
	bodies := map[string]string{
		"apply":  "(call $keep_top (i32.add (i32.const 1) (i32.rem_u (i32.load @scratch) (i32.const 5))))",
		"accept": "(i32.store @scratch (i32.add (i32.load @scratch) (i32.const 1)))",
		"reset":  "(i32.store @scratch (i32.const 0))",
		"clone":  "(return (i64.const 0x800_00000004))",
		"init":   "(i32.store @scratch (select (i32.load (local.get $state)) (i32.const 0) (local.get $length)))",
	}
	for export, body := range changed {
		bodies[export] = body
	}
	return testenv.Guest{Describe: testenv.OnDemand, Bodies: bodies}
}

func onDemand(describe, apply string) testenv.Guest {
	return testenv.Guest{Describe: `{"on_demand": true` + describe + "}", Bodies: map[string]string{"apply": apply}}
}

func trapIf(condition string) testenv.Guest {
	return onDemand("", "(call $keep_top (i32.const 40)) (local.set $a (call $peek_top (i32.const 40) @scratch)) (if "+condition+" (then (unreachable)))")
}

func TestEachFlawFailsItsOwnCheck(t *testing.T) {
	for name, test := range map[string]struct {
		guest  testenv.Guest
		fails  []string
		advice string
	}{
		"none":                  {counting(nil), nil, "a clone and its original"},
		"an idle reset":         {counting(map[string]string{"reset": "(nop)"}), []string{"reset"}, "make reset undo"},
		"an empty clone":        {counting(map[string]string{"clone": "(nop)"}), []string{"clone", "restore"}, "make clone save"},
		"an init that adds":     {counting(map[string]string{"init": "(if (local.get $length) (then (i32.store @scratch (i32.add (i32.load @scratch) (i32.load (local.get $state))))))"}), []string{"restore"}, "replace the whole state"},
		"an init that refuses":  {counting(map[string]string{"init": "(return (i32.const 1))"}), []string{"start"}, "--params"},
		"a false claim":         {onDemand(`, "selects": true`, ""), []string{"answers"}, "do not declare"},
		"a claim left out":      {onDemand(`, "selects": false`, "(drop (call $peek_top (i32.const 1) @scratch)) (call $select (i32.load @scratch))"), []string{"answers"}, "declare `selects`"},
		"a NaN":                 {testenv.Applying("(f32.store offset=4 @data (f32.const nan))"), []string{"answers"}, "skip the logits that are -inf"},
		"no candidate":          {testenv.Applying("(i32.store @size (i32.const 0))"), []string{"answers"}, "keep at least the best"},
		"a leak":                {onDemand("", "(i32.store @scratch (i32.add (i32.load @scratch) (i32.const 1))) (drop (memory.grow (i32.eqz (i32.rem_u (i32.load @scratch) (i32.const 16)))))"), []string{"memory"}, "free or reuse"},
		"a fixed array":         {onDemand("", "(if (i32.gt_u (call $vocab_size) (i32.const 200000)) (then (unreachable)))"), []string{"262k tokens"}, "check each index"},
		"a need for two":        {onDemand("", "(if (i32.eq (i32.load @size) (i32.const 1)) (then (unreachable)))"), []string{"one candidate"}, "check each index"},
		"a need for a spread":   {trapIf("(i32.and (i32.gt_u (local.get $a) (i32.const 1)) (f32.eq (f32.load offset=4 @scratch) (f32.load offset=16 @scratch)))"), []string{"ties"}, "divisor"},
		"no thought for a tail": {onDemand("", "(if (i32.load @omitted) (then (unreachable)))"), []string{"one candidate", "-inf"}, "after top_n_sigma"},
		"a p with no softmax": {
			onDemand("", "(drop (call $peek_top (i32.const 1) @scratch)) (if (f32.gt (f32.load offset=8 @scratch) (f32.const 0)) (then (call $keep_top (i32.const 2))))"),
			[]string{"determinism"}, "call softmax",
		},
		"a mask, which is none":  {onDemand("", "(i32.store8 offset=6 @scratch (i32.const 255)) (drop (memory.grow (i32.eq (memory.size) (i32.const 1)))) (call $mask (i32.const 2054))"), nil, "put it before any cut"},
		"no work, which is none": {onDemand("", ""), nil, "it never changed"},
		"a belief in an order":   {testenv.Applying("(call $keep_above (f32.load offset=4 @data))"), nil, "may come in any order"},
		"a rewind at each token": {
			testenv.Guest{Describe: `{"on_demand": true, "rewind": 1}`, Bodies: map[string]string{"accept": "(if (i32.eqz (local.get $source)) (then (call $rewind (i32.const 1))))"}, Imports: `(import "wasmsample" "rewind" (func $rewind (param i32)))`},
			[]string{"rewinding"}, "less often",
		},
		"a fear of the end": {counting(map[string]string{"accept": "(if (call $token_flags (local.get $token)) (then (unreachable)))"}), []string{"answers"}, "crashed in sampler_accept"},
		"hidden state": {
			onDemand("", "(i32.store @scratch (i32.add (i32.load @scratch) (i32.const 1))) (call $keep_top (i32.add (i32.const 1) (i32.rem_u (i32.load @scratch) (i32.const 5))))"),
			[]string{"reset", "clone", "restore"}, "make it stateful",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			byStatus, text := results(t, test.guest, conform.Subject{})
			assert.Equal(t, test.fails, byStatus[conform.Fail], text)
			assert.Contains(t, text, test.advice)
		})
	}
}

func TestLike(t *testing.T) {
	const k = `, "params": {"properties": {"k": {"type": "integer", "default": 3}, "other": {}}}`
	for name, test := range map[string]struct {
		guest  testenv.Guest
		like   string
		params host.Params
		want   conform.Status
	}{
		"by its own default":        {onDemand(k, "(call $keep_top (i32.const 3))"), "top_k", host.Params{"other": 1}, conform.Pass},
		"one too many":              {onDemand(k, "(call $keep_top (i32.const 3))"), "top_k", host.Params{"k": 2}, conform.Fail},
		"another order":             {onDemand("", "(call $sort)"), "top_k", host.Params{"k": 0}, conform.Warn},
		"no selection":              {onDemand("", "(call $keep_top (i32.const 1))"), "greedy", nil, conform.Fail},
		"a parameter that it lacks": {onDemand("", ""), "top_n_sigma", nil, conform.Fail},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			byStatus, text := results(t, test.guest, conform.Subject{Like: test.like, Params: test.params})
			assert.Contains(t, byStatus[test.want], "like "+test.like, text)
		})
	}
}

func TestRequiredParametersAreMadeUp(t *testing.T) {
	_, text := results(t, onDemand(`, "params": {"required": ["a", "b", "c", "d", "e", "f"], "properties": {
		"a": {"type": "number", "exclusiveMinimum": 0, "maximum": 1}, "b": {"type": "integer", "minimum": 100}, "c": {"enum": ["x"]},
		"d": {"type": "array", "minItems": 2, "items": {"type": "string", "minLength": 2}}, "e": {"type": "boolean"}, "f": {"maximum": 0}}}`, ""),
		conform.Subject{Params: host.Params{"e": false}})
	assert.Contains(t, text, `made-up {"a":0.5,"b":101,"c":"x","d":["aa","aa"],"f":-1}`)
}
