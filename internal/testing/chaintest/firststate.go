package chaintest

import (
	"bytes"
	"errors"
	"strings"
	"testing"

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
	crafted := Crafted{Ledger: g.Start, Protocol: chainProtocol, Passphrase: Passphrase, Type: xdr.BucketEntryTypeInitentry}
	files, header := crafted.archiveOf(t, g.firstEntries())
	files[archive.StatePath(g.Start)] = files[archive.NewestStatePath]
	for name, file := range files {
		if strings.HasPrefix(name, "bucket/") {
			var zipped bytes.Buffer
			zip := gzip.NewWriter(&zipped)
			_, err := zip.Write(file.Data)
			storetest.Check(t, errors.Join(err, zip.Close()))
			file.Data = zipped.Bytes()
		}
		to.Set(name, file.Data)
	}
	return header
}

// firstEntries deals the first state out to each list's buckets.
func (g *traffic) firstEntries() (lists bucketEntries) {
	// A level has a snap once it has spilled, which it first does in ledger 2, 8, 32 and so on.
	count := 1
	for firstSpill := uint32(2); firstSpill <= g.Start && count < 2*bucketlist.Levels-1; firstSpill *= 4 {
		count += 2
	}
	var dealt [len(lists)]int
	deal := func(kind bucketlist.Kind, entries ...xdr.LedgerEntry) {
		bucket := &lists[kind][dealt[kind]%count]
		for _, entry := range entries {
			entry.LastModifiedLedgerSeq = xdr.Uint32(g.Start)
			*bucket = append(*bucket, entry)
		}
		dealt[kind]++
	}

	for _, setting := range protocol.DefaultSettings(chainProtocol, archival) {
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
