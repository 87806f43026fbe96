package overlay

import (
	"bytes"
	"context"
	"encoding/binary"

	"github.com/cockroachdb/pebble/v2"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/record"
)

// A layer is one batch, with an iterator for reads. It is used by one goroutine at a time, and does not change while
// another layer lies on top of it.
type layer struct {
	batch *pebble.Batch
	below *layer
	gaps  *gapSet // the ledger's, which all its layers share; nil in a cluster

	iter    *pebble.Iterator
	iterLen int // the batch's length when iter last caught up with it
	seekKey []byte

	sizeBelow int // of all the batches below
	compacted int // the batch's length after it was last compacted
}

// seek returns this layer's first spaced key at or after from, or nil. The bytes last until the layer is next used.
func (l *layer) seek(from []byte) (spacedKey, value []byte, err error) {
	if l.batch.Empty() {
		return nil, nil, nil
	}
	// Batch.Get would go on to search the database for a key that only batches hold.
	if l.iter == nil {
		if l.iter, err = l.batch.NewBatchOnlyIter(context.Background(), nil); err != nil {
			return nil, nil, err
		}
	} else if l.iterLen != l.batch.Len() {
		l.iter.SetOptions(&pebble.IterOptions{})
	}
	l.iterLen = l.batch.Len()
	if !l.iter.SeekGE(from) {
		return nil, nil, l.iter.Error()
	}
	return l.iter.Key(), l.iter.Value(), nil
}

// get returns a copy of a key's value in this layer alone. An empty value hides the layers below.
func (l *layer) get(space kv.Space, key []byte) (value []byte, found bool, err error) {
	l.seekKey = append(append(l.seekKey[:0], byte(space)), key...)
	next, value, err := l.seek(l.seekKey)
	if !bytes.Equal(next, l.seekKey) {
		return nil, false, err
	}
	return bytes.Clone(value), true, nil
}

// find is get on this layer and those below it.
func (l *layer) find(space kv.Space, key []byte) (value []byte, found bool, err error) {
	for ; l != nil && !found && err == nil; l = l.below {
		value, found, err = l.get(space, key)
	}
	return value, found, err
}

func (l *layer) set(space kv.Space, key, value []byte) error {
	op := l.batch.SetDeferred(1+len(key), len(value))
	op.Key[0] = byte(space)
	copy(op.Key[1:], key)
	l.gaps.fill(op.Key)
	copy(op.Value, value)
	return op.Finish()
}

func (l *layer) setRecord(space kv.Space, key []byte, t xdr.BucketEntryType, body []byte) error {
	op := l.batch.SetDeferred(1+len(key), record.MarkSize+4+len(body))
	op.Key[0] = byte(space)
	copy(op.Key[1:], key)
	l.gaps.fill(op.Key)
	_ = append(binary.BigEndian.AppendUint32(record.AppendMark(op.Value[:0], 4+len(body)), uint32(t)), body...)
	return op.Finish()
}

// each visits this layer's keys in one space, in order, as they were when it began. The bytes are lent.
func (l *layer) each(space kv.Space, visit func(key, value []byte) error) error {
	return l.eachSpaced(boundsOf(space), func(spacedKey, value []byte) error { return visit(spacedKey[1:], value) })
}

// eachSpaced is each for the spaced keys within some bounds, or for all of them if those are nil.
func (l *layer) eachSpaced(bounds *pebble.IterOptions, visit func(spacedKey, value []byte) error) error {
	if l.batch.Empty() {
		return nil
	}
	iter, err := l.batch.NewBatchOnlyIter(context.Background(), bounds)
	if err != nil {
		return err
	}
	defer iter.Close()
	for found := iter.First(); found; found = iter.Next() {
		if err := visit(iter.Key(), iter.Value()); err != nil {
			return err
		}
	}
	return iter.Error()
}

func boundsOf(space kv.Space) *pebble.IterOptions {
	prefix := space.Key(nil)
	return &pebble.IterOptions{LowerBound: prefix, UpperBound: kv.PrefixEnd(prefix)}
}

// closeIter and close cannot fail: a batch is only memory.
func (l *layer) closeIter() {
	if l.iter != nil {
		_ = l.iter.Close()
		l.iter = nil
	}
}

func (l *layer) close() {
	l.closeIter()
	_ = l.batch.Close()
}

// A slot is what is known of a key in live state.
type slot struct {
	entry   []byte // nil if absent
	existed bool   // when the ledger began, which decides between INIT and LIVE
}

// slotOf reads a layer's value: a bucket record, or nothing for an entry that this ledger both created and removed.
func slotOf(value []byte) slot {
	if len(value) == 0 {
		return slot{}
	}
	rec := buckets.Record{Raw: value}
	if rec.IsTombstone() {
		return slot{existed: true}
	}
	return slot{entry: rec.Body(), existed: rec.Type() == xdr.BucketEntryTypeLiveentry}
}

func (l *layer) put(key, entry []byte, existed bool) error {
	if existed {
		return l.setRecord(kv.Live, key, xdr.BucketEntryTypeLiveentry, entry)
	}
	return l.setRecord(kv.Live, key, xdr.BucketEntryTypeInitentry, entry)
}

func (l *layer) remove(key, rawKey []byte, existed bool) error {
	if existed {
		return l.setRecord(kv.Live, key, xdr.BucketEntryTypeDeadentry, rawKey)
	}
	return l.set(kv.Live, key, nil)
}

// unarchive writes the hot archive's tombstone.
func (l *layer) unarchive(key, rawKey []byte) error {
	return l.setRecord(kv.Archived, key, xdr.BucketEntryTypeDeadentry, rawKey)
}
