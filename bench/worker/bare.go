package main

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"

	"github.com/cockroachdb/pebble/v2"
	"github.com/stellar/go-stellar-sdk/xdr"
	"golang.org/x/sync/errgroup"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
)

// bare is the baseline engine: Pebble alone, from a LedgerKey's XDR to a LedgerEntry's.
type bare struct {
	db           *pebble.DB
	batch        *pebble.Batch    // the transaction under way
	seeker       *pebble.Iterator // the view under way
	ledger       uint32
	keys, values *xdr.EncodingBuffer
	decoder      *xdr.BytesDecoder
	prefetching  errgroup.Group
}

// withBare opens Pebble with the store's own options. Unlike the store, it runs with no limit on the heap.
func (j *job) withBare(work func(*bare) error) error {
	db, err := pebble.Open(j.out, kv.Tuning(j.memory))
	if err != nil {
		return err
	}
	return errors.Join(work(&bare{db: db, keys: xdr.NewEncodingBuffer(), values: xdr.NewEncodingBuffer(), decoder: xdr.NewBytesDecoder()}), db.Close())
}

// makeBare copies a store's live entries and compacts them fully, so the baseline starts with no work owed.
func (j *job) makeBare() error {
	return j.withBare(func(b *bare) error {
		batch := b.db.NewBatch()
		defer batch.Close()
		err := j.eachEntry(j.in, func(entry []byte) error {
			key, err := ledgerkey.AppendRawKey(nil, entry)
			if err = errors.Join(err, batch.Set(key, entry, nil)); err == nil && batch.Len() > chunkSize {
				err = batch.Commit(pebble.NoSync)
				batch.Reset()
			}
			return err
		})
		return errors.Join(err, batch.Commit(pebble.Sync), b.db.Flush(), b.db.Compact(j.ctx, []byte{0}, []byte{0xff}, true))
	})
}

func (b *bare) Get(key xdr.LedgerKey) (entry xdr.LedgerEntry, found bool, err error) {
	raw, err := b.keys.UnsafeMarshalBinary(&key)
	if err != nil {
		return entry, false, err
	}
	found, err = b.read(raw, &entry)
	return entry, found, err
}

// read decodes a key's value into entry, unless that is nil.
func (b *bare) read(key []byte, entry *xdr.LedgerEntry) (found bool, err error) {
	return b.visit(key, func(value []byte) (err error) {
		if entry != nil {
			_, err = b.decoder.DecodeBytes(entry, value)
		}
		return err
	})
}

// getRaw returns a copy of a key's value, or nil.
func (b *bare) getRaw(key []byte) (entry []byte, err error) {
	_, err = b.visit(key, func(value []byte) error { entry = bytes.Clone(value); return nil })
	return entry, err
}

// visit lends use a key's value, from the transaction or the view that is under way.
func (b *bare) visit(key []byte, use func(value []byte) error) (found bool, err error) {
	if b.batch == nil {
		if !b.seeker.SeekPrefixGE(key) {
			return false, b.seeker.Error()
		}
		return true, use(b.seeker.Value())
	}
	value, closer, err := b.batch.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	defer closer.Close()
	return true, use(value)
}

func (b *bare) Put(entry xdr.LedgerEntry) error {
	entry.LastModifiedLedgerSeq = xdr.Uint32(b.ledger)
	key, err := entry.LedgerKey()
	rawKey, keyErr := b.keys.UnsafeMarshalBinary(&key)
	raw, entryErr := b.values.UnsafeMarshalBinary(&entry)
	return errors.Join(err, keyErr, entryErr, b.batch.Set(rawKey, raw, nil))
}

func (b *bare) begin(ledger uint32) error { b.ledger = ledger; return nil }

func (b *bare) commit() error {
	return errors.Join(b.db.LogData(nil, pebble.Sync), b.prefetching.Wait())
}

// prefetch brings the keys' blocks into Pebble's cache.
func (b *bare) prefetch(keys []xdr.LedgerKey) error {
	b.prefetching.Go(func() error {
		seeker, err := b.db.NewIter(&pebble.IterOptions{UseL6Filters: true, OnlyReadGuaranteedDurable: true})
		if err != nil {
			return err
		}
		encoder := xdr.NewEncodingBuffer()
		for _, key := range keys {
			raw, failed := encoder.UnsafeMarshalBinary(&key)
			seeker.SeekPrefixGE(raw)
			err = cmp.Or(err, failed)
		}
		return errors.Join(err, seeker.Close())
	})
	return nil
}

// view reads as a store's snapshot does: with one iterator that it keeps, and with the last level's bloom filters,
// which Pebble's Get would skip.
func (b *bare) view(work func(getter) error) (err error) {
	if b.seeker, err = b.db.NewIter(&pebble.IterOptions{UseL6Filters: true}); err != nil {
		return err
	}
	return errors.Join(work(b), b.seeker.Close())
}

func (b *bare) update(work func(transaction) error) error {
	b.batch = b.db.NewIndexedBatch()
	err := work(b)
	if err == nil {
		err = b.batch.Commit(pebble.NoSync)
	}
	err, b.batch = errors.Join(err, b.batch.Close()), nil
	return err
}

// extend reads each key's TTL and its entry, which it does not decode, and writes the TTL.
func (b *bare) extend(keys []xdr.LedgerKey, extendTo uint32) error {
	return b.update(func(transaction) error {
		for _, key := range keys {
			raw, err := b.values.UnsafeMarshalBinary(&key)
			if err != nil {
				return err
			}
			ttl, hasTTL, ttlErr := b.Get(ttlKey(raw))
			if found, err := b.read(raw, nil); !found || !hasTTL {
				return errors.Join(errMissing, ttlErr, err)
			}
			ttl.Data.Ttl.LiveUntilLedgerSeq = xdr.Uint32(b.ledger + extendTo)
			if err := b.Put(ttl); err != nil {
				return err
			}
		}
		return nil
	})
}

func ttlKey(rawKey []byte) xdr.LedgerKey {
	return xdr.LedgerKey{Type: xdr.LedgerEntryTypeTtl, Ttl: &xdr.LedgerKeyTtl{KeyHash: sha256.Sum256(rawKey)}}
}
