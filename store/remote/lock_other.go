//go:build !unix

package remote

// Windows needs no lock, because it refuses to remove a file that a writer has open.

func lockShared(string) (unlock func()) { return func() {} }

func tryLockAlone(string) (unlock func(), ok bool) { return func() {}, true }
