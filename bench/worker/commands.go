package main

// These jobs make the library calls of the ledgerstore command, so that they can be profiled.

import (
	"fmt"
	"time"

	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/remote"
)

func (j *job) importFrom(dir string, ledger uint32, o *store.Options) (*store.Store, error) {
	archive, err := remote.Open(j.ctx, dir, remote.Options{})
	if err != nil {
		return nil, err
	}
	defer archive.Close()
	return store.Import(j.ctx, j.out, store.Checkpoint{Archive: archive, Ledger: ledger}, o)
}

func (j *job) importArchive() error {
	s, err := j.importFrom(j.in, 0, j.options())
	if err != nil {
		return err
	}
	return s.Close()
}

func (j *job) verify() error {
	options := j.options()
	options.ReadOnly = true
	return withStore(j.out, options, func(s *store.Store) error {
		stats, err := s.Verify(j.ctx)
		j.Work = counted(stats.LiveEntries, stats.ArchivedEntries)
		return err
	})
}

func counted(live, archived int64) string {
	return fmt.Sprintf("%d live and %d archived entries", live, archived)
}

// settle keeps a store open until its merges have finished.
func (j *job) settle() error { return withStore(j.out, j.options(), awaitMerges) }

func awaitMerges(s *store.Store) error {
	for {
		if stats, err := s.Stats(); err != nil || stats.Merges == 0 {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
}
