package store

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/engine/meta"
)

// Meta returns a LedgerCloseMeta of version 2 from which a follower can close this ledger. header is the one that Commit
// will get, and is checked in the same way. changes are all that the ledger's transactions and upgrades returned, in
// order; the clusters of one stage may come in any order. The result is the caller's.
//
// The store knows no envelopes or results, so the meta lists no transactions. It holds the changes as those of a single
// upgrade, to the header's own protocol, followed by any writes to TTLs that they do not show. A node that has
// envelopes passes nil, and fills in TxSet, TxProcessing and UpgradesProcessing itself.
//
// From protocol 30 a signed header has a close time in milliseconds, which the SDK's types cannot hold. Such a header
// gives ErrUnsupported: use MetaRaw. Commit refuses any header but that of the last meta, since followers would have it.
func (p *Sealed) Meta(header xdr.LedgerHeader, changes xdr.LedgerEntryChanges) (closed xdr.LedgerCloseMeta, err error) {
	if p != nil && p.base != nil && p.base.Protocol() >= protocol.Milliseconds && header.ScpValue.Ext.V != xdr.StellarValueTypeStellarValueBasic {
		return closed, fault.New(ErrUnsupported, "the header of ledger %d needs a close time in milliseconds, which the Go SDK cannot hold; Sealed.MetaRaw takes it as bytes", header.LedgerSeq)
	}
	rawHeader, badHeader := rawxdr.Append(nil, &header)
	list, err := rawxdr.Append(nil, changes)
	if err = cmp.Or(badHeader, err); err != nil {
		return closed, fmt.Errorf("the meta of ledger %d: %w", header.LedgerSeq, err)
	}
	raw, err := p.MetaRaw(rawHeader, list)
	if err == nil {
		err = rawxdr.Decode(raw, &closed)
	}
	return closed, err
}

var metaType, changesType = rawxdr.TypeOf[xdr.LedgerCloseMeta](), rawxdr.TypeOf[xdr.LedgerEntryChanges]()

// MetaRaw is Meta for the XDR of the header that CommitRaw will get, and of each list of changes, as [txn.Tx.ChangesRaw]
// gives it.
func (p *Sealed) MetaRaw(header xdr.LedgerHeaderView, changes ...xdr.LedgerEntryChangesView) (raw xdr.LedgerCloseMetaView, err error) {
	var all rawChanges
	for i, list := range changes {
		if err := changesType.Check(list); err != nil {
			return nil, fmt.Errorf("list %d of the changes: %w", i+1, err)
		}
		all = rawChanges{all.count + binary.BigEndian.Uint32(list), append(all.raw, list[4:]...)}
	}
	err = p.whileSealed(func() error {
		hashed, err := rawxdr.HashHeader(header)
		if err != nil {
			return fmt.Errorf("the header of ledger %d: %w", p.record.Ledger, err)
		}
		if err := p.checkHeader(hashed.Header); err != nil {
			return err
		}
		if raw, err = p.encodeMeta(hashed, all); err != nil {
			return err
		}
		whole, err := p.withUnshownTTLs(all, raw)
		if err == nil && whole.count > all.count {
			raw, err = p.encodeMeta(hashed, whole)
		}
		if err == nil {
			p.described = hashed.Hash
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return raw, nil
}

// rawChanges are LedgerEntryChanges as XDR, with the count apart.
type rawChanges struct {
	count uint32
	raw   []byte
}

func (l *rawChanges) add(kind xdr.LedgerEntryChangeType, entry []byte) {
	l.count, l.raw = l.count+1, append(binary.BigEndian.AppendUint32(l.raw, uint32(kind)), entry...)
}

// encodeMeta has the SDK encode all but the header and the changes, which it may not hold, and then puts those in.
func (p *Sealed) encodeMeta(header rawxdr.Header, changes rawChanges) ([]byte, error) {
	size, err := p.meanStateSize()
	if err != nil {
		return nil, err
	}
	body := &xdr.LedgerCloseMetaV2{
		TxSet:       xdr.GeneralizedTransactionSet{V: 1, V1TxSet: &xdr.TransactionSetV1{PreviousLedgerHash: header.Header.PreviousLedgerHash}},
		EvictedKeys: p.evicted, TotalByteSizeOfLiveSorobanState: size,
	}
	if changes.count > 0 {
		upgrade := xdr.LedgerUpgrade{Type: xdr.LedgerUpgradeTypeLedgerUpgradeVersion, NewLedgerVersion: &header.Header.LedgerVersion}
		body.UpgradesProcessing = []xdr.UpgradeEntryMeta{{Upgrade: upgrade}}
	}
	raw, err := rawxdr.Append(nil, &xdr.LedgerCloseMeta{V: 2, V2: body})
	if err != nil {
		return nil, err
	}
	for upgrade := range metaType.At(raw).Field("V2", "UpgradesProcessing").Items() {
		if raw, err = upgrade.Field("Changes").Replace(append(binary.BigEndian.AppendUint32(nil, changes.count), changes.raw...)); err != nil {
			return nil, err
		}
	}
	return metaType.At(raw).Field("V2", "LedgerHeader").Replace(header.Raw())
}

// withUnshownTTLs adds an update for each TTL that a follower of the meta would leave at another value than the ledger
// does. Some calls of package ttlstore write no change record.
func (p *Sealed) withUnshownTTLs(changes rawChanges, raw []byte) (rawChanges, error) {
	var follower meta.Ledger
	if err := follower.Parse(raw); err != nil {
		return changes, err
	}
	shown := map[string][]byte{}
	err := follower.Net(p.run.AtStart, true, func(c meta.Change) error {
		if ledgerkey.Type(c.Key) == xdr.LedgerEntryTypeTtl {
			shown[string(c.Key)] = c.Entry
		}
		return nil
	})
	if err != nil {
		return changes, err
	}
	whole, hasTransactions := changes, false
	err = p.run.Each(kv.Live, func(r buckets.Record) (err error) {
		if t := ledgerkey.Type(r.Key); r.IsTombstone() || t != xdr.LedgerEntryTypeTtl {
			hasTransactions = hasTransactions || !r.IsTombstone() && t != xdr.LedgerEntryTypeConfigSetting
			return nil
		}
		ttl, isShown := shown[string(r.Key)]
		if !isShown {
			ttl, err = p.run.AtStart(r.Key)
		}
		if ttl != nil && (!isShown || !bytes.Equal(ttl, r.Body())) {
			whole.add(xdr.LedgerEntryChangeTypeLedgerEntryState, ttl)
			whole.add(xdr.LedgerEntryChangeTypeLedgerEntryUpdated, r.Body())
		}
		return err
	})
	if changes.count == 0 && hasTransactions {
		return changes, err // the node fills in the changes itself
	}
	return whole, err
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
