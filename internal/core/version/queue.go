package version

// This file decides which checkpoints a store keeps.

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

const (
	// defaultQueueSize is the most bytes of buckets that are kept only for a publisher.
	defaultQueueSize = 8 << 30
	// maxQueued is about a day's checkpoints. Their record is written whole each time that it changes.
	maxQueued = 256
)

// A Queue is a publisher's hold on the checkpoints that it has not written yet. The manifest follows it, so the hold
// outlasts the publisher and a restart.
type Queue struct {
	From  atomic.Uint32
	Ended atomic.Bool
	// Size replaces the default limit, unless it is zero.
	Size int64
}

// dropCheckpoints leaves a version the checkpoints from the last settled one on, and the earlier ones that wait for a
// publisher and fit the limits.
func (s *Storage) dropCheckpoints(v *Version) {
	queue := s.Queue.Load()
	if queue != nil {
		v.Unpublished = storedir.Queue{From: queue.From.Load(), Size: cmp.Or(queue.Size, defaultQueueSize)}
		if queue.Ended.Load() && s.Queue.CompareAndSwap(queue, nil) {
			queue = nil
		}
	}
	settled := v.SettledCheckpoint()
	if settled == nil {
		return
	}
	needed := settled.Manifest.Ledger()
	keepFrom := func(first uint32) {
		v.Checkpoint = v.Checkpoint.Only(func(c *storedir.Spare) bool { return c.Manifest.Ledger() >= min(first, needed) })
	}
	keepFrom(cmp.Or(v.Unpublished.From, needed))
	for kept := v.KeptCheckpoints(); v.IsCheckpoint() && kept[0] < needed && (len(kept) > maxQueued || s.queuedSize(v) > v.Unpublished.Size); kept = kept[1:] {
		if keepFrom(kept[1]); queue != nil {
			continue // the publisher reports it
		}
		s.Logger.Error("a checkpoint will never be published, because the queue is full and nothing publishes", "checkpoint", kept[0])
		if kept[0] >= v.Unpublished.From+maxQueued*archive.CheckpointSize {
			s.Logger.Warn("nothing has published for a long time, so the store keeps no more checkpoints for that")
			v.Unpublished = storedir.Queue{}
			keepFrom(needed)
			return
		}
	}
}

// queuedSize returns the bytes of the buckets that only the kept checkpoints need.
func (s *Storage) queuedSize(v *Version) int64 {
	files, _ := v.Lists.References()
	current := HashesOf(files)
	return s.SizeOf(slices.DeleteFunc(HashesOf(CheckpointFiles(v.Checkpoint)), func(hash xdr.Hash) bool { return slices.Contains(current, hash) })...)
}

// KeptCheckpoints returns the ledgers of the kept checkpoints, oldest first.
func (v *Version) KeptCheckpoints() (ledgers []uint32) {
	for checkpoint := range v.Checkpoint.All {
		ledgers = append(ledgers, checkpoint.Manifest.Ledger())
	}
	slices.Reverse(ledgers)
	return ledgers
}
