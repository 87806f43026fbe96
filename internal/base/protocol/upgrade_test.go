package protocol

import (
	"reflect"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"
)

func TestADeltaLeavesASortedSet(t *testing.T) {
	stored, err := SettingEntry(xdr.ConfigSettingEntry{
		ConfigSettingId:  xdr.ConfigSettingIdConfigSettingFrozenLedgerKeys,
		FrozenLedgerKeys: &xdr.FrozenLedgerKeys{Keys: []xdr.EncodedLedgerKey{{2}, {4}}},
	}, 1).MarshalBinary()
	if err != nil {
		t.Fatal(err)
	}
	keys, err := Settings(func([]byte) ([]byte, error) { return stored, nil }).Fold(xdr.ConfigSettingEntry{
		ConfigSettingId: xdr.ConfigSettingIdConfigSettingFrozenLedgerKeysDelta,
		FrozenLedgerKeysDelta: &xdr.FrozenLedgerKeysDelta{
			KeysToFreeze: []xdr.EncodedLedgerKey{{3}, {2}, {1, 0}, {5}}, KeysToUnfreeze: []xdr.EncodedLedgerKey{{9}, {5}, {4}},
		},
	})
	if want := []xdr.EncodedLedgerKey{{1, 0}, {2}, {3}}; err != nil || !reflect.DeepEqual(keys.FrozenLedgerKeys.Keys, want) {
		t.Errorf("got %v (%v), want %v", keys.FrozenLedgerKeys, err, want)
	}

	// A network that lacks the base setting starts from an empty one.
	hashes, err := Settings(func([]byte) ([]byte, error) { return nil, nil }).Fold(xdr.ConfigSettingEntry{
		ConfigSettingId:      xdr.ConfigSettingIdConfigSettingFreezeBypassTxsDelta,
		FreezeBypassTxsDelta: &xdr.FreezeBypassTxsDelta{AddTxs: []xdr.Hash{{3}, {1}, {2}}, RemoveTxs: []xdr.Hash{{2}}},
	})
	if want := []xdr.Hash{{1}, {3}}; err != nil || !reflect.DeepEqual(hashes.FreezeBypassTxs.TxHashes, want) {
		t.Errorf("got %v (%v), want %v", hashes.FreezeBypassTxs, err, want)
	}
}
