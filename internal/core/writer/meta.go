package writer

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/core/version"
	"github.com/ledgerstore/ledgerstore/internal/engine/meta"
)

// Meta is MetaRaw in the SDK's types.
func (p *Sealed) Meta(header xdr.LedgerHeader, changes xdr.LedgerEntryChanges) (closed xdr.LedgerCloseMeta, err error) {
	if p != nil && p.base != nil && p.base.Protocol() >= protocol.Milliseconds && header.ScpValue.Ext.V != xdr.StellarValueTypeStellarValueBasic {
		return closed, fault.New(fault.ErrUnsupported, "the header of ledger %d needs a close time in milliseconds, which the Go SDK cannot hold; Sealed.MetaRaw takes it as bytes", header.LedgerSeq)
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

// MetaRaw describes the ledger to followers, and notes which header it must then commit.
func (p *Sealed) MetaRaw(header xdr.LedgerHeaderView, changes ...xdr.LedgerEntryChangesView) (raw xdr.LedgerCloseMetaView, err error) {
	var all rawChanges
	for i, list := range changes {
		if err := changesType.Check(list); err != nil {
			return nil, fmt.Errorf("list %d of the changes: %w", i+1, err)
		}
		all = rawChanges{all.count + binary.BigEndian.Uint32(list), append(all.raw, list[4:]...)}
	}
	err = p.WhileSealed(func() error {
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
	size, err := protocol.Settings(p.run.Get).MeanStateSize()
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

func (p *Sealed) checkDescribed(header rawxdr.Header) error {
	if p.described == (xdr.Hash{}) || p.described == header.Hash {
		return nil
	}
	return fault.New(fault.ErrHashMismatch, "ledger %d: this header has hash %x, but its meta has %x; give Meta or MetaRaw the header that you commit",
		p.record.Ledger, header.Hash, p.described)
}

// KeepMeta stores the meta of the last ledger or of the next, for a node whose ledgers do not come with one. It copies
// the bytes, and takes all but the header on trust.
func (w *Writer) KeepMeta(meta []byte) error {
	if w.storage.ReadOnly {
		return version.ErrReadOnly
	}
	return w.Reading(context.Background(), func(_ context.Context, v *version.Version) error {
		_, body := metaType.At(meta).Arm()
		entry, err := body.Field("LedgerHeader").Raw()
		header, malformed := rawxdr.ParseHeader(entry)
		if err = cmp.Or(err, malformed); err != nil {
			return fmt.Errorf("the meta's header: %w", err)
		}
		if header.Hash != v.Last.Hash && header.Header.PreviousLedgerHash != v.Last.Hash {
			return fmt.Errorf("the meta of ledger %d is neither that of the store's ledger %d nor that of the next", header.Ledger(), v.Ledger())
		}
		kept, err := w.storage.ReadMeta(header.Hash)
		if err = cmp.Or(err, header.Check(), metaType.Check(meta)); err != nil || kept != nil && header.Hash == v.Last.Hash {
			return err
		}
		return w.storage.WriteMeta(v.Last.Hash, header.Hash, bytes.Clone(meta))
	})
}
