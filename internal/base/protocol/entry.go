package protocol

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
)

// typeSince is the protocol that brought each later type of entry. Settings are left out, since the ledger that
// upgrades to Soroban writes them under the protocol before.
var typeSince = [ledgerkey.Types]uint32{
	xdr.LedgerEntryTypeClaimableBalance: 14, xdr.LedgerEntryTypeLiquidityPool: 18,
	xdr.LedgerEntryTypeContractData: Soroban, xdr.LedgerEntryTypeContractCode: Soroban, xdr.LedgerEntryTypeTtl: Soroban,
}

var muxedAddresses = []xdr.ScAddressType{xdr.ScAddressTypeScAddressTypeMuxedAccount, 5} // the SDK has no name for a muxed contract

// CheckEntry refuses a well-formed entry that no ledger of a protocol can hold. It is for a node's own writes: a
// follower takes whatever gives the network's hash.
func CheckEntry(version uint32, key, entry []byte) (err error) {
	switch t := ledgerkey.Type(key); {
	case version < typeSince[t]:
		err = fmt.Errorf("its type exists only from protocol %d, and the ledger is under protocol %d", typeSince[t], version)
	case t == xdr.LedgerEntryTypeConfigSetting && isDelta(key):
		err = errors.New("the network stores no delta; give it to Store.Upgrade, which folds it into its base setting")
	case t != xdr.LedgerEntryTypeContractData:
	case version >= Milliseconds:
		err = ledgerkey.CheckStorage(entry, muxedAddresses)
	case version >= HotArchive:
		err = ledgerkey.CheckStorage(entry, muxedAddresses[:1])
	default:
		err = ledgerkey.CheckStorage(entry, nil)
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", ledgerkey.Describe(key), err)
	}
	return nil
}

func isDelta(key []byte) bool {
	return bytes.Equal(key, ledgerkey.Setting(xdr.ConfigSettingIdConfigSettingFrozenLedgerKeysDelta)) ||
		bytes.Equal(key, ledgerkey.Setting(xdr.ConfigSettingIdConfigSettingFreezeBypassTxsDelta))
}
