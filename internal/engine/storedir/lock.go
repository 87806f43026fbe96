package storedir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
)

// A store has one writer or any number of readers. Between processes that is a POSIX record lock on the LOCK file, the
// kind that format 1's release takes too. Such a lock belongs to the process, and closing any descriptor of the file
// drops it. So a process locks each store once, and counts the users of that lock here.
var held struct {
	sync.Mutex
	locks []*lock
}

// A lock is this process's hold on one directory.
type lock struct {
	place  place
	shared bool
	users  int
	file   io.Closer
}

// A place identifies a directory under any of its names.
type place struct {
	onDisk fs.FileInfo // nil on any filesystem but the operating system's
	root   vfs.FS
	path   string
}

func (p place) is(other place) bool {
	if p.onDisk != nil || other.onDisk != nil {
		return os.SameFile(p.onDisk, other.onDisk)
	}
	return p.path == other.path && reflect.ValueOf(p.root).Comparable() && p.root == other.root
}

// lockAnd takes the lock, and keeps it only if then succeeds.
func (d *Dir) lockAnd(then func() error) (err error) {
	if d.unlock, err = d.lock(); err != nil {
		return err
	}
	if err = then(); err != nil {
		_ = d.Close()
	}
	return err
}

func (d *Dir) lock() (unlock func() error, err error) {
	at := place{root: vfs.Root(d.fs), path: d.Path}
	if at.root == vfs.Default {
		if at.onDisk, err = os.Stat(d.Path); err != nil {
			return nil, fmt.Errorf("locking the store in %s: %w", d.Path, err)
		}
	}
	held.Lock()
	defer held.Unlock()
	if i := slices.IndexFunc(held.locks, func(l *lock) bool { return l.place.is(at) }); i >= 0 {
		l := held.locks[i]
		if !l.shared || !d.shared {
			return nil, d.locked(l.shared)
		}
		l.users++
		return sync.OnceValue(l.release), nil
	}

	l := &lock{place: at, shared: d.shared, users: 1}
	if d.shared && at.onDisk != nil {
		l.file, err = lockShared(d.join(lockFile))
	} else {
		l.file, err = d.fs.Lock(d.join(lockFile))
	}
	switch {
	case err != nil && isContention(err):
		return nil, d.locked(!d.shared && at.onDisk != nil && hasNoWriter(d.join(lockFile)))
	case err != nil:
		return nil, fmt.Errorf("locking the store in %s: %w", d.Path, err)
	case !d.shared && at.onDisk == nil:
		return l.file.Close, nil // such a filesystem refuses a second lock by itself
	}
	held.locks = append(held.locks, l)
	return sync.OnceValue(l.release), nil
}

func (l *lock) release() error {
	held.Lock()
	defer held.Unlock()
	if l.users--; l.users > 0 {
		return nil
	}
	held.locks = slices.DeleteFunc(held.locks, func(other *lock) bool { return other == l })
	return l.file.Close()
}

func (d *Dir) locked(byReaders bool) error {
	if byReaders {
		return fault.New(fault.ErrBeingRead, "the store in %s is locked: another process has it open for reading", d.Path)
	}
	return fault.New(fault.ErrLocked, "the store in %s is locked: another process has it open", d.Path)
}

// isContention tells a held lock from a lock file that cannot be opened, which gives a PathError.
func isContention(err error) bool {
	var opening *fs.PathError
	return !errors.As(err, &opening) &&
		(errors.Is(err, syscall.EAGAIN) || errors.Is(err, syscall.EACCES) || strings.Contains(err.Error(), "lock held"))
}
