package ops_test

import (
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
	"github.com/ledgerstore/ledgerstore/ops"
	"github.com/ledgerstore/ledgerstore/txn"
)

// pubnetSettings are the public network's prices from protocol 23, at a mean state size.
type pubnetSettings struct {
	protocol uint32
	size     xdr.Uint64
}

func (p pubnetSettings) Protocol() uint32 { return p.protocol }

func (p pubnetSettings) Get(key xdr.LedgerKey) (xdr.LedgerEntry, bool, error) {
	archival := protocol.DefaultArchival
	archival.PersistentRentRateDenominator, archival.TempRentRateDenominator = 1215, 2430
	for _, setting := range protocol.DefaultSettings(p.protocol, archival) {
		if cost := setting.ContractLedgerCost; cost != nil {
			cost.FeeWriteLedgerEntry, cost.SorobanStateTargetSizeBytes = 2500, 3e9
			cost.RentFee1KbSorobanStateSizeLow, cost.RentFee1KbSorobanStateSizeHigh = -17_000, 10_000
		} else if cost := setting.ContractLedgerCostExt; cost != nil {
			cost.FeeWrite1Kb = 875
		} else if setting.LiveSorobanStateSizeWindow != nil {
			setting.LiveSorobanStateSizeWindow = &[]xdr.Uint64{p.size}
		}
		if setting.ConfigSettingId == key.ConfigSetting.ConfigSettingId {
			return sample.Setting(setting), true, nil
		}
	}
	return xdr.LedgerEntry{}, false, nil
}

// writesOf returns a call's writes, unless its meta lacks an entry or a TTL that their rent depends on.
func writesOf(changes xdr.LedgerEntryChanges) (writes []ops.Write, whole bool) {
	before, after := map[xdr.Hash]*txn.Item{}, map[xdr.Hash]*txn.Item{}
	note := func(items map[xdr.Hash]*txn.Item, entry *xdr.LedgerEntry) {
		if entry == nil || entry.Data.Ttl == nil && !ops.IsTTLEntry(sample.Key(*entry)) {
			return
		}
		hash := sample.KeyHash(*entry)
		if entry.Data.Ttl != nil {
			hash = entry.Data.Ttl.KeyHash
		}
		if items[hash] == nil {
			items[hash] = &txn.Item{Status: txn.Live}
		}
		if entry.Data.Ttl != nil {
			items[hash].LiveUntil = uint32(entry.Data.Ttl.LiveUntilLedgerSeq)
		} else {
			items[hash].Entry = *entry
		}
	}
	for _, change := range changes {
		note(before, change.State)
		for _, entry := range []*xdr.LedgerEntry{change.Restored, change.Created, change.Updated} {
			note(after, entry)
		}
	}
	for hash, now := range after {
		write := ops.Write{Entry: now.Entry, LiveUntil: now.LiveUntil}
		if was := before[hash]; was != nil {
			write.Before = *was
		}
		switch {
		case now.Entry.Data.ContractData == nil:
			return nil, false
		case now.LiveUntil > 0:
			writes = append(writes, write)
		case len(sample.XDR(now.Entry)) > len(sample.XDR(write.Before.Entry)):
			return nil, false
		}
	}
	return writes, true
}

func TestWriteRentIsWhatThePublicNetworkCharged(t *testing.T) {
	var calls, created, grown int
	for _, closed := range vectors.Ledgers(t, vectors.Graft(t).File) {
		rules, err := ops.NetworkRules(pubnetSettings{closed.ProtocolVersion(), closed.V2.TotalByteSizeOfLiveSorobanState})
		check(t, err)
		for _, tx := range closed.V2.TxProcessing {
			applied := tx.TxApplyProcessing.MustV4()
			if applied.SorobanMeta == nil || applied.SorobanMeta.Ext.V1 == nil || len(applied.Operations) == 0 {
				continue
			}
			writes, whole := writesOf(applied.Operations[0].Changes)
			if !whole || len(writes) == 0 {
				continue
			}
			got, err := ops.WriteRent(rules, closed.LedgerSequence(), writes...)
			if want := int64(applied.SorobanMeta.Ext.V1.RentFeeCharged); got != want || err != nil {
				t.Errorf("transaction %x: the rent is %d (%v), want %d", tx.Result.TransactionHash, got, err, want)
			}
			calls++
			for _, write := range writes {
				if write.Before.Status == txn.Absent {
					created++
				} else if len(sample.XDR(write.Entry)) > len(sample.XDR(write.Before.Entry)) {
					grown++
				}
			}
		}
	}
	if t.Logf("%d calls created %d entries and grew %d", calls, created, grown); created == 0 {
		t.Fail()
	}
}
