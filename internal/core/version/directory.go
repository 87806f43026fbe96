package version

import (
	"cmp"
	"errors"
	"io/fs"
	"log/slog"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/disk"
	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/engine/ledgerend"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
	"github.com/ledgerstore/ledgerstore/internal/engine/trust"
)

// Options are those of a store.Options that the core needs.
type Options struct {
	FS          vfs.FS
	Memory      int64
	ReadOnly    bool
	Logger      *slog.Logger
	Corrections []ledgerend.Correction
	// Validators is nil if the stored choice stays.
	Validators    *trust.Choice
	ConfirmedOnly bool
}

// A Directory is a store's locked folder, with the options under which it is used.
type Directory struct {
	*storedir.Dir
	Options

	warnedOf uint32 // the newest unknown protocol that the log has heard of
}

// ErrReadOnly is the error of a change to a store that is open for reading.
var ErrReadOnly = errors.New("the store is opened read-only")

// Resolve gives a path the one spelling under which this process locks it.
func (o Options) Resolve(path string) (string, error) {
	if vfs.Root(o.FS) != vfs.Default {
		return path, nil
	}
	path, err := filepath.Abs(path)
	return storedir.FollowLinks(path), err
}

// Lock locks a store's folder, which is created if there is a job to fill it.
func Lock(path string, o Options, job storedir.Job) (*Directory, error) {
	if job != storedir.None && o.ReadOnly {
		return nil, ErrReadOnly
	}
	path, err := o.Resolve(path)
	if err != nil {
		return nil, err
	}
	// This latch only gives the folder's errors their class. A repair outlives the one that Pebble gets.
	dir, err := storedir.Lock(disk.NewLatch().Reporting(o.FS), path, job, o.ReadOnly)
	if err != nil {
		return nil, err
	}
	return &Directory{Dir: dir, Options: o}, nil
}

// FreeBytes returns the space that is left on the store's disk, or nil if the filesystem does not say.
func (d *Directory) FreeBytes() *int64 {
	usage, err := d.FS.GetDiskUsage(d.Path)
	if err != nil {
		return nil
	}
	return new(int64(usage.AvailBytes))
}

// CheckFinished refuses a folder that a job has not finished filling.
func (d *Directory) CheckFinished() error {
	switch d.Unfinished {
	case storedir.None:
		return nil
	case storedir.Repair:
		return fault.New(fault.ErrPebbleDamaged, "the repair of %s did not finish", d.Path)
	default:
		return fault.New(fault.ErrUnfinished, "the %s into %s did not finish", d.Unfinished, d.Path)
	}
}

// Load opens the storage and its last committed ledger. Unless it is read-only, it checks that each file is in place.
func (d *Directory) Load() (*Storage, *Version, error) {
	if err := d.CheckFinished(); err != nil {
		return nil, nil, err
	}
	return d.LoadAnd(func(s *Storage, v *Version) error {
		if d.ReadOnly {
			return nil
		}
		return s.EachFile(s.ledgerFiles(v), (*buckets.Bucket).Check)
	})
}

// LoadAnd opens the storage and its last committed ledger, and keeps them open only if then succeeds.
func (d *Directory) LoadAnd(then func(*Storage, *Version) error) (*Storage, *Version, error) {
	s, err := d.attach(kv.Config{ReadOnly: d.ReadOnly})
	if err != nil {
		return nil, nil, err
	}
	v, err := s.loadLast()
	if err == nil {
		err = then(s, v)
	}
	if err != nil {
		return nil, nil, s.Abandon(err)
	}
	return s, v, nil
}

// CreateStorage gives a job an empty Pebble, in a folder that is new or that the same job left unfinished.
// An import keeps the Pebble that it left, for the catalog of the buckets that it has verified.
func (d *Directory) CreateStorage(job storedir.Job) (*Storage, error) {
	if d.Unfinished != job {
		return nil, cmp.Or(d.CheckFinished(), fault.New(fs.ErrExist, "%s holds a store already, and it is never overwritten; choose a new or empty directory", d.Path))
	}
	if job == storedir.Import {
		if s, err := d.attachNew(false); !errors.Is(err, fault.ErrCorrupt) {
			return s, err
		}
	}
	return d.attachNew(true)
}

func (d *Directory) attachNew(wipe bool) (*Storage, error) {
	if err := d.Prepare(wipe); err != nil {
		return nil, err
	}
	// The new Pebble must not seem to be behind a spare manifest that is there already.
	var serial uint64
	if spare, err := d.ReadSpare(); err != nil {
		return nil, err
	} else if spare != nil {
		serial = spare.Serial
	}
	s, err := d.attach(kv.Config{Create: true, FirstSerial: serial})
	if err == nil {
		// An interrupted job may have left the record of another checkpoint.
		s.savedCheckpoint, s.filedCheckpoint = new(storedir.Spare), new(storedir.Spare)
	}
	return s, err
}

// OpenPebble opens Pebble alone: the store's own, unless config names another folder.
func (d *Directory) OpenPebble(latch *disk.Latch, config kv.Config) (*kv.DB, error) {
	config.FS, config.Latch, config.Dir = d.FS, latch, cmp.Or(config.Dir, d.Pebble())
	config.Scratch, config.Memory, config.Logger = d.Scratch(), d.Memory, d.Logger
	return kv.Open(config)
}
