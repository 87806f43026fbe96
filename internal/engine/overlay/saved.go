package overlay

// A sealed ledger's run is saved in Pebble until its commit. It goes there in a few large parts, because a key for each
// record would cost two more insertions than the commit itself does.

import (
	"bytes"
	"encoding/binary"

	"github.com/cockroachdb/pebble/v2"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
)

const (
	partSize = 1 << 20
	// partTag stands where format 1, which has a key for each record, has the record's space.
	partTag = '#'
)

// SaveTo adds to batch a copy of the run that Load can read back.
func (r *Run) SaveTo(batch *pebble.Batch) error {
	part := make([]byte, 0, min(r.Size(), partSize))
	finishPart := func() error {
		key := binary.BigEndian.AppendUint32(append(kv.RunPrefix(r.scope.sequence), partTag), uint32(len(r.saved)))
		err := batch.Set(key, part, nil)
		r.saved, part = append(r.saved, key), part[:0]
		return err
	}
	err := r.eachKept(func(space kv.Space, rec buckets.Record) error {
		if part = kv.AppendPair(part, space, rec.Key, rec.Raw); len(part) < partSize {
			return nil
		}
		return finishPart()
	})
	if err != nil || len(part) == 0 {
		return err
	}
	return finishPart()
}

// UnsaveIn adds the removal of what SaveTo wrote. A range deletion would slow every later read.
func (r *Run) UnsaveIn(writes *kv.Writes) {
	for _, key := range r.saved {
		writes.Delete(kv.Run, key[1:])
	}
}

// Load fills an empty run with what SaveTo wrote.
func (r *Run) Load() error {
	prefix, batch := kv.RunPrefix(r.scope.sequence), r.scope.layer.batch
	return r.scope.view.Each(prefix, func(key, value []byte) (err error) {
		r.saved = append(r.saved, bytes.Clone(key))
		if key = key[len(prefix):]; len(key) == 0 || key[0] != partTag {
			return batch.Set(key, value, nil)
		}
		for rest := value; len(rest) > 0 && err == nil; {
			if key, value, rest = kv.CutPair(rest); key == nil {
				return r.scope.view.DB().Damaged("a part of sealed ledger %d is cut", r.scope.sequence)
			}
			err = batch.Set(key, value, nil)
		}
		return err
	})
}
