package buckets

import (
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
)

// The catalog is a Dir's records in Pebble: the layout of each bucket file, and the output of each finished merge.

func mergeRecordKey(key MergeKey) []byte {
	raw := append(kv.Merge.Key(key.Curr[:]), key.Snap[:]...)
	for _, flag := range []bool{key.KeepTombstones, key.NormalizeInit} {
		raw = append(raw, 0)
		if flag {
			raw[len(raw)-1] = 1
		}
	}
	return append(raw, key.Shadows.joined...)
}

// parseMergeKey reads a merge record's key, without its first byte.
func parseMergeKey(raw []byte) (key MergeKey, ok bool) {
	const flagsAt, shadowsAt = 2 * hashSize, 2*hashSize + 2
	if len(raw) < shadowsAt || len(raw[shadowsAt:])%hashSize != 0 {
		return key, false
	}
	return MergeKey{
		Curr: xdr.Hash(raw), Snap: xdr.Hash(raw[hashSize:]), KeepTombstones: raw[flagsAt] != 0, NormalizeInit: raw[flagsAt+1] != 0,
		Shadows: Shadows{string(raw[shadowsAt:])},
	}, true
}

func (d *Dir) loadCatalog() error {
	err := d.eachInCatalog(kv.Bucket, func(key, value []byte) error {
		if len(key) != len(xdr.Hash{}) {
			return errors.New("its key is not a hash")
		}
		l, err := decodeLayout(value)
		if err == nil {
			d.remember(xdr.Hash(key), l)
		}
		return err
	})
	if err != nil {
		return err
	}
	return d.eachInCatalog(kv.Merge, func(rawKey, value []byte) error {
		key, ok := parseMergeKey(rawKey)
		if !ok || len(value) != len(xdr.Hash{}) {
			return errors.New("it is not a merge key and a hash")
		}
		d.merged[key] = mergeResult{output: xdr.Hash(value), recorded: true}
		return nil
	})
}

func (d *Dir) eachInCatalog(space kv.Space, decode func(key, value []byte) error) error {
	view := d.catalog.NewView()
	defer view.Unref()
	return view.Each(space.Key(nil), func(key, value []byte) error {
		if err := decode(key[1:], value); err != nil {
			return fault.New(fault.ErrPebbleDamaged, "bucket catalog record %x is damaged: %w", key, err)
		}
		return nil
	})
}

func setLayout(batch *pebble.Batch, hash xdr.Hash, l *layout) error {
	raw, err := l.encode()
	if err != nil {
		return err
	}
	return batch.Set(kv.Bucket.Key(hash[:]), raw, nil)
}

func setMerge(batch *pebble.Batch, key MergeKey, output xdr.Hash) error {
	return batch.Set(mergeRecordKey(key), output[:], nil)
}

// record enters a new file, a finished merge or both, first in the catalog and then in the Dir.
func (d *Dir) record(hash xdr.Hash, file *layout, merge *MergeKey, durability *pebble.WriteOptions) (err error) {
	batch := d.catalog.Pebble.NewBatch()
	defer batch.Close()
	if file != nil {
		err = setLayout(batch, hash, file)
	}
	if merge != nil {
		err = errors.Join(err, setMerge(batch, *merge, hash))
	}
	if err == nil {
		err = d.catalog.Commit(batch, durability)
	}
	if err != nil {
		return fmt.Errorf("recording bucket %x: %w", hash, err)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if merge != nil {
		d.merged[*merge] = mergeResult{output: hash, recorded: true}
	}
	if file == nil {
		return nil
	}
	replaced := d.remember(hash, file)
	d.release(d.buckets[hash])
	if replaced != nil && replaced.Compressed != file.Compressed {
		return d.delete(replaced.fileName(hash))
	}
	return nil
}

// removeFromCatalog deletes records without syncing. If a crash brings them back, nothing needs them and the next Sweep
// deletes them again.
func (d *Dir) removeFromCatalog(buckets []xdr.Hash, merges []MergeKey) error {
	batch := d.catalog.Pebble.NewBatch()
	defer batch.Close()
	var err error
	for _, hash := range buckets {
		err = errors.Join(err, batch.Delete(kv.Bucket.Key(hash[:]), nil))
	}
	for _, key := range merges {
		err = errors.Join(err, batch.Delete(mergeRecordKey(key), nil))
	}
	if err != nil || batch.Empty() {
		return err
	}
	return d.catalog.Commit(batch, pebble.NoSync)
}
