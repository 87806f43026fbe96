//go:build unix

package remote

import (
	"os"
	"syscall"
)

// lockShared tells tryLockAlone that a writer is at work. Where locks do not work, neither succeeds, which is safe.
func lockShared(dir string) (unlock func()) {
	unlock, _ = flock(dir, syscall.LOCK_SH)
	return unlock
}

func tryLockAlone(dir string) (unlock func(), ok bool) {
	return flock(dir, syscall.LOCK_EX|syscall.LOCK_NB)
}

func flock(dir string, how int) (unlock func(), ok bool) {
	file, err := os.Open(dir)
	if err != nil {
		return func() {}, false
	}
	if err := syscall.Flock(int(file.Fd()), how); err != nil {
		_ = file.Close()
		return func() {}, false
	}
	return func() { _ = file.Close() }, true
}
