package store_test

import (
	"bytes"
	"encoding/csv"
	"errors"
	"os"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stellar/go-stellar-sdk/network"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
	"github.com/ledgerstore/ledgerstore/txn"
)

// No real hash of this upgrade is at hand, so the rule is tested on the table's own entries.

// beforeTheUpgrade returns a node of the public network at protocol 23, whose hot archive holds the given entries.
func beforeTheUpgrade(t *testing.T, table []byte, archived []xdr.LedgerEntry) *store.Store {
	var entries []xdr.LedgerEntry
	for _, setting := range protocol.DefaultSettings(23, protocol.DefaultArchival) {
		entries = append(entries, sample.Setting(setting))
	}
	files := chaintest.Crafted{
		Ledger: 64, Protocol: 23, Passphrase: network.PublicNetworkPassphrase, Curr: map[int][]xdr.LedgerEntry{5: entries}, Archived: archived,
	}.Files(t)
	options := storetest.Options(vfs.NewMem())
	options.Corrections = table
	s, err := store.Import(t.Context(), storetest.Dir, store.Checkpoint{Archive: chaintest.FS{Files: files}}, options)
	check(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func upgradeTo24(t *testing.T, s *store.Store, work func(*txn.Tx) error) error {
	ledger, err := s.Begin(65)
	check(t, err)
	_, err = ledger.Update(work)
	check(t, err)
	if _, err := s.Upgrade(ledger, 24); err != nil {
		return errors.Join(err, ledger.Abort())
	}
	sealed, err := s.Seal(t.Context(), ledger, 24)
	if err != nil {
		return err
	}
	return sealed.Commit(sealed.Header())
}

func TestUpgradeTo24CorrectsWhatIsStillArchived(t *testing.T) {
	table, err := os.ReadFile(vectors.Path(t, "pubnet", "corrupted_hot_archive_entries.csv"))
	check(t, err)
	rows, err := csv.NewReader(bytes.NewReader(table)).ReadAll()
	check(t, err)
	var stale, correct []xdr.LedgerEntry
	for _, row := range rows[1:] {
		var right, wrong xdr.LedgerEntry
		check(t, errors.Join(xdr.SafeUnmarshalBase64(row[1], &right), xdr.SafeUnmarshalBase64(row[2], &wrong)))
		if row[4] == "not-restored" {
			stale, correct = append(stale, wrong), append(correct, right)
		}
	}

	savedOnWindows := append([]byte("\ufeff"), bytes.ReplaceAll(table, []byte("\n"), []byte("\r\n"))...)
	s := beforeTheUpgrade(t, savedOnWindows, stale)
	check(t, upgradeTo24(t, s, storetest.Put()))
	stats, err := s.Verify(t.Context())
	if check(t, err); int(stats.ArchivedEntries) != len(stale) || len(stale) == 0 || len(stale) == len(rows)-1 {
		t.Errorf("%d entries are archived, want the %d of %d that were never restored", stats.ArchivedEntries, len(stale), len(rows)-1)
	}
	snapshot, err := s.Snapshot()
	check(t, err)
	defer snapshot.Close()
	for i, want := range correct {
		if got, err := snapshot.LookupRaw(sample.XDR(sample.Key(want))); err != nil || got.Status != store.Archived || !bytes.Equal(got.Entry, sample.XDR(want)) {
			t.Fatalf("entry %d is %v (%v), and not archived with its corrected value", i, got.Status, err)
		}
	}

	wantClass(t, upgradeTo24(t, beforeTheUpgrade(t, table, correct), storetest.Put()), store.ErrHashMismatch, "stale value")
	wantClass(t, upgradeTo24(t, beforeTheUpgrade(t, table, stale), func(tx *txn.Tx) error {
		_, err := tx.Restore(sample.Key(stale[0]), 1000)
		return err
	}), store.ErrHashMismatch, "stale value")
}

func TestUpgradeTo24WithoutTheTableSaysWhereItIs(t *testing.T) {
	err := upgradeTo24(t, beforeTheUpgrade(t, nil, nil), storetest.Put())
	wantClass(t, err, store.ErrUnsupported, "ledger 65", "cap-0076/corrupted_hot_archive_entries.csv")
}

func TestAnotherTableIsRefused(t *testing.T) {
	for _, table := range []string{"", "ledger_key,correct_entry\n", "<html>\n<a href=\"x\">"} {
		_, err := store.Open(storetest.Dir, &store.Options{FS: vfs.NewMem(), Corrections: []byte(table)})
		wantClass(t, err, store.ErrHashMismatch, "CAP-76")
	}
}
