package chaintest

import (
	"bytes"
	"errors"
	"io"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/disk"
	"github.com/ledgerstore/ledgerstore/internal/engine/bucketlist"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

// Lists returns the node's levels. It reopens the store, since they are read from the files of a closed one.
func Lists(t testing.TB, n *storetest.Node) bucketlist.Pair {
	t.Helper()
	n.Reopen()
	raw, err := disk.ReadFile(n.FS, storetest.Dir+"/SPARE", 1<<20)
	storetest.Check(t, err)
	spare, err := storedir.DecodeSpare(raw)
	storetest.Check(t, err)
	return spare.Manifest.Lists
}

// NewestRecords returns the records of the live list's level 0 curr. It reopens the store.
func NewestRecords(t testing.TB, n *storetest.Node) []xdr.BucketEntry {
	t.Helper()
	return Records(t, n, xdr.Hash(Lists(t, n)[bucketlist.Live][0].Curr))
}

// Records returns the records of one of the live list's buckets.
func Records(t testing.TB, n *storetest.Node, hash xdr.Hash) (records []xdr.BucketEntry) {
	t.Helper()
	if hash == (xdr.Hash{}) {
		return nil
	}
	raw, err := disk.ReadFile(n.FS, storetest.Dir+"/buckets/bucket-"+hash.HexString()+".xdr", 1<<30)
	storetest.Check(t, err)
	reader, err := buckets.NewReader(hash.HexString(), bytes.NewReader(raw))
	storetest.Check(t, err)
	defer reader.Close()
	for {
		rec, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return records
		}
		storetest.Check(t, err)
		var entry xdr.BucketEntry
		storetest.Check(t, entry.UnmarshalBinary(rec.Raw[4:]))
		records = append(records, entry)
	}
}
