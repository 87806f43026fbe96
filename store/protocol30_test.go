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
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/ops"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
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

// signedInMilliseconds returns a header as the SDK can hold it, and as the network has it.
func signedInMilliseconds(header xdr.LedgerHeader) (xdr.LedgerHeader, []byte) {
	header.ScpValue = xdr.StellarValue{CloseTime: 1_800_000_000, Ext: xdr.StellarValueExt{
		V: xdr.StellarValueTypeStellarValueSigned, LcValueSignature: &xdr.LedgerCloseValueSignature{NodeId: xdr.NodeId(sample.AccountID(3)), Signature: []byte("sig")},
	}}
	const arm = 80
	older := sample.XDR(header)
	return header, slices.Concat(older[:arm], binary.BigEndian.AppendUint64([]byte{0, 0, 0, 3}, 1_800_000_000_250), older[arm+4:])
}

func TestNodeCommitsAHeaderThatTheSDKCannotHold(t *testing.T) {
	node := storetest.Genesis(t, 30)
	sealed, err := node.Seal(t.Context(), node.Next(), 30)
	check(t, err)
	header, raw := signedInMilliseconds(sealed.Header())
	older := sample.XDR(header)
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

func TestMetaOfAHeaderThatTheSDKCannotHold(t *testing.T) {
	node, follower := storetest.Genesis(t, 30), storetest.Genesis(t, 30)
	ledger := node.Next()
	var lists []xdr.LedgerEntryChangesView
	_, muxed := muxedData()
	for _, entry := range [][]byte{muxed, sample.XDR(sample.Account(1, 1))} {
		_, err := ledger.Update(func(tx *txn.Tx) error {
			check(t, tx.PutRaw(entry))
			changes, err := tx.ChangesRaw()
			lists = append(lists, changes)
			return err
		})
		check(t, err)
	}
	sealed, err := node.Seal(t.Context(), ledger, 30)
	check(t, err)
	header, raw := signedInMilliseconds(sealed.Header())
	_, err = sealed.Meta(header, nil)
	wantClass(t, err, store.ErrUnsupported, "MetaRaw")
	_, err = sealed.Meta(sealed.Header(), nil)
	check(t, err)
	wantClass(t, sealed.CommitRaw(raw), store.ErrHashMismatch, "its meta has")

	meta, err := sealed.MetaRaw(raw, lists...)
	check(t, errors.Join(err, sealed.CommitRaw(raw)))
	_, err = follower.Follow(t.Context(), chaintest.Metas{meta}, store.FollowOptions{Until: 2})
	check(t, err)
	if follower.Write(); follower.Header().PreviousLedgerHash != sha256.Sum256(raw) {
		t.Error("the follower has another ledger hash")
	}
}

func TestEntriesThatTheNetworkCannotHoldAreRefused(t *testing.T) {
	t.Parallel()
	like, muxedValue := muxedData()
	address, one := like.Data.ContractData.Val, xdr.ScVal{Type: xdr.ScValTypeScvU32, U32: new(xdr.Uint32(1))}
	pairs := func(keys ...xdr.ScVal) *xdr.ScMap {
		var m xdr.ScMap
		for _, key := range keys {
			m = append(m, xdr.ScMapEntry{Key: key, Val: one})
		}
		return &m
	}
	mapOf := func(m *xdr.ScMap) xdr.ScVal { return xdr.ScVal{Type: xdr.ScValTypeScvMap, Map: &m} }
	data := func(key, value xdr.ScVal) []byte {
		entry := sample.Data(1, "", sample.Persistent, "")
		entry.Data.ContractData.Key, entry.Data.ContractData.Val = key, value
		return sample.XDR(entry)
	}
	ofContract := func(raw []byte) []byte {
		return bytes.Replace(raw, sample.XDR(address), append([]byte{0, 0, 0, 18, 0, 0, 0, 5}, sample.XDR(address)[8:]...), 1)
	}
	instance := xdr.ScVal{Type: xdr.ScValTypeScvContractInstance, Instance: &xdr.ScContractInstance{
		Executable: xdr.ContractExecutable{Type: xdr.ContractExecutableTypeContractExecutableStellarAsset}, Storage: pairs(address),
	}}
	delta := xdr.ConfigSettingEntry{ConfigSettingId: xdr.ConfigSettingIdConfigSettingFrozenLedgerKeysDelta, FrozenLedgerKeysDelta: &xdr.FrozenLedgerKeysDelta{}}
	for name, c := range map[string]struct {
		protocol uint32
		entry    []byte
		refused  bool
	}{
		"a muxed contract in a value":     {30, muxedValue, false},
		"the same before it exists":       {29, muxedValue, true},
		"a muxed key in a value's map":    {30, data(one, mapOf(pairs(one, address))), false},
		"a muxed contract as the key":     {30, ofContract(data(address, one)), true},
		"a muxed contract inside the key": {30, ofContract(data(mapOf(pairs(address)), one)), true},
		"a muxed account as the key":      {30, data(address, one), true},
		"a muxed key in an instance":      {30, ofContract(data(one, instance)), true},
		"a map out of order":              {30, data(one, mapOf(pairs(address, one))), true},
		"a repeated map key":              {30, data(mapOf(pairs(one, one)), one), true},
		"an absent map":                   {30, data(mapOf(nil), one), true},
		"contract data before Soroban":    {19, data(one, one), true},
		"a delta of a setting":            {30, sample.XDR(sample.Setting(delta)), true},
	} {
		_, err := storetest.Genesis(t, c.protocol).Next().Update(func(tx *txn.Tx) error {
			if err := tx.PutRaw(c.entry); (err != nil) != c.refused {
				t.Errorf("%s gave %v", name, err)
			}
			_, err := tx.ChangesRaw()
			return err
		})
		check(t, err)
	}
}
