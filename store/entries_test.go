package store_test

// Entries that many tests share.

import (
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

type levels = map[int][]xdr.LedgerEntry

var (
	dataA = sample.Data(1, "a", sample.Persistent, "new")
	dataB = sample.Data(1, "b", sample.Temporary, "new")
	dataC = sample.Data(1, "c", sample.Persistent, "new")
)

func iteratorEntry(at xdr.EvictionIterator) xdr.LedgerEntry {
	return sample.Setting(xdr.ConfigSettingEntry{ConfigSettingId: xdr.ConfigSettingIdConfigSettingEvictionIterator, EvictionIterator: &at})
}

func iteratorOf(node *storetest.Node) xdr.EvictionIterator {
	return *node.Lookup(iteratorEntry(xdr.EvictionIterator{})).Entry.Data.ConfigSetting.EvictionIterator
}
