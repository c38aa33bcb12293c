package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/wasmsample/wasmsample/internal/bench/reference"
	"github.com/wasmsample/wasmsample/internal/testenv"
)

var threads = strconv.Itoa(min(runtime.NumCPU(), 8))

// A server is a child process, with a client for it. For our server, the client has the operator's key.
type server struct {
	client
	cmd   *exec.Cmd
	ended chan struct{}
	// database is our server's SQLite file.
	database string
}

// The tokens that each sequence holds: enough for a short request, and the server's default.
const shortContext, defaultContext = 1024, 4096

func (s *server) residentMiB() (float64, error) { return s.memoryMiB("VmRSS") }
func (s *server) peakMiB() (float64, error)     { return s.memoryMiB("VmHWM") }

// memoryMiB reads a figure that Linux keeps for the process.
func (s *server) memoryMiB(name string) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.cmd.Process.Pid))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), name+":")
	var kiB float64
	_, err = fmt.Sscan(rest, &kiB)
	return kiB / 1024, err
}

// startServer starts a command that listens on a port, and waits until its health route answers.
func startServer(ctx context.Context, cmd *exec.Cmd, port, healthPath string) (*server, error) {
	var log bytes.Buffer
	cmd.Stderr = &log
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("cannot start %s: %w", cmd.Path, err)
	}
	s := &server{client: client{url: "http://127.0.0.1:" + port}, cmd: cmd, ended: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // the log says more than this error would
		close(s.ended)
	}()
	for {
		if _, err := s.call(ctx, "GET "+healthPath, nil); err == nil {
			return s, nil
		}
		select {
		case <-s.ended:
			return nil, fmt.Errorf("%s ended:\n%s", cmd.Path, &log)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func (s *server) stop() {
	_ = s.cmd.Process.Kill() // it may have ended by itself
	<-s.ended
}

// startOurs starts `wasmsample serve` with an empty database and an empty cache.
func (b *bench) startOurs(ctx context.Context, contextSize int) (*server, error) {
	dir, err := os.MkdirTemp(b.tempDir, "")
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, "server.db")
	database := "--database=" + path
	key, err := exec.CommandContext(ctx, b.program, "tenant", "admin-key", database).Output()
	if err != nil {
		return nil, err
	}
	port, err := testenv.FreePort()
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, b.program, "serve", database, "--listen=127.0.0.1:"+port,
		"--model", b.model, "--threads", threads, "--parallel=8", "--context-size", strconv.Itoa(contextSize))
	cmd.Env = append(os.Environ(), "WASMSAMPLE_CACHE="+dir)
	s, err := startServer(ctx, cmd, port, "/readyz")
	if err != nil {
		return nil, err
	}
	s.key = strings.TrimSpace(string(key))
	s.database = path
	return s, nil
}

func (b *bench) startLlamaServer(ctx context.Context) (*server, error) {
	program, err := reference.Tool("llama-server")
	if err != nil {
		return nil, err
	}
	port, err := testenv.FreePort()
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, program, "--host", "127.0.0.1", "--port", port, "--model", b.model,
		"--threads", threads, "--parallel", "8", "--ctx-size", "8192", "--kv-unified", "--cache-ram", "0")
	return startServer(ctx, cmd, port, "/health")
}
