// Package wasm runs a WebAssembly module as a sampling stage, on wazero. docs/abi.md specifies
// what the module must export and may import.
//
// A plugin reaches nothing outside its own memory, and each of its answers is checked. Its
// running time is not bounded.
package wasm

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/params"
)

// DefaultMemoryLimit bounds an instance's memory, in bytes, unless [Options] say otherwise.
const DefaultMemoryLimit = 256 << 20

const pageSize = 64 << 10

// Options say how a module is compiled. The zero value is fine.
type Options struct {
	// CacheDir keeps machine code between processes. That code is trusted, so nobody else may
	// be able to write there. If it is empty or unusable, each process compiles afresh.
	CacheDir string
	// MemoryLimit bounds each instance's memory, in bytes. It is rounded down to 64 KiB pages.
	MemoryLimit uint64
}

// A Module is a compiled plugin. It is safe for concurrent use.
type Module struct {
	runtime  wazero.Runtime
	cache    wazero.CompilationCache // may be nil
	compiled wazero.CompiledModule

	name     string
	schema   *params.Schema
	onDemand bool
	selects  *bool // nil if the plugin does not say

	mu     sync.Mutex
	stages int
	closed bool
}

// Compile checks a module against the ABI, and turns it into machine code.
func Compile(ctx context.Context, code []byte, options Options) (*Module, error) {
	if binary.NativeEndian.Uint16([]byte{1, 0}) != 1 {
		return nil, errors.New("plugins need a little-endian machine")
	}
	if !bytes.HasPrefix(code, []byte("\x00asm")) {
		return nil, errors.New("not a WebAssembly module in the binary format")
	}
	m, err := compileCached(ctx, code, options)
	if err != nil {
		return nil, fmt.Errorf("cannot compile the module: %s", summary(err))
	}
	if err := m.link(ctx); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

// compileCached never fails on account of the cache, and drops an entry that is damaged.
func compileCached(ctx context.Context, code []byte, options Options) (*Module, error) {
	if options.CacheDir == "" {
		return compile(ctx, code, options, nil)
	}
	digest := sha256.Sum256(code)
	dir := filepath.Join(options.CacheDir, hex.EncodeToString(digest[:]))
	if cache, err := wazero.NewCompilationCacheWithDir(dir); err == nil {
		if m, err := compile(ctx, code, options, cache); err == nil {
			return m, nil
		}
		_ = os.RemoveAll(dir) // if it stays, the next load is slow, and no worse
	}
	return compile(ctx, code, options, nil)
}

func compile(ctx context.Context, code []byte, options Options, cache wazero.CompilationCache) (m *Module, err error) {
	limit := options.MemoryLimit
	if limit == 0 {
		limit = DefaultMemoryLimit
	}
	const mostPages = 1<<16 - 1 // so that the size in bytes fits 32 bits
	config := wazero.NewRuntimeConfig().WithDebugInfoEnabled(false).WithMemoryLimitPages(uint32(min(limit/pageSize, mostPages)))
	if cache != nil {
		config = config.WithCompilationCache(cache)
	}
	m = &Module{runtime: wazero.NewRuntimeWithConfig(ctx, config), cache: cache}
	defer func() {
		if r := recover(); r != nil { // wazero panics on some malformed input
			err = fmt.Errorf("%v", r)
		}
		if err != nil {
			m, err = nil, errors.Join(err, m.Close())
		}
	}()
	m.compiled, err = m.runtime.CompileModule(ctx, code)
	return m, err
}

// link provides the imports, and asks a throwaway instance what it is.
func (m *Module) link(ctx context.Context) error {
	if err := checkExports(m.compiled); err != nil {
		return err
	}
	if err := checkImports(m.compiled); err != nil {
		return err
	}
	if _, err := wasi_snapshot_preview1.Instantiate(ctx, m.runtime); err != nil {
		return err
	}
	if err := provideImports(ctx, m.runtime); err != nil {
		return err
	}
	probe, err := instantiate(ctx, &settings{module: m}, nil)
	if err != nil {
		return err
	}
	err = m.describe(ctx, probe)
	if err != nil && probe.lookUp("_start").exists() && !probe.lookUp(exportInitialize).exists() {
		err = fmt.Errorf("%w; it was built as a program, but must be a library (in Go, with -buildmode=c-shared)", err)
	}
	return errors.Join(err, probe.close())
}

// A Description is what a plugin says of itself.
type Description struct {
	Name string
	// Selects says whether the plugin chooses the token. It is nil if the plugin does not say.
	Selects *bool
}

// Describe returns what the plugin says of itself.
func (m *Module) Describe() Description {
	d := Description{Name: m.name}
	if m.selects != nil {
		d.Selects = new(*m.selects)
	}
	return d
}

// NewStage starts one instance of the plugin.
func (m *Module) NewStage(ctx context.Context, given host.Params, env host.Env, seed int64) (host.Stage, error) {
	settings, err := m.settings(given, env)
	if err != nil {
		return nil, err
	}
	return settings.newStage(ctx, seed)
}

// Prepare validates the parameters once, and tries them on an instance, for starting the plugin
// in many sequences. Each stage that the factory makes is a fresh instance.
func (m *Module) Prepare(ctx context.Context, given host.Params, env host.Env) (host.Factory, error) {
	settings, err := m.settings(given, env)
	if err != nil {
		return nil, err
	}
	trial := *settings
	trial.env.Logger = nil
	stage, err := trial.newStage(ctx, 0)
	if err != nil {
		return nil, err
	}
	return settings.newStage, stage.Close()
}

func (m *Module) settings(given host.Params, env host.Env) (*settings, error) {
	values, err := m.schema.Validate(given)
	return &settings{module: m, params: values, env: env}, err
}

// Close frees the machine code, once the last stage made from it is closed too. Until then
// those stages can still be used and cloned.
func (m *Module) Close() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return nil
	}
	m.closed = true
	return m.freeIfUnused()
}

// retain keeps the code alive for one more stage.
func (m *Module) retain(forClone bool) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed && (!forClone || m.stages == 0) {
		return errors.New("the module is closed")
	}
	m.stages++
	return nil
}

func (m *Module) release() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stages--
	return m.freeIfUnused()
}

func (m *Module) freeIfUnused() error {
	if !m.closed || m.stages > 0 {
		return nil
	}
	err := m.runtime.Close(context.Background())
	if m.cache != nil {
		err = errors.Join(err, m.cache.Close(context.Background()))
	}
	return err
}
