package main

import (
	"crypto/sha256"
	"errors"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
)

// bare is the baseline engine: Pebble alone, from a LedgerKey's XDR to a LedgerEntry's.
type bare struct {
	db           *pebble.DB
	batch        *pebble.Batch // the transaction under way
	ledger       uint32
	keys, values *xdr.EncodingBuffer
	decoder      *xdr.BytesDecoder
}

func withBare(dir string, work func(*bare) error) error {
	o := &pebble.Options{MemTableSize: 64 << 20, CacheSize: 256 << 20, FormatMajorVersion: pebble.FormatTableFormatV6}
	for i := range o.Levels {
		o.Levels[i].FilterPolicy = bloom.FilterPolicy(10)
	}
	db, err := pebble.Open(dir, o)
	if err != nil {
		return err
	}
	return errors.Join(work(&bare{db: db, keys: xdr.NewEncodingBuffer(), values: xdr.NewEncodingBuffer(), decoder: xdr.NewBytesDecoder()}), db.Close())
}

// makeBare copies a store's live entries and compacts them fully, so the baseline starts with no work owed.
func (j *job) makeBare() error {
	return withBare(j.out, func(b *bare) error {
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
	var from pebble.Reader = b.db
	if b.batch != nil {
		from = b.batch
	}
	value, closer, err := from.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	defer closer.Close()
	if entry != nil {
		_, err = b.decoder.DecodeBytes(entry, value)
	}
	return true, err
}

func (b *bare) Put(entry xdr.LedgerEntry) error {
	entry.LastModifiedLedgerSeq = xdr.Uint32(b.ledger)
	key, err := entry.LedgerKey()
	rawKey, keyErr := b.keys.UnsafeMarshalBinary(&key)
	raw, entryErr := b.values.UnsafeMarshalBinary(&entry)
	return errors.Join(err, keyErr, entryErr, b.batch.Set(rawKey, raw, nil))
}

func (b *bare) begin(ledger uint32) error { b.ledger = ledger; return nil }
func (b *bare) commit() error             { return b.db.LogData(nil, pebble.Sync) }

func (b *bare) view(work func(getter) error) error { return work(b) }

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
