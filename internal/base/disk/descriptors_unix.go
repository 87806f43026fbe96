//go:build unix

package disk

import (
	"math"
	"syscall"
)

// DescriptorLimit is how many files and sockets the process may have open.
func DescriptorLimit() int {
	limit := syscall.Rlimit{Cur: math.MaxInt32}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // fails only for a bad argument
	return int(min(limit.Cur, math.MaxInt32))
}
