package manifest_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/host/wasm"
	"github.com/wasmsample/wasmsample/internal/testenv"
	"github.com/wasmsample/wasmsample/internal/vocab/synthetic"
	"github.com/wasmsample/wasmsample/manifest"
)

type (
	guest  = testenv.Guest
	bodies = map[string]string
)

const spin = "(loop (br 0))"

func forever(body string) string { return "(loop " + body + " (br 0))" }

func wasi(name, params string) string {
	return fmt.Sprintf(`(import "wasi_snapshot_preview1" %q (func $%[1]s (param %s) (result i32)))`, name, params)
}

func withWASI(name, params, apply string) guest {
	return guest{Imports: wasi(name, params), Bodies: bodies{"apply": apply}}
}

// A misdeed has a fault of a cause, or of a limit, in a call. One with no call is refused at load.
type misdeed struct {
	guest            guest
	call, kind, says string
	limits           string
}

const (
	// Under these, fuel runs out first on any machine.
	modest = "fuel: 2e7, start_fuel: 2e7, timeout: 1h, start_timeout: 1h, memory: 4MiB"
	hasty  = "fuel: 1e18, start_fuel: 1e18, sequence_fuel: 1e18, timeout: 20ms, start_timeout: 20ms"
	apply  = "sampler_apply"
	bad    = string(wasm.BadAnswer)
)

func misdeeds() map[string]misdeed {
	does := testenv.Applying
	all := map[string]misdeed{
		"a loop without limit of fuel": {does(spin), apply, "timeout", "ran past the timeout limit of 20ms", hasty},
		"the same in starting":         {guest{Bodies: bodies{"init": spin}}, "sampler_init", "start_timeout", "start_timeout limit", hasty},
		"a host call for ever":         {does(forever("(call $sort)")), apply, "timeout", "timeout limit", hasty},
		"a loop by table":              {does("(loop (block (br_table 0 1 (i32.const 1))))"), apply, "fuel", "used up the fuel limit of 20000000", ""},
		"a loop by condition":          {does("(loop (if (i32.const 1) (then (br_if 1 (i32.const 1)))))"), apply, "fuel", "fuel", ""},
		"a little on every call": {
			does("(local $i i32) (loop (br_if 0 (i32.ne (i32.const 1000) (local.tee $i (i32.add (local.get $i) (i32.const 1))))))"),
			apply, "sequence_fuel", "sequence_fuel limit of 20000", "sequence_fuel: 20000",
		},
		"a tree of calls": {guest{Bodies: bodies{"apply": "(call $f (i32.const 99))"}, More: `(func $f (param i32)
			(if (local.get 0) (then (call $f (i32.sub (local.get 0) (i32.const 1))) (call $f (i32.sub (local.get 0) (i32.const 1))))))`}, apply, "fuel", "fuel", ""},
		"recursion by table": {guest{Bodies: bodies{"apply": "(call $f)"}, More: "(table funcref (elem $f)) (func $f (call_indirect (i32.const 0)))"}, apply, "stack", "stack limit of 4 MiB", ""},

		"a flood of fills":   {does(forever("(memory.fill @scratch (i32.const 0) (i32.const 1000))")), apply, "fuel", "fuel", ""},
		"a flood of copies":  {does(forever("(memory.copy @scratch (i32.const 0) (i32.const 1000))")), apply, "fuel", "fuel", ""},
		"a flood of inits":   {guest{Bodies: bodies{"apply": forever("(memory.init $d @scratch (i32.const 0) (i32.const 3))")}, More: `(data $d "abc")`}, apply, "fuel", "fuel", ""},
		"one vast fill":      {does("(memory.fill (i32.const 0) (i32.const 0) (i32.const -1))"), apply, "fuel", "fuel", ""},
		"a flood of sorts":   {does(forever("(call $sort)")), apply, "fuel", "fuel", ""},
		"a flood of loads":   {does(forever("(call $load @data (i32.const 1))")), apply, "fuel", "fuel", ""},
		"a flood of lines":   {does(forever("(call $log (i32.const 0) (i32.const 60000))")), apply, "fuel", "fuel", ""},
		"a flood of draws":   {does(forever("(drop (call $random_u32))")), apply, "fuel", "fuel", ""},
		"a flood of names":   {does(forever("(drop (call $param_number (i32.const 0) (i32.const 60000)))")), apply, "fuel", "fuel", ""},
		"a flood of entropy": {withWASI("random_get", "i32 i32", forever("(drop (call $random_get (i32.const 1024) (i32.const 999)))")), apply, "fuel", "fuel", ""},
		"a flood of writes":  {withWASI("fd_write", "i32 i32 i32 i32", forever("(drop (call $fd_write (i32.const 2) (i32.const 1024) (i32.const 99) @scratch))")), apply, "fuel", "fuel", ""},
		"sleep for ever": {withWASI("poll_oneoff", "i32 i32 i32 i32", "(i64.store (i32.const 1048) (i64.const -1))"+
			forever("(drop (call $poll_oneoff (i32.const 1024) @scratch (i32.const 1) (i32.const 3000)))")), apply, "fuel", "fuel", ""},
		"a long text to tokenize": {does("(drop (call $tokenize (i32.const 0) (i32.const 60000) (i32.const 0) @scratch (i32.const 0)))"), apply, bad, "over the limit of 4096", ""},

		"a memory bomb":       {does("(loop (br_if 0 (i32.ge_s (memory.grow (i32.const 1)) (i32.const 0)))) unreachable"), apply, "memory", "memory limit of 4 MiB", ""},
		"a vast state":        {guest{Bodies: bodies{"clone": "(return (i64.const 60000))"}}, "sampler_clone", "state", "state limit of 1000 B", "state: 1000"},
		"a table bomb":        {guest{More: "(table 100000000 funcref)"}, "", "", "over the table limit of 100000", ""},
		"a table that grows":  {guest{More: "(table 1 funcref)", Bodies: bodies{"apply": "(drop (table.grow 0 (table.get 0 (i32.const 0)) (i32.const 99999999)))"}}, "", "", "it uses table.get", ""},
		"a flood of refs":     {guest{More: "(elem declare func $show)", Bodies: bodies{"apply": forever("(drop (ref.func $show))")}}, "", "", "it uses ref.func", ""},
		"a large module":      {guest{}, "", "", "over the module_size limit of 100 B", "module_size: 100"},
		"a foreign import":    {guest{Imports: `(import "env" "system" (func))`}, "", "", `imports "env.system"`, ""},
		"an invented WASI":    {guest{Imports: wasi("sock_connect", "i32")}, "", "", `imports "wasi_snapshot_preview1.sock_connect"`, ""},
		"an imported global":  {guest{Imports: `(import "wasmsample" "fuel" (global (mut i64)))`}, "", "", "which is not a function", ""},
		"the counter's index": {does(forever("(global.set 1 (i64.const 999999))")), "", "", "it names global 1, but has only 1", ""},
		"the counter's name":  {guest{More: `(global (export "wasmsample:fuel") (mut i64) (i64.const 0))`}, "", "", "is reserved", ""},
		"the meter's import":  {guest{Imports: `(import "wasmsample:meter" "refuel" (func))`}, "", "", "is reserved", ""},
		"the meter's helper":  {does("(drop (call 29 (i32.const 0)))"), "", "", "it names function 29, but has only 29", ""},

		"a slow pattern": {guest{Describe: `{"params": {"properties": {"pattern": {"items": {"anyOf": [{"pattern": "a"}]}}}}}`}, "", "", "pattern and patternProperties are not supported", ""},
		"a vast schema":  {guest{Describe: `{"params": {"allOf": [` + strings.Repeat("{},", 9000) + `{}]}}`}, "", "", "over the limit of 2000", ""},

		"a wild store":     {does("(i32.store (i32.const -4) (i32.const 0))"), apply, "trap", "out of bounds memory access", ""},
		"a trap":           {does("(call $error (i32.const 0) (i32.const 4)) (drop (i32.div_u (i32.const 1) (i32.const 0)))"), apply, "trap", "divide by zero, after writing: test", ""},
		"an exit":          {guest{Imports: `(import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))`, Bodies: bodies{"apply": "(call $exit (i32.const 0))"}}, apply, "trap", "exited with code 0", ""},
		"a status":         {does("(return (i32.const 3))"), apply, "failure", "status 3", ""},
		"a wild pointer":   {does("(call $stats (i32.const -8))"), apply, bad, "outside the plugin's memory", ""},
		"a wild length":    {does("(call $log (i32.const 8) (i32.const -1))"), apply, bad, "outside the plugin's memory", ""},
		"a wild vector":    {withWASI("fd_write", "i32 i32 i32 i32", "(drop (call $fd_write (i32.const 1) (i32.const -8) (i32.const 2) @scratch))"), apply, bad, "outside", ""},
		"a wild state":     {guest{Bodies: bodies{"clone": "(return (i64.const -1))"}}, "sampler_clone", bad, "outside the plugin's memory", ""},
		"a wild buffer":    {guest{Bodies: bodies{"alloc": "(return (i32.const -16))"}}, "sampler_alloc", bad, "outside the plugin's memory", ""},
		"a moved buffer":   {does("(i32.store (local.get $a) (i32.const 16))"), apply, bad, "the data pointer changed", ""},
		"more entries":     {does("(i32.store @size (i32.const -1))"), apply, bad, "size grew", ""},
		"no entries":       {does("(i32.store @size (i32.const 0))"), apply, bad, "no candidate is left", ""},
		"an invented id":   {does("(i32.store @data (i32.const 99999))"), apply, bad, "token 99999 was not among", ""},
		"a repeated id":    {does("(i32.store @data (i32.const 1))"), apply, bad, "token 1 appears twice", ""},
		"a revived id":     {does("(f32.store offset=40 @data (f32.const 50))"), apply, bad, "token 3 was banned or cut, and came back", ""},
		"NaN":              {does("(f32.store offset=4 @data (f32.const nan))"), apply, bad, "is NaN", ""},
		"infinity":         {does("(f32.store offset=4 @data (f32.const inf))"), apply, bad, "is +Inf", ""},
		"a false order":    {does("(i32.store @flags (i32.const 1))"), apply, bad, "marked as sorted", ""},
		"a wild selection": {does("(i32.store @selected (i32.const 99999))"), apply, bad, "selected is 99999", ""},
	}
	for kind, body := range map[string]string{"fuel": spin, "stack": "(call $again)"} {
		const again = "(func $again (call $again))"
		starting := strings.Replace(kind, "fuel", "start_fuel", 1)
		all[kind+" in the start function"] = misdeed{guest{More: again + "(func $s " + body + ") (start $s)"}, "start function", starting, starting + " limit", ""}
		all[kind+" in _initialize"] = misdeed{guest{More: again + `(func (export "_initialize") ` + body + ")"}, "_initialize", starting, starting + " limit", ""}
		for export, limit := range map[string]string{
			"name": starting, "describe": starting, "init": starting, "alloc": kind, "apply": kind, "accept": kind, "clone": kind, "reset": kind,
		} {
			all[kind+" in "+export] = misdeed{guest{Bodies: bodies{export: body}, More: again}, "sampler_" + export, limit, limit + " limit", ""}
		}
	}
	return all
}

func serving(code []byte) manifest.Options {
	return manifest.Options{
		Resolve: func(context.Context, string) ([]byte, error) { return code, nil },
		Logger:  slog.New(slog.DiscardHandler),
	}
}

var someRows = func() (rows [][]float32) {
	random := rand.New(rand.NewPCG(5, 5))
	for range 8 {
		rows = append(rows, synthetic.Zipf(random, 300))
	}
	return rows
}()

// live takes a sequence through every call that a chain can make of a stage.
func live(ctx context.Context, recipe *manifest.Recipe) (tokens []host.Token, skipped, err error) {
	chain, err := recipe.NewChain(ctx, 7)
	if err != nil {
		return nil, nil, err
	}
	defer chain.Close()
	var snapshot host.Snapshot
	for _, row := range someRows {
		token, err := chain.Sample(ctx, row)
		err = cmp.Or(err, chain.Accept(ctx, token), chain.Snapshot(ctx, &snapshot))
		if err != nil {
			return nil, nil, err
		}
		tokens = append(tokens, token)
	}
	skipped = chain.Skipped()
	err = chain.Reset(ctx)
	return tokens, cmp.Or(skipped, chain.Skipped()), err
}

const (
	ban  = "{native: logit_bias, params: {bias: {3: false}}}"
	draw = "{native: dist}"
)

// The plugin has no name until the third of these returns.
var startingCalls = []string{"start function", "_initialize", "sampler_name", "sampler_describe", "sampler_init"}

func TestMisbehavingPluginsAreStopped(t *testing.T) {
	healthy := parse(t, "stages: [{wasm: h.wasm}, "+draw+"]", serving(testenv.Applying("(call $keep_top (i32.const 9))").Code(t)))
	usual, _, err := live(t.Context(), healthy)
	require.NoError(t, err)
	without, _, err := live(t.Context(), parse(t, "stages: ["+ban+", "+draw+"]", manifest.Options{}))
	require.NoError(t, err)

	for name, m := range misdeeds() {
		t.Run(name, func(t *testing.T) {
			options := serving(testenv.Assemble(t, m.guest.Text(), "--no-check"))
			try := func(onFault string) (tokens []host.Token, skipped, err error) {
				text := fmt.Sprintf("stages: [%s, {wasm: m.wasm, on_fault: %s, limits: {%s}}, %s]", ban, onFault, cmp.Or(m.limits, modest), draw)
				recipe, err := manifest.Parse(t.Context(), "m.yaml", []byte(text), options)
				if err != nil {
					return nil, nil, err
				}
				defer recipe.Close()
				return live(t.Context(), recipe)
			}
			defer beside(t, func() {
				tokens, _, err := live(t.Context(), healthy)
				assert.Equal(t, usual, tokens, err)
			})()

			_, _, err := try("fail")
			m.check(t, err)
			if tokens, skipped, err := try("skip"); m.call == "" || slices.Contains(startingCalls, m.call) {
				m.check(t, err)
			} else {
				require.NoError(t, err)
				m.check(t, skipped)
				assert.Equal(t, without, tokens)
			}
		})
	}
}

// beside does something again and again, and at least once, until stop.
func beside(t *testing.T, do func()) (stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	var done sync.WaitGroup
	done.Go(func() {
		for do(); ctx.Err() == nil; {
			do()
		}
	})
	return func() {
		cancel()
		done.Wait()
	}
}

func (m misdeed) check(t *testing.T, err error) {
	t.Helper()
	require.ErrorContains(t, err, m.says)
	assert.NotContains(t, err.Error(), "\n")
	fault, isFault := errors.AsType[*wasm.Fault](err)
	require.Equal(t, m.call != "", isFault, err)
	if isFault {
		assert.Equal(t, m.call, fault.Call)
		assert.Equal(t, m.kind, cmp.Or(fault.Limit, string(fault.Cause)))
		assert.Equal(t, fault.Limit != "", fault.Cause == wasm.OverLimit)
		assert.Equal(t, !slices.Contains(startingCalls[:3], m.call), fault.Plugin == "test")
	}
}
