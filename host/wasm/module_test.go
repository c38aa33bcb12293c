package wasm_test

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/host/wasm"
	"github.com/wasmsample/wasmsample/internal/testenv"
)

func edited(old, replacement string) string {
	return strings.Replace(guest{}.text(), old, replacement, 1)
}

func withInit(body string) string {
	return guest{more: `(func (export "sampler_init") (param i32 i32) (result i32) ` + body + ` (i32.const 0))`}.text()
}

func TestModulesThatBreakTheContract(t *testing.T) {
	// A program's runtime is started by _start, so its other exports trap.
	program := strings.Replace(guest{more: `(func (export "_start"))`}.text(), "(i64.const 4)", "unreachable", 1)
	for want, text := range map[string]string{
		"it does not export sampler_abi_v1":            edited("sampler_abi_v1", "sampler_abi_v2"),
		"it does not export memory":                    edited(`(export "memory")`, ""),
		"export sampler_name is () -> (i32)":           edited(`i64) (i64.const 4)`, `i32) (i32.const 4)`),
		"has state and must also export sampler_init":  guest{more: `(func (export "sampler_reset"))`}.text(),
		`imports "env.sort", which is not part of`:     edited(`"wasmsample" "sort"`, `"env" "sort"`),
		`imports "wasmsample.open"`:                    edited(`"sort"`, `"open"`),
		"import sort is (i32) -> (), but must be () -": edited(`(func $sort)`, `(func $sort (param i32))`),
		"a name is 1 to 64 bytes of printable UTF-8":   edited(`"test"`, `"\1b[2J"`),
		"sampler_name: 4294967295 bytes":               edited(`(i64.const 4)`, `(i64.const 0xffffffff)`),
		"gave JSON that is not valid":                  guest{describe: `{"on_demand": 1}`}.text(),
		"$ref is not supported":                        guest{describe: `{"params": {"$ref": "#"}}`}.text(),
		"start function: wasm error":                   guest{more: `(func $start unreachable) (start $start)`}.text(),
		"over the memory limit of 64 MiB":              edited(`(export "memory") 1`, `(export "memory") 5000`),
		"sampler_init: failed with status 2":           withInit(`(return (i32.const 2))`),
		"import sort: it may be called only within":    withInit(`(call $sort)`),
		"import random_u32: it may be called only":     withInit(`(drop (call $random_u32))`),
		"overlaps space that it gave before":           edited(`(global.set $free`, `(drop`),
		"-buildmode=c-shared":                          program,
		"sampler_alloc: no room for 20 bytes":          edited(`(i32.const 4096)`, `(i32.const 0)`),
		"address 4100 is not a multiple of 16":         edited(`(i32.const 4096)`, `(i32.const 4100)`),
		"sampler_alloc: 20 bytes at address 65536":     edited(`(i32.const 4096)`, `(i32.const 65536)`),
	} {
		t.Run(want, func(t *testing.T) {
			err := tryOut(t, testenv.Assemble(t, text), wasm.Options{})
			require.ErrorContains(t, err, want)
			assert.NotContains(t, err.Error(), "\n")
		})
	}
}

// tryOut returns the first error in compiling, starting and applying a module.
func tryOut(t *testing.T, code []byte, options wasm.Options) error {
	t.Helper()
	module, err := wasm.Compile(t.Context(), code, options)
	if err != nil {
		return err
	}
	defer module.Close()
	stage, err := module.NewStage(t.Context(), nil, host.Env{}, 0)
	if err != nil {
		return err
	}
	defer stage.Close()
	return stage.Apply(t.Context(), row(t))
}

func TestATruncatedModuleIsAnError(t *testing.T) {
	code := testenv.Assemble(t, guest{}.text())
	for length := range code {
		require.Error(t, tryOut(t, code[:length], wasm.Options{}), "%d bytes", length)
	}
}

func TestMemoryIsLimited(t *testing.T) {
	const growOrFail = `(if (i32.lt_s (memory.grow (i32.const 2)) (i32.const 0)) (then (return (i32.const 7))))`
	code := testenv.Assemble(t, guest{apply: growOrFail}.text())
	require.NoError(t, tryOut(t, code, wasm.Options{Limits: wasm.Limits{Memory: 3 << 16}}))
	require.ErrorContains(t, tryOut(t, code, wasm.Options{Limits: wasm.Limits{Memory: 3<<16 - 1}}), "status 7")
}

func TestTheCacheIsFilledAndNeverAnObstacle(t *testing.T) {
	code := testenv.Assemble(t, guest{}.text())
	dir := t.TempDir()
	require.NoError(t, tryOut(t, code, wasm.Options{CacheDir: dir}))
	entries, err := fs.Glob(os.DirFS(dir), "*/*/*")
	require.NoError(t, err)
	require.Len(t, entries, 1)
	entry := filepath.Join(dir, entries[0])
	whole, err := os.ReadFile(entry)
	require.NoError(t, err)

	require.NoError(t, os.Truncate(entry, int64(len(whole)/2)))
	for range 2 { // the first drops the damaged entry, and the second writes it again
		require.NoError(t, tryOut(t, code, wasm.Options{CacheDir: dir}))
	}
	repaired, err := os.ReadFile(entry)
	require.NoError(t, err)
	assert.Len(t, repaired, len(whole))

	require.NoError(t, tryOut(t, code, wasm.Options{CacheDir: entry}), "the cache is a file")
}

func TestParametersFollowThePluginsSchema(t *testing.T) {
	module := compile(t, testenv.Assemble(t, guest{
		describe: `{"params": {"properties": {"keep": {"type": "integer", "minimum": 1, "default": 2}}}}`,
		texts:    []string{"keep"},
		apply:    `(call $keep_top (i32.trunc_f64_s (call $param_number @text0)))`,
	}.text()))
	c := row(t)
	require.NoError(t, start(t, module, nil, host.Env{}).Apply(t.Context(), c))
	assert.Equal(t, 2, c.Len())

	_, err := module.Prepare(t.Context(), host.Params{"keep": 0}, host.Env{})
	require.EqualError(t, err, `parameter "keep" must be a whole number of at least 1, but is 0`)
	_, err = module.Prepare(t.Context(), host.Params{"kep": 1}, host.Env{})
	require.ErrorContains(t, err, `did you mean "keep"?`)
}

func TestStagesOutliveTheirModule(t *testing.T) {
	module := compile(t, testenv.Assemble(t, guest{}.text()))
	stage := start(t, module, nil, host.Env{})
	require.NoError(t, module.Close())
	_, err := module.NewStage(t.Context(), nil, host.Env{}, 0)
	require.EqualError(t, err, "the module is closed")
	clone, err := stage.Clone(t.Context())
	require.NoError(t, err)
	require.NoError(t, stage.Close())
	require.NoError(t, clone.Apply(t.Context(), row(t)))
	require.NoError(t, clone.Close())

	require.EqualError(t, clone.Apply(t.Context(), row(t)), "the stage is closed")
	require.EqualError(t, clone.Reset(t.Context()), "the stage is closed")
}

func TestTheCacheDropsWhatWasUsedLongestAgo(t *testing.T) {
	root := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(root, "notes"), 0o700))
	use := func(body string, limit int64) (cached bool) {
		cached = true
		module, err := wasm.Compile(t.Context(), testenv.Applying(body).Code(t), wasm.Options{
			CacheDir: root, CacheBytes: limit,
			Precompile: func(ctx context.Context, code []byte, options wasm.Options) error {
				cached = false
				return wasm.Precompile(ctx, code, options)
			},
		})
		require.NoError(t, err)
		require.NoError(t, module.Close())
		time.Sleep(20 * time.Millisecond) // a file's time is coarse
		return cached
	}
	use("(call $sort)", 0)
	var entryBytes int64
	require.NoError(t, filepath.Walk(root, func(_ string, file os.FileInfo, err error) error {
		if err == nil && !file.IsDir() {
			entryBytes += file.Size()
		}
		return err
	}))
	use("(call $softmax)", 0)
	use("(call $sort)", 0)
	use("(call $sort) (call $sort)", entryBytes*5/2)
	assert.True(t, use("(call $sort)", 0))
	assert.False(t, use("(call $softmax)", 0))
	assert.DirExists(t, filepath.Join(root, "notes"))
}
