package store

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

// Meta returns a LedgerCloseMeta of version 2 from which a follower can close this ledger. header is the one that Commit
// will get, and is checked in the same way. changes are all that the ledger's transactions and upgrades returned, in
// order; the clusters of one stage may come in any order. The result shares their memory.
//
// The store knows no envelopes or results, so the meta lists no transactions. It holds the changes as those of a single
// upgrade, to the header's own protocol. A node that has envelopes passes nil, and fills in TxSet, TxProcessing and
// UpgradesProcessing itself.
//
// From protocol 30 a signed header has a close time in milliseconds, which the SDK's types cannot hold. Such a header
// gives ErrUnsupported: use MetaRaw. Commit refuses any header but that of the last meta, since followers would have it.
func (p *Sealed) Meta(header xdr.LedgerHeader, changes xdr.LedgerEntryChanges) (xdr.LedgerCloseMeta, error) {
	encoded, err := rawxdr.EncodeHeader(header)
	if err == nil && p != nil && p.base != nil && p.base.Protocol() >= protocol.Milliseconds && header.ScpValue.Ext.V != xdr.StellarValueTypeStellarValueBasic {
		err = fault.New(ErrUnsupported, "from protocol %d it needs a close time in milliseconds, which the Go SDK cannot hold; Sealed.MetaRaw takes it as bytes", protocol.Milliseconds)
	}
	meta, err := p.describe(encoded, err)
	if err != nil {
		return xdr.LedgerCloseMeta{}, err
	}
	if len(changes) > 0 {
		meta.UpgradesProcessing = []xdr.UpgradeEntryMeta{{Upgrade: p.sameVersion(), Changes: changes}}
	}
	return xdr.LedgerCloseMeta{V: 2, V2: meta}, nil
}

var changesType = rawxdr.TypeOf[xdr.LedgerEntryChanges]()

// MetaRaw is Meta for the XDR of the header that CommitRaw will get, and of each list of changes, as [txn.Tx.ChangesRaw]
// gives it. The result is the caller's.
func (p *Sealed) MetaRaw(header xdr.LedgerHeaderView, changes ...xdr.LedgerEntryChangesView) (xdr.LedgerCloseMetaView, error) {
	var count uint32
	var joined []byte
	for i, list := range changes {
		if err := changesType.Check(list); err != nil {
			return nil, fmt.Errorf("list %d of the changes: %w", i+1, err)
		}
		count, joined = count+binary.BigEndian.Uint32(list), append(joined, list[4:]...)
	}
	hashed, err := rawxdr.HashHeader(header)
	meta, err := p.describe(hashed, err)
	if err != nil {
		return nil, err
	}
	if count > 0 {
		meta.UpgradesProcessing = []xdr.UpgradeEntryMeta{{Upgrade: p.sameVersion()}}
	}
	// The SDK encodes all the rest, and the two parts that it may not hold then take their places, the later one first.
	raw, err := rawxdr.Append(nil, &xdr.LedgerCloseMeta{V: 2, V2: meta})
	if err != nil {
		return nil, err
	}
	body := metaType.At(raw).Field("V2")
	for upgrade := range body.Field("UpgradesProcessing").Items() {
		if raw, err = upgrade.Field("Changes").Replace(append(binary.BigEndian.AppendUint32(nil, count), joined...)); err != nil {
			return nil, err
		}
	}
	return metaType.At(raw).Field("V2", "LedgerHeader").Replace(hashed.Raw())
}

var metaType = rawxdr.TypeOf[xdr.LedgerCloseMeta]()

func (p *Sealed) sameVersion() xdr.LedgerUpgrade {
	return xdr.LedgerUpgrade{Type: xdr.LedgerUpgradeTypeLedgerUpgradeVersion, NewLedgerVersion: new(xdr.Uint32(p.record.Protocol))}
}

// describe checks a header, and returns the ledger's meta without its changes.
func (p *Sealed) describe(header rawxdr.Header, malformed error) (meta *xdr.LedgerCloseMetaV2, err error) {
	err = p.whileSealed(func() error {
		if malformed != nil {
			return fmt.Errorf("the header of ledger %d: %w", p.record.Ledger, malformed)
		}
		size, err := p.meanStateSize()
		if err = cmp.Or(err, p.checkHeader(header.Header)); err != nil {
			return err
		}
		p.described, meta = header.Hash, &xdr.LedgerCloseMetaV2{
			LedgerHeader: header.Entry(),
			TxSet:        xdr.GeneralizedTransactionSet{V: 1, V1TxSet: &xdr.TransactionSetV1{PreviousLedgerHash: header.Header.PreviousLedgerHash}},
			EvictedKeys:  slices.Clone(p.evicted),

			TotalByteSizeOfLiveSorobanState: size,
		}
		return nil
	})
	return meta, err
}

// meanStateSize is the size that stellar-core puts in a meta: the mean of the window as the ledger leaves it.
func (p *Sealed) meanStateSize() (sum xdr.Uint64, err error) {
	setting, err := protocol.Settings(p.run.Get).Get(xdr.ConfigSettingIdConfigSettingLiveSorobanStateSizeWindow)
	if errors.Is(err, protocol.ErrMissingSetting) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	window := *setting.LiveSorobanStateSizeWindow
	for _, sample := range window {
		sum += sample
	}
	return sum / xdr.Uint64(max(len(window), 1)), nil
}

func (p *Sealed) checkDescribed(header rawxdr.Header) error {
	if p.described == (xdr.Hash{}) || p.described == header.Hash {
		return nil
	}
	return fault.New(ErrHashMismatch, "ledger %d: this header has hash %x, but its meta has %x; give Meta or MetaRaw the header that you commit",
		p.record.Ledger, header.Hash, p.described)
}
