package main

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/store"
)

func entryType(entry []byte) xdr.LedgerEntryType {
	return xdr.LedgerEntryType(binary.BigEndian.Uint32(entry[4:]))
}

// A digest stands for a set of entries in any order. It leaves out settings, which change without showing in meta.
type digest struct{ count, sum uint64 }

func (d *digest) add(entry []byte) {
	if entryType(entry) != xdr.LedgerEntryTypeConfigSetting {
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
	return j.withBare(func(b *bare) error {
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
