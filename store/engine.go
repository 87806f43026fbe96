package store

import (
	"cmp"
	"errors"

	"github.com/cockroachdb/pebble/v2"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/disk"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

// An engine is a site's open Pebble and bucket files. Its first failed write freezes both.
type engine struct {
	*site
	latch   *disk.Latch
	db      *kv.DB
	buckets *buckets.Dir
	// commitBuckets is for commitNaming.
	commitBuckets func(*pebble.Batch, []xdr.Hash, []buckets.MergeKey, func(*pebble.Batch) error) error

	// The last checkpoint as Pebble and as the file have it, so that each is written only when it changes.
	savedCheckpoint, filedCheckpoint *storedir.Spare
}

func (s *site) openPebble(latch *disk.Latch, config kv.Config) (*kv.DB, error) {
	config.FS, config.Latch, config.Dir = s.options.FS, latch, cmp.Or(config.Dir, s.dir.Pebble())
	config.Scratch, config.Memory, config.Logger = s.dir.Scratch(), s.options.Memory, s.options.Logger
	return kv.Open(config)
}

// attach opens Pebble and the bucket directory.
func (s *site) attach(config kv.Config) (_ *engine, err error) {
	e := &engine{site: s, latch: disk.NewLatch()}
	if e.db, err = s.openPebble(e.latch, config); err != nil {
		return nil, err
	}
	e.buckets, e.commitBuckets, err = buckets.OpenStoreDir(e.latch.Reporting(s.options.FS), s.dir.Buckets(), e.db, s.options.Memory/heldShare)
	if err != nil {
		return nil, e.abandon(e.db.Explain(err))
	}
	return e, nil
}

// detach undoes attach, and leaves the site locked.
func (e *engine) detach() error {
	e.db.Drain()
	if e.buckets != nil {
		e.buckets.Wait()
	}
	return e.db.Close()
}

// abandon detaches after an error, and returns what caused it.
func (e *engine) abandon(err error) error {
	err = e.explain(err)
	_ = e.detach()
	return err
}

// explain puts a failed write first: once writes are dropped, any other error is only its consequence.
func (e *engine) explain(err error) error {
	if failure := e.latch.Err(); err != nil && failure != nil && !errors.Is(err, failure) {
		return failure
	}
	return err
}
