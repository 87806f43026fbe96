//go:build !unix

package storedir

import (
	"io"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Without record locks, only the readers within one process share a store.

func lockShared(path string) (io.Closer, error) { return vfs.Default.Lock(path) }

func hasNoWriter(string) bool { return false }
