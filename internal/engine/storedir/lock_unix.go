//go:build unix

package storedir

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
)

// lockShared takes a reader's lock, which needs no right to write.
func lockShared(path string) (io.Closer, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		// A copy of a store may lack the file. Only making it again can keep a writer out.
		file, err = os.OpenFile(path, os.O_RDONLY|os.O_CREATE, 0o666)
		if errors.Is(err, syscall.EROFS) || errors.Is(err, fs.ErrPermission) {
			return io.NopCloser(nil), nil
		}
	}
	if err != nil {
		return nil, err
	}
	if err := syscall.FcntlFlock(file.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_RDLCK}); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

// hasNoWriter reports whether a reader could take the lock. The process must not hold it, since this would drop it.
func hasNoWriter(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	obstacle := syscall.Flock_t{Type: syscall.F_RDLCK}
	return syscall.FcntlFlock(file.Fd(), syscall.F_GETLK, &obstacle) == nil && obstacle.Type == syscall.F_UNLCK
}
