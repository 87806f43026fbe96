package version

import (
	"bytes"
	"context"
	"math"

	"github.com/cockroachdb/pebble/v2"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/progress"
	"github.com/ledgerstore/ledgerstore/internal/engine/index"
)

// An IndexBuild makes one index a step at a time. It reports progress by the disk space of the entries that are behind it.
type IndexBuild struct {
	storage *Storage
	kind    index.Kind
	meter   *progress.Meter
}

// StartIndex starts a build's progress.
func (s *Storage) StartIndex(ctx context.Context, kind index.Kind) *IndexBuild {
	b := &IndexBuild{storage: s, kind: kind}
	b.meter = progress.Start(ctx, "building the index "+kind.String(), b.sizeBefore(nil))
	return b
}

// Step builds the part of the index that starts at a key. It gives commit the terms, and the key of the next part or nil.
func (b *IndexBuild) Step(view *kv.View, from []byte, commit func(terms *pebble.Batch, next []byte) error) error {
	var writes kv.Writes
	next, err := b.kind.Step(view, from, b.storage.Memory, &writes)
	if err == nil {
		err = b.storage.DB.InBatch(&writes, func(batch *pebble.Batch) error { return commit(batch, next) })
	}
	switch {
	case err != nil:
	case next == nil:
		b.meter.Reach(math.MaxInt64)
	default:
		b.meter.Reach(b.sizeBefore(next))
	}
	return err
}

// sizeBefore measures the entries that the index is made from, up to a key, or all of them if that is nil.
func (b *IndexBuild) sizeBefore(key []byte) (total int64) {
	for _, prefix := range b.kind.Sources() {
		start := kv.Live.Key(prefix)
		end := kv.PrefixEnd(start)
		if bytes.HasPrefix(key, prefix) {
			end = kv.Live.Key(key)
		}
		if key == nil || bytes.Compare(prefix, key) < 0 {
			size, _ := b.storage.DB.DiskUsage(start, end) // the step that reads these tables reports their failure
			total += size
		}
	}
	return total
}
