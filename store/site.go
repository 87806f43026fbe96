package store

import (
	"bytes"
	"errors"

	"github.com/ledgerstore/ledgerstore/internal/base/disk"
	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/engine/ledgerend"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

// A store comes to life in three steps, and each has its own type:
//
//   - a site is the locked directory;
//   - an engine adds Pebble and the bucket files;
//   - a Store adds a committed ledger, and runs its merges.
//
// A builder fills a new engine from buckets, and a repairer goes through as many engines as it needs.

// A site is a locked store directory, with the options under which it is used.
type site struct {
	options     Options
	reporter    *reporter
	corrections []ledgerend.Correction
	dir         *storedir.Dir
	warnedOf    uint32 // the newest unknown protocol that the log has heard of
}

var errReadOnly = errors.New("the store is opened read-only")

// lock locks a store's directory, which is created if there is a job to fill it.
func lock(path string, o *Options, job storedir.Job) (*site, error) {
	options, path, err := o.resolve(path)
	if err != nil {
		return nil, err
	}
	s := &site{options: options, reporter: &reporter{report: options.Progress}}
	if options.Corrections != nil {
		if s.corrections, err = ledgerend.ReadCorrections(bytes.NewReader(options.Corrections)); err != nil {
			return nil, err
		}
	}
	// This latch only gives the directory's errors their class. A repair outlives the one that Pebble gets.
	fs := disk.NewLatch().Reporting(options.FS)
	switch {
	case job != storedir.None && options.ReadOnly:
		err = errReadOnly
	case options.ReadOnly:
		s.dir, err = storedir.OpenShared(fs, path)
	case job == storedir.None || job == storedir.Repair:
		s.dir, err = storedir.Open(fs, path, job)
	default:
		s.dir, err = storedir.Create(fs, path, job)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

// handOver passes on the result of opening a store, which then holds the lock. After an error it releases the lock.
func (s *site) handOver(opened *Store, err error) (*Store, error) {
	if err != nil {
		_ = s.dir.Close()
	}
	return opened, err
}

// checkFinished refuses a directory that a job has not finished filling.
func (s *site) checkFinished() error {
	switch job := s.dir.Unfinished; job {
	case storedir.None:
		return nil
	case storedir.Repair:
		return fault.New(fault.ErrPebbleDamaged, "the repair of %s did not finish", s.dir.Path)
	default:
		return fault.New(ErrUnfinished, "the %s into %s did not finish", job, s.dir.Path)
	}
}
