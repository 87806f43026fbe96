// Package cost measures work in elapsed time and in processor time.
package cost

import (
	"syscall"
	"time"
)

// A Cost is the time that work took.
type Cost struct {
	Wall time.Duration
	// CPU is the user and system time of all the process's threads. It is zero if it was not measured.
	CPU time.Duration
}

// Plus returns the sum of two costs.
func (c Cost) Plus(other Cost) Cost { return Cost{c.Wall + other.Wall, c.CPU + other.CPU} }

// Of runs work, and returns its cost and its error.
func Of(work func() error) (Cost, error) {
	began, before := time.Now(), cpuSoFar()
	err := work()
	return Cost{time.Since(began), cpuSoFar() - before}, err
}

func cpuSoFar() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for bad arguments.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
