//go:build unix

package masking

import (
	"syscall"
	"time"
)

// cpuTime is the processor time used so far, which other load barely affects.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
