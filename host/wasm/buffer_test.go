package wasm_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
)

const loadDense = `(call $load @scratch (i32.const 1))`

func TestAnswers(t *testing.T) {
	selectBest := (*host.Candidates).SelectBest
	for name, test := range map[string]struct {
		describe, apply, want string
		before                func(*host.Candidates)
	}{
		"nothing": {want: "0:1 1:3 2:2 3:0 4:-Inf"},
		"a cut":   {apply: `(i32.store @size (i32.const 2))`, want: "0:1 1:3"},
		"an edit": {apply: `(f32.store offset=4 @data (f32.const 9))`, want: "0:9 1:3 2:2 3:0 4:-Inf"},
		"selection": {
			apply: `(call $sort) (i32.store @selected (i32.const 1))`, want: "1:3 2:2* 0:1 3:0 4:-Inf sorted",
		},
		"a ban by moving size into omitted": {
			apply: `(i32.store @size (i32.const 3)) (i32.store @omitted (i32.const 2))`, want: "0:1 1:3 2:2 +2",
		},
		"omitted is handed in": {
			before: func(c *host.Candidates) { c.Scale(0) },
			apply:  `(i32.store @omitted (i32.sub (i32.load @omitted) (i32.const 1)))`, want: "1:3 +3",
		},
		"growing memory": {
			apply: `(drop (memory.grow (i32.const 200))) (i32.store @size (i32.const 1))`, want: "0:1",
		},
		"a selection outlives a read": {
			before: selectBest, apply: `(call $softmax)`, want: "0:1 1:3* 2:2 3:0 4:-Inf",
		},
		"a change clears a selection": {
			before: selectBest, apply: `(i32.store @size (i32.const 3))`, want: "0:1 1:3 2:2",
		},
		"a plugin that selects starts with no selection": {
			before: selectBest, describe: `{"selects": true}`, want: "0:1 1:3 2:2 3:0 4:-Inf",
		},
		"keep_top": {
			describe: onDemand, apply: `(call $keep_top (i32.const 2))`, want: "1:3 2:2 sorted",
		},
		"keep_top 0": {
			describe: onDemand, apply: `(call $keep_top (i32.const 0))`, want: "0:1 1:3 2:2 3:0 4:-Inf",
		},
		"keep_above is inclusive": {
			describe: onDemand, apply: `(call $keep_above (f32.const 1))`, want: "0:1 1:3 2:2",
		},
		"keep_above keeps the best": {
			describe: onDemand, apply: `(call $keep_above (f32.const inf))`, want: "1:3",
		},
		"mask": {
			describe: onDemand,
			apply:    `(i32.store @scratch (i32.const 0x15)) (call $mask @scratch)`,
			want:     "0:1 1:-Inf 2:2 3:-Inf 4:-Inf",
		},
		"select": {
			describe: onDemand, apply: `(call $select (i32.const 2))`, want: "0:1 1:3 2:2* 3:0 4:-Inf",
		},
		"bias clears the sorted bit": {
			apply: `(call $keep_top (i32.const 2)) (call $bias (i32.const 2) (f32.const 5))`, want: "1:3 2:7",
		},
		"bias skips what is not there": {
			apply: `(call $bias (i32.const 4) (f32.const 5)) (call $bias (i32.const -1) (f32.const 5))`,
			want:  "0:1 1:3 2:2 3:0 4:-Inf",
		},
		"an operation sees edits": {
			apply: `(f32.store offset=4 @data (f32.const 9)) (call $keep_top (i32.const 1))`, want: "0:9 sorted",
		},
		"records loaded on demand": {
			describe: onDemand,
			apply:    `(call $load @scratch (i32.const 0)) (i32.store @size (i32.const 1))`,
			want:     "0:1",
		},
		"dense edits keep the order": {
			before:   func(c *host.Candidates) { c.KeepTop(3) },
			describe: onDemand,
			apply:    loadDense + `(f32.store @scratch (f32.const 9)) (i32.store @selected (i32.const 2))`,
			want:     "1:3 2:2* 0:9",
		},
		"a dense cut": {describe: onDemand, apply: loadDense + `(i32.store @size (i32.const 2))`, want: "0:1 1:3"},
	} {
		t.Run(name, func(t *testing.T) {
			c := row(t)
			if test.before != nil {
				test.before(c)
			}
			stage := guest{describe: test.describe, apply: test.apply}.start(t, nil, host.Env{})
			require.NoError(t, stage.Apply(t.Context(), c))
			assert.Equal(t, test.want, show(c))
		})
	}
}

func TestFaults(t *testing.T) {
	for want, g := range map[string]guest{
		"token 9 was not among the candidates":     {apply: `(i32.store @data (i32.const 9))`},
		"token 1 appears twice":                    {apply: `(i32.store @data (i32.const 1))`},
		"token 4 was banned or cut, and came back": {apply: `(f32.store offset=52 @data (f32.const 1))`},
		"the logit of token 0 is NaN":              {apply: `(f32.store offset=4 @data (f32.const nan))`},
		"the logit of token 0 is +Inf":             {apply: `(f32.store offset=4 @data (f32.const inf))`},
		"no candidate is left":                     {apply: `(i32.store @size (i32.const 0))`},
		"size grew from 5 to 6":                    {apply: `(i32.store @size (i32.const 6))`},
		"omitted grew from 0 to 4294967295":        {apply: `(i32.store @omitted (i32.const -1))`},
		"selected is 5, but there are 5 entries":   {apply: `(i32.store @selected (i32.const 5))`},
		"selected is -2":                           {apply: `(i32.store @selected (i32.const -2))`},
		"token 4 cannot be selected":               {apply: `(i32.store @selected (i32.const 4))`},
		"marked as sorted, but entry 1":            {apply: `(i32.store @flags (i32.const 1))`},
		"only the sorted bit may change":           {apply: `(i32.store @flags (i32.const 2))`},
		"the data pointer changed":                 {apply: `(i32.store (local.get $a) @scratch)`},

		"header changed while no entries were loaded": {describe: onDemand, apply: `(i32.store @size (i32.const 1))`},
		"token 0 was banned or cut, and came back": {
			apply: `(call $keep_top (i32.const 1))` + loadDense + `(f32.store @scratch (f32.const 1))`,
		},
		"the logit of token 1 is NaN":     {apply: loadDense + `(f32.store offset=4 @scratch (f32.const nan))`},
		"the logits are marked as sorted": {apply: loadDense + `(i32.store @flags (i32.const 3))`},
		"omitted must stay 0": {
			apply: loadDense + `(i32.store @size (i32.const 4)) (i32.store @omitted (i32.const 1))`,
		},

		"import sort: bad answer":                {apply: `(i32.store @size (i32.const 6)) (call $sort)`},
		"import load: 60 bytes at address 65500": {apply: `(call $load (i32.const 65500) (i32.const 0))`},
		"import load: data is 0":                 {apply: `(call $load (i32.const 0) (i32.const 0))`},
		"import load: dense is 2":                {apply: `(call $load @scratch (i32.const 2))`},
		"import stats: 24 bytes":                 {apply: `(call $stats (i32.const -8))`},
		"import peek_top: 24 bytes":              {apply: `(drop (call $peek_top (i32.const 2) (i32.const -1)))`},
		"import mask: no candidate is left":      {apply: `(call $mask @scratch)`},
		"import keep_above: the logit is NaN":    {apply: `(call $keep_above (f32.const nan))`},
		"import bias: delta is +Inf":             {apply: `(call $bias (i32.const 0) (f32.const inf))`},
		"import select: token 7":                 {apply: `(call $select (i32.const 7))`},
		"import log: 4294967295 bytes":           {apply: `(call $log (i32.const 1) (i32.const -1))`},
		"sampler_apply: wasm error: unreachable": {apply: `unreachable`},
		"out of bounds memory access":            {apply: `(drop (i32.load (i32.const -4)))`},
		"sampler_apply: failed with status 3":    {apply: `(return (i32.const 3))`},
		"sampler_apply: too hot (status 1)": {
			texts: []string{"too\nhot"}, apply: `(call $error @text0) (return (i32.const 1))`,
		},
	} {
		t.Run(want, func(t *testing.T) {
			stage := g.start(t, nil, host.Env{})
			err := stage.Apply(t.Context(), row(t))
			require.ErrorContains(t, err, want)
			assert.NotContains(t, err.Error(), "\n")
			require.ErrorIs(t, stage.Accept(t.Context(), 0), err, "a faulted instance is never called again")
		})
	}
}
