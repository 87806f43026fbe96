package version

// This file writes the record of the last committed ledger: the manifest in Pebble, and its copies outside.
//
// The store also keeps the buckets and headers of its last checkpoint until the next one. So it can publish at any ledger,
// and a repair has a ledger to go back to. While that checkpoint is unconfirmed, it keeps those back to the last confirmed
// one too, and it keeps those that wait for a publisher. Pebble and the CHECKPOINT file each hold that record, so either
// may be lost.

import (
	"errors"
	"maps"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/engine/bucketlist"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

// Save commits some writes durably, together with a ledger's manifest and its newest headers. The batch is nil if there
// are no such writes. An error fails the storage.
func (s *Storage) Save(batch *pebble.Batch, v *Version, newHeaders int) error {
	if batch == nil {
		batch = s.DB.Pebble.NewBatch()
		defer batch.Close()
	}
	return s.save(batch, v, newHeaders, s.DB.Record)
}

// SaveBulk is Save for a bulk of writes with a few others, and all of a ledger's headers.
func (s *Storage) SaveBulk(bulk *kv.Bulk, others *kv.Writes, v *Version) error {
	return s.DB.InBatch(others, func(batch *pebble.Batch) error { return s.save(batch, v, len(v.HeaderChain), bulk.Record) })
}

func (s *Storage) save(batch *pebble.Batch, v *Version, newHeaders int, record func(*pebble.Batch) error) error {
	if err := s.Stamp(); err != nil {
		return s.Latch.Trip(err)
	}
	v.Format, v.Headers, v.Guessed = storedir.Format, len(v.HeaderChain), v.Guessed || v.Protocol() > protocol.Latest
	err := s.addCheckpoint(batch, v) // first, since it updates the manifest
	raw, encodeErr := v.Encode()
	err = errors.Join(err, encodeErr, batch.Set(kv.Manifest.Key(nil), raw, nil))
	for _, header := range v.HeaderChain[len(v.HeaderChain)-newHeaders:] {
		err = errors.Join(err, batch.Set(kv.HeaderKey(header.Ledger()), header.Raw(), nil))
	}
	if err == nil {
		err = s.commitNaming(batch, record, &v.Lists)
	}
	if err != nil {
		return s.Latch.Trip(err)
	}
	return s.WriteCopies(v)
}

// Record commits a batch durably, with v as the last committed ledger, and then brings the copies outside Pebble up to
// date. In that order a copy is never ahead of Pebble, unless Pebble has lost something.
func (s *Storage) Record(batch *pebble.Batch, v *Version, merges ...buckets.MergeKey) error {
	if err := s.commitNaming(batch, s.DB.Record, &v.Lists, merges...); err != nil {
		return err
	}
	return s.WriteCopies(v)
}

// commitNaming commits a batch that names the given lists and merges, durably on return. Whichever of their buckets
// are only in memory are written first. The buckets of other ledgers stay in memory, until a sweep drops them.
func (s *Storage) commitNaming(batch *pebble.Batch, commit func(*pebble.Batch) error, lists *bucketlist.Pair, merges ...buckets.MergeKey) error {
	files, pending := lists.References()
	return s.Files.Commit(batch, HashesOf(files), slices.AppendSeq(merges, maps.Values(pending)), commit)
}

// WriteCopies durably writes the files that repeat what Pebble says of the last ledger.
func (s *Storage) WriteCopies(v *Version) error {
	err := s.WriteSpare(v.Spare(s.DB.Serial()))
	if err == nil && v.Checkpoint != s.filedCheckpoint {
		s.filedCheckpoint, err = v.Checkpoint, s.WriteCheckpoint(v.Checkpoint)
	}
	if err == nil {
		err = s.NoteCheckpoint(v.SettledCheckpoint())
	}
	if err != nil {
		return s.Latch.Trip(err)
	}
	return nil
}

// SaveMerges makes the results of a committed ledger's finished merges durable, so that no restart runs them again.
func (s *Storage) SaveMerges(v *Version) error {
	batch := s.DB.Pebble.NewBatch()
	defer batch.Close()
	return s.commitNaming(batch, func(b *pebble.Batch) error { return s.DB.Commit(b, pebble.Sync) }, &v.Lists)
}

// Settle leaves the next Load no log to replay, and both spare manifests current.
func (s *Storage) Settle(v *Version) error {
	if err := s.SaveMerges(v); err != nil {
		return err
	}
	if err := s.DB.Flush(); err != nil {
		return err
	}
	if err := s.RepeatSpare(v.Spare(s.DB.Serial())); err != nil {
		return err
	}
	return s.SyncMeta()
}

// RestartMerges leaves a version that nobody else sees yet with only those outputs of its merges that keep accepts.
// The other merges will run again.
func (s *Storage) RestartMerges(v *Version, keep func(output xdr.Hash, needsShadows bool) bool) error {
	err := v.Lists.Restart(s.Files, v.Ledger(), keep)
	v.Running.Pair = v.Lists
	return err
}

// needsShadows accepts the outputs that cannot be merged again.
func needsShadows(_ xdr.Hash, needs bool) bool { return needs }

// makeOwnCheckpoint makes a ledger its own last checkpoint, if it is one.
func (s *Storage) makeOwnCheckpoint(v *Version) error {
	if !v.IsCheckpoint() {
		return nil
	}
	earlier := v.Checkpoint.UpTo(v.Ledger() - 1)
	v.Checkpoint = v.Spare(0)
	v.Checkpoint.Earlier = earlier
	return v.Checkpoint.Manifest.Lists.Restart(s.Files, v.Ledger(), needsShadows)
}

// addCheckpoint adds the record of the checkpoints that a ledger keeps to a batch, if that has changed.
func (s *Storage) addCheckpoint(batch *pebble.Batch, v *Version) error {
	if err := s.makeOwnCheckpoint(v); err != nil {
		return err
	}
	s.dropCheckpoints(v)
	if v.Checkpoint == s.savedCheckpoint {
		return nil
	}
	if s.savedCheckpoint = v.Checkpoint; v.Checkpoint == nil {
		return batch.Delete(kv.Checkpoint.Key(nil), nil)
	}
	raw, err := v.Checkpoint.Encode()
	if err != nil {
		return err
	}
	return batch.Set(kv.Checkpoint.Key(nil), raw, nil)
}
