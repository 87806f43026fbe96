package main

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/bench/workload"
	"github.com/ledgerstore/ledgerstore/internal/base/record"
	"github.com/ledgerstore/ledgerstore/store"
)

// makeTraffic closes the ledgers on the store in j.in, which is a copy made for it, and keeps their meta.
func (j *job) makeTraffic() error {
	file, err := os.Create(filepath.Join(j.out, ledgersFile))
	if err != nil {
		return err
	}
	out, picker, encoder := bufio.NewWriter(file), j.state.Picker(), xdr.NewEncodingBuffer()
	err = withStore(j.in, j.options(), func(s *store.Store) error {
		for i := range uint32(j.ledgers) {
			meta, err := picker.CloseLedger(j.ctx, s, workload.Checkpoint+1+i, j.transactions)
			if err != nil {
				return err
			}
			raw, err := encoder.UnsafeMarshalBinary(&meta)
			if _, writeErr := out.Write(record.Append(nil, raw)); err != nil || writeErr != nil {
				return errors.Join(err, writeErr)
			}
		}
		return nil
	})
	return errors.Join(err, out.Flush(), file.Close())
}

// followBare decodes each ledger with the SDK and writes its net changes in one synced batch.
func (j *job) followBare() error {
	file, err := os.Open(filepath.Join(j.in, ledgersFile))
	if err != nil {
		return err
	}
	defer file.Close()
	// The SDK's stream would hash what it reads, which this baseline must not pay for.
	records, decoder := record.NewScanner(file, record.MaxMetaSize), xdr.NewBytesDecoder()
	return withBare(j.out, func(b *bare) error {
		var ledgers, keys, evicted int
		for net := map[string]*xdr.LedgerEntry{}; ; clear(net) {
			raw, err := records.Next()
			if errors.Is(err, io.EOF) {
				j.Note = fmt.Sprintf("%d distinct keys and %d kB of meta a ledger; %d keys evicted in all", keys/ledgers, int(records.Offset())/ledgers/1000, evicted)
				return nil
			}
			var meta xdr.LedgerCloseMeta
			if err == nil {
				_, err = decoder.DecodeBytes(&meta, raw[record.MarkSize:])
			}
			if err != nil {
				return err
			}
			if err := errors.Join(b.fold(meta.V2, net), b.write(net)); err != nil {
				return err
			}
			ledgers, keys, evicted = ledgers+1, keys+len(net), evicted+len(meta.V2.EvictedKeys)
		}
	})
}

// fold keeps each key's last value, which is nil for a removal.
func (b *bare) fold(meta *xdr.LedgerCloseMetaV2, net map[string]*xdr.LedgerEntry) (err error) {
	set := func(key xdr.LedgerKey, entry *xdr.LedgerEntry) {
		raw, encodeErr := b.keys.UnsafeMarshalBinary(&key)
		net[string(raw)], err = entry, errors.Join(err, encodeErr)
	}
	take := func(changes xdr.LedgerEntryChanges) {
		for _, change := range changes {
			if change.Removed != nil {
				set(*change.Removed, nil)
			} else if entry := cmp.Or(change.Updated, change.Created, change.Restored); entry != nil {
				key, keyErr := entry.LedgerKey()
				set(key, entry)
				err = errors.Join(err, keyErr)
			}
		}
	}
	for _, tx := range meta.TxProcessing {
		take(tx.FeeProcessing)
	}
	for _, tx := range meta.TxProcessing {
		take(tx.TxApplyProcessing.V4.TxChangesBefore)
		for _, op := range tx.TxApplyProcessing.V4.Operations {
			take(op.Changes)
		}
		take(tx.TxApplyProcessing.V4.TxChangesAfter)
	}
	for _, tx := range meta.TxProcessing {
		take(tx.PostTxApplyFeeProcessing)
	}
	for _, key := range meta.EvictedKeys {
		set(key, nil)
	}
	return err
}

func (b *bare) write(net map[string]*xdr.LedgerEntry) (err error) {
	batch := b.db.NewBatch()
	defer batch.Close()
	for key, entry := range net {
		if entry == nil {
			err = errors.Join(err, batch.Delete([]byte(key), nil))
			continue
		}
		raw, encodeErr := b.values.UnsafeMarshalBinary(entry)
		err = errors.Join(err, encodeErr, batch.Set([]byte(key), raw, nil))
	}
	return errors.Join(err, batch.Commit(pebble.Sync))
}

// A digest stands for a set of entries in any order. It leaves out settings, which change without showing in meta.
type digest struct{ count, sum uint64 }

func (d *digest) add(entry []byte) {
	if xdr.LedgerEntryType(binary.BigEndian.Uint32(entry[4:])) != xdr.LedgerEntryTypeConfigSetting {
		hash := sha256.Sum256(entry)
		d.count, d.sum = d.count+1, d.sum+binary.BigEndian.Uint64(hash[:])
	}
}

func (d *digest) String() string { return fmt.Sprintf("%d entries with digest %016x", d.count, d.sum) }

func (j *job) eachEntry(dir string, visit func([]byte) error) error {
	return j.withSnapshot(dir, func(snapshot *store.Snapshot) error {
		for entry, err := range snapshot.ScanRaw(store.Filter{}) {
			if err == nil {
				err = visit(entry)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (j *job) digestStore() error {
	var d digest
	err := j.eachEntry(j.out, func(entry []byte) error { d.add(entry); return nil })
	j.Work = d.String()
	return err
}

func (j *job) digestBare() error {
	return withBare(j.out, func(b *bare) error {
		entries, err := b.db.NewIter(nil)
		if err != nil {
			return err
		}
		var d digest
		for entries.First(); entries.Valid(); entries.Next() {
			d.add(entries.Value())
		}
		j.Work = d.String()
		return entries.Close()
	})
}
