package remote

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/gofrs/flock"

	"github.com/ledgerstore/ledgerstore/internal/base/disk"
	"github.com/ledgerstore/ledgerstore/internal/edge/transfer"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

// A file is written under a temporary name, in the top-level folder that it is bound for. So it stays on one
// filesystem, and the leftovers of a killed writer are found without walking a large archive.
// Each writer holds a shared lock on the root. Whoever can lock it alone knows that all temporary files are leftovers.
const tempPrefix = ".tmp-"

// tempPattern matches the prefix followed by the result of rand.Text, and so none of a user's files.
var tempPattern = tempPrefix + strings.Repeat("[A-Z2-7]", 26) + "*"

func (l *local) Put(ctx context.Context, name string, write func(io.Writer) error) error {
	path := l.path(name)
	dir := filepath.Dir(path)
	if err := storedir.CheckOutside(vfs.Default, dir); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	l.sweep()
	writing := l.newLock()
	_ = writing.RLock() // where locks do not work, sweep gets none either and removes nothing
	defer writing.Close()

	tempDir := dir
	if top, _, nested := strings.Cut(name, "/"); nested {
		tempDir = l.path(top)
	}
	err := disk.ReplaceVia(vfs.Default, filepath.Join(tempDir, tempPrefix+rand.Text()), path, func(file io.Writer) error {
		buffered := bufio.NewWriterSize(contextWriter{ctx, file}, transfer.WriteBufferSize)
		if err := write(buffered); err != nil {
			return err
		}
		return cmp.Or(buffered.Flush(), ctx.Err())
	})
	// Any directory on the way may be new, made by this call or by one that has not synced it yet.
	for err == nil && len(dir) > len(l.top) {
		dir = filepath.Dir(dir)
		err = disk.SyncDir(vfs.Default, dir)
	}
	return err
}

func (l *local) newLock() *flock.Flock { return flock.New(l.root, flock.SetFlag(os.O_RDONLY)) }

// sweep removes the leftovers, once. While another writer is at work, it leaves them for a later call.
func (l *local) sweep() {
	l.sweeping.Lock()
	defer l.sweeping.Unlock()
	if l.swept {
		return
	}
	alone := l.newLock()
	if locked, _ := alone.TryLock(); !locked {
		return
	}
	defer alone.Close()
	for _, pattern := range []string{tempPattern, "*/" + tempPattern} {
		names, _ := fs.Glob(os.DirFS(l.root), pattern) // it fails only for a malformed pattern
		for _, name := range names {
			_ = os.Remove(l.path(name)) // a leftover that stays harms no reader
		}
	}
	l.swept = true
}

// A contextWriter fails once its context has ended.
type contextWriter struct {
	ctx context.Context
	w   io.Writer
}

func (w contextWriter) Write(p []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	return w.w.Write(p)
}
