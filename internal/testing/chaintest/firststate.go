package chaintest

import (
	"io"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/klauspost/compress/gzip"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
	"github.com/ledgerstore/ledgerstore/internal/engine/bucketlist"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

// writeFirstState writes the checkpoint that a chain starts from, and returns its header.
func (g *traffic) writeFirstState(t testing.TB, to *storetest.Archive) rawxdr.Header {
	crafted := Crafted{Ledger: g.Start, Protocol: g.Protocol, Type: xdr.BucketEntryTypeInitentry}
	files, state := fstest.MapFS{}, archive.State{Ledger: g.Start, Passphrase: Passphrase}
	for kind, entries := range g.firstEntries() {
		for i, held := range entries {
			level := &state.Lists[kind][i/2]
			if hash := crafted.addBucket(files, bucketlist.Kind(kind), held); i%2 == 0 {
				level.Curr = hash
			} else {
				level.Snap = hash
			}
		}
	}
	header := crafted.addState(t, files, state)
	files[archive.StatePath(g.Start)] = files[archive.NewestStatePath]
	for name, file := range files {
		if !strings.HasPrefix(name, "bucket/") {
			to.Set(name, file.Data)
			continue
		}
		storetest.Check(t, to.Put(t.Context(), name, func(w io.Writer) error {
			zipped := gzip.NewWriter(w)
			if _, err := zipped.Write(file.Data); err != nil {
				return err
			}
			return zipped.Close()
		}))
	}
	return header
}

// firstEntries deals the first state out to each list's buckets, which are in the order curr, snap, curr and so on.
func (g *traffic) firstEntries() (lists [len(bucketlist.Kinds)][][]xdr.LedgerEntry) {
	// A level has a snap once it has spilled, which it first does in ledger 2, 8, 32 and so on.
	count := 1
	for firstSpill := uint32(2); firstSpill <= g.Start && count < 2*bucketlist.Levels-1; firstSpill *= 4 {
		count += 2
	}
	var dealt [len(lists)]int
	for kind := range lists {
		lists[kind] = make([][]xdr.LedgerEntry, count)
	}
	deal := func(kind bucketlist.Kind, entries ...xdr.LedgerEntry) {
		bucket := &lists[kind][dealt[kind]%count]
		for _, entry := range entries {
			entry.LastModifiedLedgerSeq = xdr.Uint32(g.Start)
			*bucket = append(*bucket, entry)
		}
		dealt[kind]++
	}

	for _, setting := range protocol.DefaultSettings(g.Protocol, archival) {
		deal(bucketlist.Live, sample.Setting(setting))
	}
	for n := range payers {
		deal(bucketlist.Live, sample.Account(n, 1e12))
	}
	for n := range g.Keys {
		switch entry, luck := g.entry(n), g.IntN(6); {
		case luck < 2 && isRestorable(entry) && g.Start > 1:
			deal(bucketlist.Hot, entry)
		case luck < 2:
		case hasTTL(entry):
			deal(bucketlist.Live, entry, sample.TTL(entry, g.liveUntil(g.Start)))
		default:
			deal(bucketlist.Live, entry)
		}
	}
	return lists
}
