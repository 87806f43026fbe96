package store

import (
	"fmt"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

// Meta returns a LedgerCloseMeta of version 2 from which a follower can close this ledger. header is the one that Commit
// will get, and is checked in the same way. changes are all that the ledger's transactions and upgrades returned, in
// order; the clusters of one stage may come in any order. The result shares their memory.
//
// The store knows no envelopes or results, so the meta lists no transactions. It holds the changes as those of a single
// upgrade, to the header's own protocol. A node that has envelopes passes nil, and fills in TxSet, TxProcessing and
// UpgradesProcessing itself.
func (p *Sealed) Meta(header xdr.LedgerHeader, changes xdr.LedgerEntryChanges) (xdr.LedgerCloseMeta, error) {
	encoded, err := rawxdr.EncodeHeader(header)
	if err != nil {
		return xdr.LedgerCloseMeta{}, fmt.Errorf("the header of ledger %d: %w", header.LedgerSeq, err)
	}
	if err := p.whileSealed(func() error { return p.checkHeader(header) }); err != nil {
		return xdr.LedgerCloseMeta{}, err
	}
	meta := &xdr.LedgerCloseMetaV2{
		LedgerHeader: encoded.Entry(),
		TxSet:        xdr.GeneralizedTransactionSet{V: 1, V1TxSet: &xdr.TransactionSetV1{PreviousLedgerHash: header.PreviousLedgerHash}},
		EvictedKeys:  slices.Clone(p.evicted),
	}
	if len(changes) > 0 {
		upgrade := xdr.LedgerUpgrade{Type: xdr.LedgerUpgradeTypeLedgerUpgradeVersion, NewLedgerVersion: &header.LedgerVersion}
		meta.UpgradesProcessing = []xdr.UpgradeEntryMeta{{Upgrade: upgrade, Changes: changes}}
	}
	return xdr.LedgerCloseMeta{V: 2, V2: meta}, nil
}
