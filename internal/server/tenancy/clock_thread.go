//go:build linux || darwin

package tenancy

import (
	"time"

	"golang.org/x/sys/unix"
)

// threadCPUTime is how long the calling thread has run.
func threadCPUTime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now) // it fails only for an unknown clock
	return time.Duration(now.Nano())
}
