package store

import (
	"maps"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/engine/bucketlist"
)

// heldShare is the part of the memory budget for small merge outputs that no durable ledger names yet: one in so many.
const heldShare = 16

// commitNaming commits a batch that names the given lists and merges, durably on return. Whichever of their buckets
// are only in memory are written first. The buckets of other ledgers stay in memory, until a sweep drops them.
func (e *engine) commitNaming(batch *pebble.Batch, commit func(*pebble.Batch) error, lists *bucketlist.Pair, merges ...buckets.MergeKey) error {
	files, pending := lists.References()
	return e.commitBuckets(batch, hashesOf(files), slices.AppendSeq(merges, maps.Values(pending)), commit)
}

// saveMerges makes the results of a committed ledger's finished merges durable, so that no restart runs them again.
func (e *engine) saveMerges(h *head) error {
	batch := e.db.Pebble.NewBatch()
	defer batch.Close()
	return e.commitNaming(batch, func(b *pebble.Batch) error { return e.db.Commit(b, pebble.Sync) }, &h.Lists)
}
