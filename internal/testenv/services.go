package testenv

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// FreeAddress returns one on loopback.
func FreeAddress(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// Listening starts a program, and waits until it listens at the address. Stop kills it.
func Listening(t *testing.T, cmd *exec.Cmd, address string) (stop func()) {
	t.Helper()
	require.NoError(t, cmd.Start())
	stop = sync.OnceFunc(func() {
		_ = cmd.Process.Kill() // it may have ended by itself
		_ = cmd.Wait()         // which reports the kill
	})
	t.Cleanup(stop)
	require.Eventually(t, func() bool {
		connection, err := net.Dial("tcp", address)
		return err == nil && connection.Close() == nil
	}, time.Minute, 10*time.Millisecond, "%s does not listen", cmd.Path)
	return stop
}

// Postgres starts Debian's on loopback, and returns the URL of an empty database.
func Postgres(t *testing.T) string {
	t.Helper()
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/pg_ctl") // the pattern is sound
	if len(found) == 0 {
		Missing(t, "Debian's postgresql")
	}
	dir, err := os.MkdirTemp("", "postgres") //nolint:usetesting // another user must reach it
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	command := found[:1:1]
	if os.Getuid() == 0 { // which it refuses to run as
		require.NoError(t, exec.Command("chown", "postgres", dir).Run())
		command = []string{"runuser", "-u", "postgres", "--", found[0]}
	}
	control := func(args ...string) {
		cmd := exec.Command(command[0], append(append(command[1:], "--pgdata", dir+"/data", "--log", dir+"/log"), args...)...)
		cmd.Dir = dir
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, string(output))
	}
	address := FreeAddress(t)
	_, port, _ := net.SplitHostPort(address)
	control("initdb", "-o", "--auth=trust --username=test --no-sync --encoding=UTF8")
	control("start", "-o", fmt.Sprintf("-h 127.0.0.1 -p %s -k %s", port, dir))
	t.Cleanup(func() { control("stop", "--mode=immediate") })
	return "postgres://test@" + address + "/postgres"
}

// Python returns the path of an interpreter that has some modules.
func Python(t *testing.T, modules string) string {
	t.Helper()
	python := Tool(t, "python3")
	if exec.Command(python, "-c", "import "+modules).Run() != nil {
		Missing(t, "Python's "+modules)
	}
	return python
}
