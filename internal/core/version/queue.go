package version

// This file decides which checkpoints a store keeps.

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

const (
	// defaultQueueSize is the most bytes of buckets that are kept only for a publisher.
	defaultQueueSize = 8 << 30
	// maxQueued is about a day's checkpoints. Their record is written whole each time that it changes.
	maxQueued = 256
)

// A Queue is a publisher's hold on the checkpoints that it has not written yet.
type Queue struct {
	// From is the first of them. The manifest follows it, so the hold outlasts a restart.
	From atomic.Uint32
	// Size replaces the default limit, unless it is zero.
	Size int64
}

// dropCheckpoints leaves a version the checkpoints from the last settled one on, and the earlier ones that wait for a
// publisher and fit the limits.
func (s *Storage) dropCheckpoints(v *Version) {
	queue, size := s.Queue.Load(), int64(defaultQueueSize)
	if queue != nil {
		v.Unpublished, size = queue.From.Load(), cmp.Or(queue.Size, size)
	}
	settled := v.SettledCheckpoint()
	if settled == nil {
		return
	}
	needed := settled.Manifest.Ledger()
	keepFrom := func(first uint32) {
		v.Checkpoint = v.Checkpoint.Only(func(c *storedir.Spare) bool { return c.Manifest.Ledger() >= min(first, needed) })
	}
	keepFrom(cmp.Or(v.Unpublished, needed))
	for kept := v.KeptCheckpoints(); v.IsCheckpoint() && kept[0] < needed && (len(kept) > maxQueued || s.queuedSize(v) > size); kept = kept[1:] {
		if queue == nil {
			s.Logger.Warn("dropping the checkpoints that wait to be published, since their queue is full and nothing publishes them", "first", kept[0])
			v.Unpublished = 0
			keepFrom(needed)
			return
		}
		keepFrom(kept[1]) // the publisher reports it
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
