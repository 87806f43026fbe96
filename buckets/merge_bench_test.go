package buckets_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/ledgerstore/ledgerstore/bench/workload"
	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

func BenchmarkMerge(b *testing.B) {
	dir := b.TempDir()
	storetest.Check(b, workload.State{Entries: 100_000}.WriteMergeInputs(dir))
	olderBytes, olderErr := os.ReadFile(filepath.Join(dir, "old.xdr"))
	newerBytes, newerErr := os.ReadFile(filepath.Join(dir, "new.xdr"))
	storetest.Check(b, errors.Join(olderErr, newerErr))
	b.SetBytes(int64(len(olderBytes) + len(newerBytes)))
	b.ReportAllocs()
	for b.Loop() {
		older, olderErr := buckets.NewReader("old", bytes.NewReader(olderBytes))
		newer, newerErr := buckets.NewReader("new", bytes.NewReader(newerBytes))
		storetest.Check(b, errors.Join(olderErr, newerErr))
		_, err := buckets.Merge(b.Context(), io.Discard, older, newer, buckets.MergeOptions{KeepTombstones: true})
		storetest.Check(b, errors.Join(err, older.Close(), newer.Close()))
	}
}
