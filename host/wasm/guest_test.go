package wasm_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/host/wasm"
	"github.com/wasmsample/wasmsample/internal/testenv"
)

var banned = float32(math.Inf(-1))

// A guest is a plugin in the text format. Its memory holds the name at 0, the description at 64,
// the texts at 1024, 1088 and so on, scratch space at 2048 and allocations from 4096.
type guest struct {
	describe string
	texts    []string
	apply    string // the body, in which $a points to the header
	more     string // further functions
}

const onDemand = `{"on_demand": true}`

const guestImports = `
(import "wasmsample" "load" (func $load (param i32 i32)))
(import "wasmsample" "max_logit" (func $max_logit (result f32)))
(import "wasmsample" "stats" (func $stats (param i32)))
(import "wasmsample" "peek_top" (func $peek_top (param i32 i32) (result i32)))
(import "wasmsample" "softmax" (func $softmax))
(import "wasmsample" "sort" (func $sort))
(import "wasmsample" "keep_above" (func $keep_above (param f32)))
(import "wasmsample" "keep_top" (func $keep_top (param i32)))
(import "wasmsample" "bias" (func $bias (param i32 f32)))
(import "wasmsample" "mask" (func $mask (param i32)))
(import "wasmsample" "select" (func $select (param i32)))
(import "wasmsample" "random_u32" (func $random_u32 (result i32)))
(import "wasmsample" "param_number" (func $param_number (param i32 i32) (result f64)))
(import "wasmsample" "param_text" (func $param_text (param i32 i32 i32 i32) (result i32)))
(import "wasmsample" "vocab_size" (func $vocab_size (result i32)))
(import "wasmsample" "context_size" (func $context_size (result i32)))
(import "wasmsample" "token_flags" (func $token_flags (param i32) (result i32)))
(import "wasmsample" "token_piece" (func $token_piece (param i32 i32 i32) (result i32)))
(import "wasmsample" "tokenize" (func $tokenize (param i32 i32 i32 i32 i32) (result i32)))
(import "wasmsample" "gauge" (func $gauge (param i32 i32 f64)))
(import "wasmsample" "log" (func $log (param i32 i32)))
(import "wasmsample" "error" (func $error (param i32 i32)))`

const guestBase = `
(memory (export "memory") 1)
(data (i32.const 0) "test")
(global $free (mut i32) (i32.const 4096))
(func (export "sampler_abi_v1"))
(func (export "sampler_name") (result i64) (i64.const 4))
(func (export "sampler_alloc") (param $size i32) (result i32)
  (global.get $free)
  (global.set $free (i32.and (i32.const -16) (i32.add (i32.add (global.get $free) (i32.const 15)) (local.get $size)))))
(func $show (param f64) (call $gauge (i32.const 0) (i32.const 4) (local.get 0)))
(func $show_i32 (param i32) (call $show (f64.convert_i32_s (local.get 0))))
(func $show_f32 (param f32) (call $show (f64.promote_f32 (local.get 0))))`

// shorthand spells out the header's fields, and the address of the entries.
var shorthand = strings.NewReplacer(
	"@data", "(i32.load (local.get $a))",
	"@size", "offset=4 (local.get $a)",
	"@selected", "offset=8 (local.get $a)",
	"@flags", "offset=12 (local.get $a)",
	"@omitted", "offset=16 (local.get $a)",
	"@scratch", "(i32.const 2048)")

func (g guest) text() string {
	text := "(module" + guestImports + guestBase + g.more
	if g.describe != "" {
		text += fmt.Sprintf(`(data (i32.const 64) %q) (func (export "sampler_describe") (result i64) (i64.const %d))`, g.describe, 64<<32|len(g.describe))
	}
	apply := g.apply
	for i, t := range g.texts {
		text += fmt.Sprintf(`(data (i32.const %d) %q)`, 1024+64*i, t)
		apply = strings.ReplaceAll(apply, fmt.Sprint("@text", i), fmt.Sprintf("(i32.const %d) (i32.const %d)", 1024+64*i, len(t)))
	}
	return shorthand.Replace(text + `(func (export "sampler_apply") (param $a i32) (result i32) ` + apply + ` (i32.const 0)))`)
}

func compile(t *testing.T, code []byte) *wasm.Module {
	t.Helper()
	module, err := wasm.Compile(t.Context(), code, wasm.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, module.Close()) })
	return module
}

func start(t *testing.T, module *wasm.Module, params host.Params, env host.Env) host.Stage {
	t.Helper()
	stage, err := module.NewStage(t.Context(), params, env, 42)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, stage.Close()) })
	return stage
}

func (g guest) start(t *testing.T, params host.Params, env host.Env) host.Stage {
	t.Helper()
	return start(t, compile(t, testenv.Assemble(t, g.text())), params, env)
}

// row returns candidates whose softmax is 0.0871, 0.6439, 0.2369, 0.0321 and 0.
func row(t *testing.T) *host.Candidates {
	t.Helper()
	c := new(host.Candidates)
	require.NoError(t, c.Reset([]float32{1, 3, 2, 0, banned}))
	return c
}

// show writes candidates as "id:logit", with a star on the selected one.
func show(c *host.Candidates) string {
	var words []string
	selected, _ := c.Selected()
	for _, r := range c.Records() {
		words = append(words, fmt.Sprintf("%d:%v%s", r.ID, r.Logit, map[bool]string{true: "*"}[r.ID == selected]))
	}
	if c.Omitted() > 0 {
		words = append(words, fmt.Sprint("+", c.Omitted()))
	}
	if c.Sorted() {
		words = append(words, "sorted")
	}
	return strings.Join(words, " ")
}
