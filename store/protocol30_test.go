package store_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"slices"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/testing/sample"
	"github.com/ledgerstore/ledgerstore/internal/testing/storetest"
	"github.com/ledgerstore/ledgerstore/ops"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/txn"
)

// muxedData returns contract data whose value is a muxed contract address: a muxed account's bytes under arm 5.
func muxedData() (like xdr.LedgerEntry, raw []byte) {
	like = sample.Data(1, "payee", sample.Persistent, "")
	like.Data.ContractData.Val = xdr.ScVal{Type: xdr.ScValTypeScvAddress, Address: &xdr.ScAddress{
		Type: xdr.ScAddressTypeScAddressTypeMuxedAccount, MuxedAccount: &xdr.MuxedEd25519Account{Id: 7, Ed25519: sample.ID(2)},
	}}
	raw = sample.XDR(like)
	raw[len(raw)-4-32-8-1] = 5
	return like, raw
}

func TestNodeCommitsAHeaderThatTheSDKCannotHold(t *testing.T) {
	node := storetest.Genesis(t, 30)
	sealed, err := node.Seal(t.Context(), node.Next(), 30)
	check(t, err)
	header := sealed.Header()
	header.ScpValue = xdr.StellarValue{CloseTime: 1_800_000_000, Ext: xdr.StellarValueExt{
		V: xdr.StellarValueTypeStellarValueSigned, LcValueSignature: &xdr.LedgerCloseValueSignature{NodeId: xdr.NodeId(sample.AccountID(3)), Signature: []byte("sig")},
	}}
	const arm = 80
	older := sample.XDR(header)
	raw := slices.Concat(older[:arm], binary.BigEndian.AppendUint64([]byte{0, 0, 0, 3}, 1_800_000_000_250), older[arm+4:])
	if err := sealed.CommitRaw(raw[:len(raw)-4]); err == nil {
		t.Fatal("a cut header was committed")
	}
	check(t, sealed.CommitRaw(raw))

	node.Crash()
	snapshot, err := node.Snapshot()
	check(t, err)
	defer snapshot.Close()
	hash := sha256.Sum256(raw)
	if got := snapshot.HeaderRaw(); !bytes.Equal(got, slices.Concat(hash[:], raw, make([]byte, 4))) {
		t.Errorf("the raw header is %x", got)
	}
	if got := snapshot.Header(); got.Hash != hash || !bytes.Equal(sample.XDR(got.Header), older) {
		t.Errorf("the decoded header is %+v", got)
	}
	if parsed, err := rawxdr.ParseHeader(snapshot.HeaderRaw()); err != nil || parsed.CloseTimeMs() != 1_800_000_000_250 {
		t.Errorf("it closed at %d ms (%v)", parsed.CloseTimeMs(), err)
	}
	if node.Write(); node.Header().PreviousLedgerHash != hash {
		t.Error("the next ledger does not follow it")
	}
}

func TestEntryThatTheSDKCannotHoldIsWrittenEvictedAndRestoredAsBytes(t *testing.T) {
	node := storetest.Genesis(t, 30, sample.Archival(nil))
	like, raw := muxedData()
	key, rawKey := sample.Key(like), sample.XDR(sample.Key(like))
	update := func(work func(*txn.Tx) error) (changes []byte) {
		ledger := node.Next()
		_, err := ledger.Update(work)
		wantClass(t, err, store.ErrUnsupported, "Tx.ChangesRaw")
		_, err = ledger.Update(func(tx *txn.Tx) (err error) {
			if err = work(tx); err == nil {
				changes, err = tx.ChangesRaw()
			}
			return err
		})
		check(t, err)
		node.Finish(ledger)
		check(t, rawxdr.TypeOf[xdr.LedgerEntryChanges]().Check(changes))
		return changes
	}
	update(func(tx *txn.Tx) error { return errors.Join(tx.PutRaw(raw), tx.Put(sample.TTL(like, 4))) })

	snapshot, err := node.Snapshot()
	check(t, err)
	defer snapshot.Close()
	_, _, err = snapshot.Get(key)
	wantClass(t, err, store.ErrUnsupported, "GetRaw")
	_, err = snapshot.Lookup(key)
	wantClass(t, err, store.ErrUnsupported, "LookupRaw")
	for _, err = range snapshot.Scan(store.Filter{}) {
		continue
	}
	wantClass(t, err, store.ErrUnsupported, "ScanRawItems")
	if item, err := snapshot.LookupRaw(rawKey); err != nil || item.Status != store.Live || item.LiveUntil != 4 || !bytes.Equal(item.Entry[4:], raw[4:]) {
		t.Errorf("LookupRaw gave %+v and %v", item, err)
	}

	node.IdleUntil(12)
	latest, err := node.Snapshot()
	check(t, err)
	defer latest.Close()
	rules, err := ops.NetworkRules(latest)
	check(t, err)
	changes := update(func(tx *txn.Tx) error {
		_, _, err := tx.GetArchived(key)
		wantClass(t, err, store.ErrUnsupported, "GetArchivedRaw")
		if archived, err := tx.GetArchivedRaw(rawKey); err != nil || !bytes.Equal(archived[4:], raw[4:]) {
			t.Errorf("GetArchivedRaw gave %x and %v", archived, err)
		}
		resources := xdr.SorobanResources{Footprint: xdr.LedgerFootprint{ReadWrite: sample.Keys(like)}, DiskReadBytes: 1000, WriteBytes: 1000}
		result, err := ops.RestoreFootprint(tx, rules, ops.Input{Resources: &resources, RefundableFee: 1e9})
		if !result.Succeeded() || result.Rent == 0 {
			t.Errorf("restoring gave %+v", result)
		}
		return err
	})
	if want := slices.Concat([]byte{0, 0, 0, 2, 0, 0, 0, 4, 0, 0, 0, 13}, raw[4:]); !bytes.HasPrefix(changes, want) {
		t.Errorf("the changes are %x, want two that start with the RESTORED entry", changes)
	}
	node.MustVerify()
}
