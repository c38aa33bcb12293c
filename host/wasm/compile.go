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
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/tetratelabs/wazero"

	"github.com/wasmsample/wasmsample/internal/cachedir"
	"github.com/wasmsample/wasmsample/internal/sandbox/contract"
	"github.com/wasmsample/wasmsample/internal/sandbox/meter"
)

// Options say how a module is compiled. The zero value is fine.
type Options struct {
	// CacheDir keeps machine code between processes. That code is trusted, so nobody else may
	// be able to write there. If it is empty or unusable, each process compiles afresh.
	CacheDir string
	// CacheBytes bounds that machine code, of which what was used longest ago goes first. 0 is 1 GiB.
	CacheBytes int64
	Limits     Limits
	// Precompile, if set, gets each module that is not yet in the cache, with options that name a
	// cache. It should call [Precompile] in a process that it can kill, as package apart does, since
	// compiling cannot be interrupted. Only a module for which it succeeds is compiled in this process.
	Precompile func(ctx context.Context, code []byte, options Options) error
}

// machineCode is a compiled module. Each [Module] and each instance is one of its users.
type machineCode struct {
	runtime  wazero.Runtime
	cache    wazero.CompilationCache // may be nil
	compiled wazero.CompiledModule
	users    atomic.Int64

	limits           Limits
	pages, hostBytes uint32 // of a new instance
}

// Precompile puts a module's machine code in options.CacheDir, and runs none of it.
func Precompile(ctx context.Context, code []byte, options Options) error {
	options.Precompile = nil
	c, err := compile(ctx, code, options)
	if err != nil {
		return err
	}
	return c.release()
}

func compile(ctx context.Context, code []byte, options Options) (*machineCode, error) {
	if binary.NativeEndian.Uint16([]byte{1, 0}) != 1 {
		return nil, errors.New("plugins need a little-endian machine")
	}
	options.Limits, _ = options.Limits.Within(Limits{})
	metered, err := bound(code, options.Limits)
	if err != nil {
		return nil, err
	}
	dir, cached := cacheFor(options.CacheDir, metered.Code)
	if dir == "" && options.Precompile != nil {
		options.CacheDir, err = os.MkdirTemp("", "wasmsample")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(options.CacheDir)
		dir, _ = cacheFor(options.CacheDir, metered.Code)
	}
	switch {
	case cached: // so it has been through the steps below
	case options.Precompile != nil:
		err = options.Precompile(ctx, code, options)
	default:
		err = validate(ctx, code)
	}
	if err != nil {
		_ = os.RemoveAll(dir) // a child that was killed may have left part of a file
		return nil, err
	}
	c, err := translate(ctx, metered.Code, wazero.NewRuntimeConfig(), dir)
	if err != nil && dir != "" && ctx.Err() == nil { // the cache may be damaged
		_ = os.RemoveAll(dir) // if it stays, the next load is slow, and no worse
		c, err = translate(ctx, metered.Code, wazero.NewRuntimeConfig(), "")
	} else if err == nil && dir != "" && !cached {
		_ = os.WriteFile(filepath.Join(dir, marker()), nil, 0o600) // without it, the next load is slow
		cachedir.PruneCompiled(options.CacheDir, options.CacheBytes)
	}
	if err == nil {
		c.limits, c.pages, c.hostBytes = options.Limits, metered.MemoryPages, metered.HostBytes
	}
	return c, err
}

// bound refuses what would cost too much to compile or to start, and meters the rest.
func bound(code []byte, limits Limits) (metered meter.Module, err error) {
	if !bytes.HasPrefix(code, []byte("\x00asm")) {
		return metered, errors.New("not a WebAssembly module in the binary format")
	}
	if int64(len(code)) > limits.ModuleSize {
		return metered, limits.over("the module is over", "module_size")
	}
	if contract.IsExtism(code) {
		return metered, errors.New("it is an Extism plugin, which package extism compiles")
	}
	metered, err = meter.Rewrite(code, meter.Limits{Table: uint64(limits.Table), Effort: uint64(limits.CompileEffort)})
	if err != nil {
		return metered, fmt.Errorf("cannot compile the module: %w", err)
	}
	if start := int64(metered.MemoryPages) * pageSize; start > min(limits.Memory, maxMemory) {
		return metered, limits.over("the module starts with "+size.format(start)+", which is over", "memory")
	}
	return metered, nil
}

// cacheFor returns a module's own folder, or "" if it cannot have one, and whether that is filled.
func cacheFor(root string, metered []byte) (dir string, filled bool) {
	digest := sha256.Sum256(metered)
	dir = filepath.Join(root, hex.EncodeToString(digest[:]))
	if root == "" || os.MkdirAll(dir, 0o700) != nil {
		return "", false
	}
	cachedir.MarkUsed(dir)
	_, err := os.Stat(filepath.Join(dir, marker()))
	return dir, err == nil
}

// marker names the file that says that this wazero has compiled a module to the end.
var marker = sync.OnceValue(func() string {
	name := "compiled-" + runtime.GOARCH
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, dependency := range info.Deps {
			if dependency.Path == "github.com/tetratelabs/wazero" {
				name += "-" + dependency.Version
			}
		}
	}
	return name
})

// validate checks the module as its author wrote it, so that the rewrite can make no invalid module
// valid. wazero cannot only validate, but its interpreter does little more.
func validate(ctx context.Context, code []byte) error {
	c, err := translate(ctx, meter.WithoutCustomSections(code), wazero.NewRuntimeConfigInterpreter(), "")
	if err != nil {
		return err
	}
	return c.release()
}

func translate(ctx context.Context, code []byte, config wazero.RuntimeConfig, cacheDir string) (c *machineCode, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	c = new(machineCode)
	if cacheDir != "" {
		c.cache, err = wazero.NewCompilationCacheWithDir(cacheDir)
		if err != nil {
			return nil, err
		}
		config = config.WithCompilationCache(c.cache)
	}
	c.runtime = wazero.NewRuntimeWithConfig(ctx, config.WithDebugInfoEnabled(false))
	c.retain()
	defer func() {
		if r := recover(); r != nil { // wazero panics on some malformed input
			err = fmt.Errorf("%v", r)
		}
		if err != nil {
			c, err = nil, errors.Join(fmt.Errorf("cannot compile the module: %s", contract.Summary(err)), c.release())
		}
	}()
	c.compiled, err = c.runtime.CompileModule(ctx, code)
	return c, err
}

// retain adds a user. The caller must be one already.
func (c *machineCode) retain() { c.users.Add(1) }

func (c *machineCode) release() error {
	if c.users.Add(-1) > 0 {
		return nil
	}
	err := c.runtime.Close(context.Background())
	if c.cache != nil {
		err = errors.Join(err, c.cache.Close(context.Background()))
	}
	return err
}
