package chaintest

import (
	"bytes"
	"crypto/sha256"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/base/record"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
	"github.com/ledgerstore/ledgerstore/internal/engine/bucketlist"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

// A Crafted is a checkpoint whose live buckets hold exactly what a test needs.
type Crafted struct {
	Ledger, Protocol uint32
	Passphrase       string
	// Curr and Snap give each level's entries, in any order.
	Curr, Snap map[int][]xdr.LedgerEntry
	// Archived are the entries of the hot archive.
	Archived []xdr.LedgerEntry
	// Type is that of every record of the live list. The zero value is LIVE.
	Type xdr.BucketEntryType
}

// bucketEntries are those of each list's buckets, in the order curr, snap, curr and so on.
type bucketEntries [len(bucketlist.Kinds)][2 * bucketlist.Levels][]xdr.LedgerEntry

// Files returns the checkpoint as a history archive.
func (c Crafted) Files(t testing.TB) fstest.MapFS {
	t.Helper()
	var lists bucketEntries
	for level := range bucketlist.Levels {
		lists[bucketlist.Live][2*level], lists[bucketlist.Live][2*level+1] = c.Curr[level], c.Snap[level]
	}
	lists[bucketlist.Hot][2*5] = c.Archived
	files, _ := c.archiveOf(t, lists)
	return files
}

// archiveOf returns the buckets, uncompressed, with the state file and the header that name them.
func (c Crafted) archiveOf(t testing.TB, lists bucketEntries) (fstest.MapFS, rawxdr.Header) {
	t.Helper()
	files, state := fstest.MapFS{}, archive.State{Ledger: c.Ledger, Passphrase: c.Passphrase}
	for _, kind := range bucketlist.Kinds {
		for level := range bucketlist.Levels {
			state.Lists[kind][level].Curr = c.addBucket(files, kind, lists[kind][2*level])
			state.Lists[kind][level].Snap = c.addBucket(files, kind, lists[kind][2*level+1])
		}
	}
	header, err := rawxdr.EncodeHeader(xdr.LedgerHeader{
		LedgerSeq: xdr.Uint32(c.Ledger), LedgerVersion: xdr.Uint32(c.Protocol), BucketListHash: state.Lists.Hash(c.Protocol),
	})
	storetest.Check(t, err)
	var stateFile, headerFile bytes.Buffer
	storetest.Check(t, archive.WriteState(&stateFile, state, true))
	storetest.Check(t, archive.WriteHeaders(&headerFile, []rawxdr.Header{header}))
	files[archive.NewestStatePath] = &fstest.MapFile{Data: stateFile.Bytes()}
	files[archive.HeadersPath(c.Ledger)] = &fstest.MapFile{Data: headerFile.Bytes()}
	return files, header
}

func (c Crafted) addBucket(files fstest.MapFS, kind bucketlist.Kind, entries []xdr.LedgerEntry) bucketlist.Hash {
	if entries == nil {
		return bucketlist.Hash{}
	}
	if kind == bucketlist.Hot {
		c.Type = xdr.BucketEntryType(xdr.HotArchiveBucketEntryTypeHotArchiveArchived)
	}
	var raw []byte
	if c.Protocol >= protocol.InitEntries {
		metadata := protocol.BucketMetadata(c.Protocol, kind)
		raw = record.Append(raw, sample.XDR(xdr.BucketEntry{Type: xdr.BucketEntryTypeMetaentry, MetaEntry: &metadata}))
	}
	for _, entry := range slices.SortedFunc(slices.Values(entries), func(a, b xdr.LedgerEntry) int {
		first, _, _ := ledgerkey.EncodeEntry(a)
		second, _, _ := ledgerkey.EncodeEntry(b)
		return bytes.Compare(first, second)
	}) {
		raw = record.Append(raw, sample.XDR(xdr.BucketEntry{Type: c.Type, LiveEntry: &entry}))
	}
	hash := sha256.Sum256(raw)
	files[archive.BucketPath(hash)] = &fstest.MapFile{Data: raw}
	return hash
}

// Import imports the checkpoint.
func (c Crafted) Import(t testing.TB) *storetest.Node {
	t.Helper()
	return storetest.Import(t, store.Checkpoint{Archive: FS{Files: c.Files(t)}})
}
