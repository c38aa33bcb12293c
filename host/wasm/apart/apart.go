// Package apart compiles a plugin in a child process. Compiling cannot be interrupted, and the
// estimate of its effort could be wrong, so only a process that can be killed gives a hard limit.
package apart

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"runtime/metrics"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/wasmsample/wasmsample/host/wasm"
)

// jobVariable holds a child's job. The module comes on its standard input.
const jobVariable = "WASMSAMPLE_COMPILE_JOB"

// A Compiler runs this program again as a child. The program must call [Serve] first thing in main.
type Compiler struct {
	// Timeout is a minute if it is 0.
	Timeout time.Duration
	// Memory is in bytes, and 2 GiB if it is 0.
	Memory uint64
}

type job struct {
	Compiler
	CacheDir   string
	CacheBytes int64
	Limits     wasm.Limits
}

// Precompile fills the cache from a child process. Use it as the Precompile field of [wasm.Options].
func (c Compiler) Precompile(ctx context.Context, code []byte, options wasm.Options) error {
	c.Timeout = cmp.Or(c.Timeout, time.Minute)
	c.Memory = cmp.Or(c.Memory, 2<<30)
	program, err := self()
	if err != nil {
		return err
	}
	description, err := json.Marshal(job{
		Compiler:   c,
		CacheDir:   options.CacheDir,
		CacheBytes: options.CacheBytes,
		Limits:     options.Limits,
	})
	if err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	var childError strings.Builder
	child := exec.CommandContext(limited, program)
	child.Env = append(os.Environ(), jobVariable+"="+string(description))
	child.Stdin = bytes.NewReader(code)
	child.Stdout = &childError
	err = child.Run()
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case limited.Err() != nil:
		return fmt.Errorf("compiling ran past the compile timeout of %v", c.Timeout)
	case childError.Len() > 0:
		return errors.New(childError.String())
	default:
		return fmt.Errorf("the process that compiles failed: %w", err)
	}
}

// self returns the path of the running program. On Linux that works even if its file has been replaced.
func self() (string, error) {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe", nil
	}
	return os.Executable()
}

// Serve does a child's job and exits. In any other process it returns at once.
func Serve() {
	description := os.Getenv(jobVariable)
	if description == "" {
		return
	}
	if err := runJob(description); err != nil {
		fmt.Print(err)
		os.Exit(1)
	}
	os.Exit(0)
}

// runJob returns when compiling ends or passes a limit, whichever is first.
func runJob(description string) error {
	var j job
	if err := json.Unmarshal([]byte(description), &j); err != nil {
		return err
	}
	outcome := make(chan error)
	go func() { outcome <- j.compile() }()
	go func() { outcome <- j.watch() }()
	return <-outcome
}

func (j job) compile() error {
	code, err := io.ReadAll(os.Stdin)
	if err != nil {
		return err
	}
	// A worker's panic cannot be recovered, but here it ends only the child.
	ctx := experimental.WithCompilationWorkers(context.Background(), min(runtime.GOMAXPROCS(0), 4))
	return wasm.Precompile(ctx, code, wasm.Options{CacheDir: j.CacheDir, CacheBytes: j.CacheBytes, Limits: j.Limits})
}

// watch returns when a limit is passed. It checks the time too, in case the parent has been killed.
func (j job) watch() error {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	for start := time.Now(); time.Since(start) < j.Timeout+time.Second; time.Sleep(5 * time.Millisecond) {
		metrics.Read(samples)
		total, released := samples[0].Value.Uint64(), samples[1].Value.Uint64()
		if total-released > j.Memory {
			return fmt.Errorf("compiling took more than the limit of %s of memory", humanize.IBytes(j.Memory))
		}
	}
	return errors.New("compiling ran out of time")
}
