//go:build unix

// Timed runs a command, then prints its cost and peak memory as one more line of JSON.
//
// It is a program of its own because a child's peak memory starts from its parent's, and this parent is about 2 MiB.
package main

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"
)

func main() {
	cmd := exec.Command(os.Args[1], os.Args[2:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	began := time.Now()
	if err := cmd.Run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	took, peak := time.Since(began), cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS != "darwin" {
		peak *= 1024
	}
	cpu := cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	fmt.Printf(`{"costs": {"process": {"wall": %d, "cpu": %d}}, "peak": %d}`+"\n", took, cpu, peak)
}
