package store_test

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
	"github.com/ledgerstore/ledgerstore/txn"
)

// The fixture of format 2 is never regenerated. It is at ledger 70 with ledger 71 sealed, and has checkpoint 63, 20
// ledgers of history, every index, a node's records, both lists, and compressed and plain buckets. hashes.txt has the
// bucket list hashes of ledgers 71 to 140, from a run of the same workload that was never interrupted.
const format2 = "testdata/format2"

// format2Traffic is what each ledger of the fixture does besides the workload of format 1. Ledger n replaces one of
// five offers, one of four trust lines, one of three claimable balances and one of two records.
func format2Traffic(tx *txn.Tx) error {
	n := int(tx.Sequence())
	signed := sample.Account(10, int64(n))
	signed.Data.Account.Signers = []xdr.Signer{{Key: xdr.SignerKey{Ed25519: sample.AccountID(n).Ed25519}, Weight: 1}}
	claimable := xdr.LedgerEntry{
		Data: xdr.LedgerEntryData{Type: xdr.LedgerEntryTypeClaimableBalance, ClaimableBalance: &xdr.ClaimableBalanceEntry{
			BalanceId: xdr.ClaimableBalanceId{V0: new(xdr.Hash(sample.ID(n % 3)))}, Asset: sample.Asset(1), Amount: xdr.Int64(n),
			Claimants: []xdr.Claimant{{V0: &xdr.ClaimantV0{Destination: sample.AccountID(n)}}},
		}},
		Ext: xdr.LedgerEntryExt{V: 1, V1: &xdr.LedgerEntryExtensionV1{SponsoringId: new(sample.AccountID(n % 2))}},
	}
	offer := sample.Offer(1, int64(n%5), sample.Asset(1), sample.Asset(2), int64(n), xdr.Price{N: 1, D: xdr.Int32(n)})
	return errors.Join(
		storetest.Put(signed, claimable, offer, sample.TrustLine(n%4, sample.Asset(1), int64(n)))(tx),
		tx.PutRecord(fmt.Append(nil, "record", n%2), fmt.Append(nil, n)),
	)
}

// commitFormat2 commits a ledger of the fixture, which closes five seconds after the one before.
func commitFormat2(t *testing.T, sealed *store.Sealed) {
	header := sealed.Header()
	header.ScpValue.CloseTime = 5 * xdr.TimePoint(header.LedgerSeq)
	check(t, sealed.Commit(header))
}

func TestFormat2OpensVerifiesAndContinues(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "store")
	check(t, os.CopyFS(dir, os.DirFS(format2+"/store")))
	before := treeOf(t, vfs.Default, dir)
	s, err := store.Open(dir, &store.Options{ReadOnly: true})
	check(t, err)
	readFormat2(t, s, 70, 63)
	check(t, s.Close())
	if !maps.Equal(treeOf(t, vfs.Default, dir), before) {
		t.Error("opening to read changed the store")
	}

	s = openFormat2(t, dir)
	sealed := s.Pending()
	for i, want := range strings.Fields(string(contentOf(t, vfs.Default, format2+"/hashes.txt"))) {
		if i > 0 {
			sealed = sealFixtureLedger(t, s, format2Traffic)
		}
		if sealed == nil || sealed.BucketListHash().HexString() != want {
			t.Fatalf("ledger %d is not sealed with the hash %s", 71+i, want)
		}
		if commitFormat2(t, sealed); i == 0 {
			readFormat2(t, s, 71, 63)
		}
	}
	readFormat2(t, s, 140, 127)
}

func TestFormat2IsRepaired(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "store")
	check(t, errors.Join(os.CopyFS(dir, os.DirFS(format2+"/store")), os.RemoveAll(filepath.Join(dir, "pebble"))))
	stats, err := store.Repair(t.Context(), dir, nil, nil, store.DropRecords, store.DropHistory)
	if err != nil || stats.Ledger != 70 || !stats.Rebuilt || !stats.RecordsDropped {
		t.Fatalf("without Pebble, the repair gave %+v and %v", stats, err)
	}
	check(t, verified(openFormat2(t, dir)))
}

func openFormat2(t *testing.T, dir string) *store.Store {
	s, err := store.Open(dir, nil)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

// readFormat2 reads each part of a store that the fixture's workload has brought to ledger n.
func readFormat2(t *testing.T, s *store.Store, n, checkpoint uint32) {
	check(t, verified(s))
	if published, err := s.Publish(t.Context(), new(storetest.Archive)); err != nil || published != checkpoint {
		t.Errorf("published checkpoint %d and %v, want %d", published, err, checkpoint)
	}
	snapshot, err := s.Snapshot()
	check(t, err)
	defer snapshot.Close()
	if value, err := snapshot.GetRecord(fmt.Append(nil, "record", n%2)); err != nil || string(value) != fmt.Sprint(n) {
		t.Errorf("at ledger %d the newest record is %q, %v", n, value, err)
	}
	indexes, err := s.Indexes()
	if err != nil || len(indexes) != 6 || slices.ContainsFunc(indexes, func(i store.IndexStats) bool { return !i.Ready }) {
		t.Errorf("the indexes are %v, %v", indexes, err)
	}
	readFormat2Indexes(t, snapshot)
	readFormat2History(t, s, snapshot)
}

func readFormat2Indexes(t *testing.T, snapshot *store.Snapshot) {
	n, newest := snapshot.Sequence(), sample.AccountID(int(snapshot.Sequence()))
	unindexed := func(xdr.LedgerEntryView) error { return errors.New("the scan read an entry that it did not return") }
	want := func(index string, got []uint32, ledgers ...uint32) {
		t.Helper()
		if slices.Sort(got); !slices.Equal(got, ledgers) {
			t.Errorf("at ledger %d, the index %s gives the entries of ledgers %v, want %v", n, index, got, ledgers)
		}
	}
	scan := func(filter store.Filter) []uint32 {
		filter.Passed = unindexed
		return mapAll(t, snapshot.Scan(filter), func(item store.Item) uint32 { return uint32(item.Entry.LastModifiedLedgerSeq) })
	}
	want("assets", scan(store.Filter{Asset: new(sample.Asset(1))}), n-3, n-2, n-2, n-1, n-1, n, n)
	want("signers", scan(store.Filter{Signer: &xdr.SignerKey{Ed25519: newest.Ed25519}}), n)
	want("sponsors", scan(store.Filter{Sponsor: new(sample.AccountID(int(n % 2)))}), n-2, n)
	want("claimants", scan(store.Filter{Claimant: &newest}), n)
	expiring := snapshot.ScanByExpiry(store.ExpiryFilter{From: n + 3, Until: n + 5, Passed: unindexed})
	want("expiry", mapAll(t, expiring, func(item store.RawItem) uint32 { return item.LiveUntil - 5 }), n-2, n-1, n)

	// Each offer is cheaper than the one before.
	book := mapAll(t, snapshot.OrderBook(sample.Asset(1), sample.Asset(2)), func(e xdr.LedgerEntry) uint32 { return uint32(e.LastModifiedLedgerSeq) })
	if !slices.Equal(book, []uint32{n, n - 1, n - 2, n - 3, n - 4}) {
		t.Errorf("at ledger %d, the book has the offers of ledgers %v", n, book)
	}
}

func readFormat2History(t *testing.T, s *store.Store, snapshot *store.Snapshot) {
	n, key := snapshot.Sequence(), sample.Key(sample.Account(10, 0))
	var kept []uint32
	for ledger := n - 20; ledger <= n; ledger++ {
		past, err := s.SnapshotAtTime(time.Unix(5*int64(ledger), 0))
		check(t, err)
		entry, found, err := past.Get(key)
		if past.Close(); err != nil || !found || entry.Data.Account.Balance != xdr.Int64(ledger) {
			t.Errorf("at ledger %d the account is %+v, %v", ledger, entry.Data.Account, err)
		}
		kept = append(kept, ledger)
	}
	_, err := s.SnapshotAt(n - 21)
	wantClass(t, err, store.ErrNotKept)
	changes := snapshot.Changes(t.Context(), store.ChangeFilter{Keys: []xdr.LedgerKeyView{sample.XDR(key)}})
	if got := mapAll(t, changes, func(c store.EntryChange) uint32 { return c.Ledger }); !slices.Equal(got, kept[1:]) {
		t.Errorf("the account changed in ledgers %v, want %v", got, kept[1:])
	}
}

// mapAll returns one ledger number for each item of a scan.
func mapAll[T any](t *testing.T, items iter.Seq2[T, error], ledgerOf func(T) uint32) (ledgers []uint32) {
	t.Helper()
	for item, err := range items {
		check(t, err)
		ledgers = append(ledgers, ledgerOf(item))
	}
	return ledgers
}
