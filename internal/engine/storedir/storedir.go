// Package storedir owns a store's directory: its lock, its format stamp and the small files beside Pebble and the buckets.
package storedir

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/disk"
	"github.com/ledgerstore/ledgerstore/internal/base/fault"
)

const (
	formatFile     = "FORMAT"
	lockFile       = "LOCK"
	unfinishedFile = "UNFINISHED"

	formatLine   = "ledgerstore format %d\n"
	maxSmallFile = 1 << 20
)

// A Job fills a directory. While its name stands in the UNFINISHED file, the directory is not a store yet.
type Job string

// The jobs.
const (
	None    Job = ""
	Import  Job = "import"
	Genesis Job = "genesis"
	Backup  Job = "backup"
	Repair  Job = "repair"
)

// A Dir is a locked store directory.
type Dir struct {
	Path       string
	Unfinished Job

	format     int
	spareNamed [len(spareFiles)]bool // whether each file's name is known to be durable
	fs         vfs.FS
	shared     bool // with other readers
	unlock     func() error
	noted      xdr.Hash // the last checkpoint that NoteCheckpoint has seen

	metaLock     sync.Mutex
	metaUnsynced [len(metaFiles)]bool
}

// Lock locks a store's directory for a job, which may be None. A reader's lock is shared with other readers, and needs no
// right to write.
func Lock(fsys vfs.FS, path string, job Job, shared bool) (*Dir, error) {
	d := &Dir{fs: fsys, Path: path, shared: shared}
	if job == None || job == Repair {
		return d, d.open(job)
	}
	return d, d.create(job)
}

// open locks an existing store. Where there is none it creates nothing and gives fs.ErrNotExist.
// For the job Repair it accepts a damaged FORMAT file, which Stamp then writes again.
func (d *Dir) open(job Job) error {
	checkFormat := func() error {
		if err := d.checkFormat(); job != Repair || !errors.Is(err, fault.ErrCorrupt) {
			return err
		}
		return nil
	}
	if err := checkFormat(); err != nil {
		return err
	}
	// The format is read again, since the process that had the lock may have migrated the store.
	return d.lockAnd(func() error { return errors.Join(checkFormat(), d.readUnfinished()) })
}

// create locks a directory to fill: a new or empty one, or one that a store is in already, as Unfinished then tells.
func (d *Dir) create(job Job) error {
	err := d.checkFormat()
	if errors.Is(err, fs.ErrNotExist) {
		if err = d.checkEmpty(); err == nil {
			err = disk.MakeDir(d.fs, d.Path)
		}
	}
	if err != nil {
		return err
	}
	return d.lockAnd(func() error {
		// Another process may have got here between the look above and the lock.
		if err := d.checkFormat(); !errors.Is(err, fs.ErrNotExist) {
			// An interrupted Finish may have removed the marker without syncing, and the caller is about to trust that.
			return errors.Join(err, d.readUnfinished(), disk.SyncDir(d.fs, d.Path))
		}
		if err := d.Begin(job); err != nil {
			return err
		}
		return d.Stamp()
	})
}

// Stamp durably marks the directory as being of the newest format, so that older releases refuse it.
func (d *Dir) Stamp() error {
	if d.format == Format {
		return nil
	}
	if err := disk.WriteFile(d.fs, d.join(formatFile), fmt.Appendf(nil, formatLine, Format)); err != nil {
		return err
	}
	d.format = Format
	return nil
}

// Close releases the lock.
func (d *Dir) Close() error { return d.unlock() }

// Pebble returns the path of Pebble's directory.
func (d *Dir) Pebble() string { return d.join("pebble") }

// Buckets returns the path of the bucket files' directory.
func (d *Dir) Buckets() string { return d.join("buckets") }

// Scratch returns the path of a directory for files that need not outlast a restart.
func (d *Dir) Scratch() string { return d.join("scratch") }

func (d *Dir) join(name string) string { return d.fs.PathJoin(d.Path, name) }

// edit opens one of the small files for a change in place, and creates it if need be. Syncing is up to change.
func (d *Dir) edit(name string, change func(vfs.File) error) error {
	file, err := d.fs.OpenReadWrite(d.join(name), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	return cmp.Or(change(file), file.Close())
}

// read returns at most limit bytes of one of the small files, and nothing if it is absent.
func (d *Dir) read(name string, limit int64) ([]byte, error) {
	content, err := disk.ReadFile(d.fs, d.join(name), limit)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return content, err
}

// Begin durably marks the directory as unfinished.
func (d *Dir) Begin(job Job) error {
	d.Unfinished = job
	return disk.WriteFile(d.fs, d.join(unfinishedFile), []byte(job+"\n"))
}

// Finish durably makes the directory a store.
func (d *Dir) Finish() error {
	d.Unfinished = None
	return disk.Remove(d.fs, d.join(unfinishedFile))
}

// Prepare durably creates the subdirectories, and empties Pebble's if wipe is set.
func (d *Dir) Prepare(wipe bool) error {
	if wipe {
		if err := errors.Join(d.fs.RemoveAll(d.Pebble()), disk.SyncDir(d.fs, d.Path)); err != nil {
			return err
		}
	}
	// An interrupted job may have left bucket files whose names are not durable yet.
	return errors.Join(disk.MakeDir(d.fs, d.Pebble()), disk.MakeDir(d.fs, d.Buckets()), disk.SyncDir(d.fs, d.Buckets()))
}

func (d *Dir) checkFormat() error {
	d.format = 0
	text, err := disk.ReadFile(d.fs, d.join(formatFile), maxSmallFile)
	if errors.Is(err, fs.ErrNotExist) {
		return d.explainNoFormat()
	}
	if err != nil {
		return fmt.Errorf("opening the store in %s: %w", d.Path, err)
	}
	var format int
	if _, err := fmt.Sscanf(string(text), formatLine, &format); err != nil || format < 1 {
		return fault.New(fault.ErrFileDamaged, "%s is damaged: it should be one line such as %q",
			d.join(formatFile), strings.TrimSpace(fmt.Sprintf(formatLine, Format)))
	}
	d.format = format
	return CheckFormat(format)
}

// explainNoFormat tells a store that has lost the file from a directory that never was one.
func (d *Dir) explainNoFormat() error {
	for _, path := range []string{d.Pebble(), d.Buckets()} {
		if _, err := d.fs.Stat(path); errors.Is(err, fs.ErrNotExist) {
			return fault.New(fault.ErrNoStore, "there is no store in %s", d.Path)
		} else if err != nil {
			return fmt.Errorf("opening the store in %s: %w", d.Path, err)
		}
	}
	return fault.New(fault.ErrFileDamaged, "%s is missing", d.join(formatFile))
}

// checkEmpty allows what an interrupted create or a fresh filesystem leaves.
func (d *Dir) checkEmpty() error {
	names, err := d.fs.List(d.Path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, name := range names {
		allowed := []string{lockFile, unfinishedFile, unfinishedFile + disk.TempSuffix, formatFile + disk.TempSuffix, "lost+found", ".DS_Store"}
		if !slices.Contains(allowed, name) {
			return fault.New(fs.ErrExist, "%s is not empty (it holds %q) and is not a store; choose a new or empty directory", d.Path, name)
		}
	}
	return nil
}

func (d *Dir) readUnfinished() error {
	text, err := d.read(unfinishedFile, maxSmallFile)
	d.Unfinished = Job(strings.TrimSpace(string(text)))
	return err
}
