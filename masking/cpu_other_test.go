//go:build !unix

package masking

import "time"

// cpuTime falls back on the clock.
func cpuTime() time.Duration { return time.Duration(time.Now().UnixNano()) }
