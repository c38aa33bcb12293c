//go:build !linux && !darwin

package tenancy

import "time"

var clockStart = time.Now()

// threadCPUTime is wall time here, which is never less.
func threadCPUTime() time.Duration { return time.Since(clockStart) }
