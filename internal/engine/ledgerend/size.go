package ledgerend

import (
	"sync"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

// sizesBefore returns the state size of the ledger before, by this ledger's cost parameters.
func (l Ledger) sizesBefore() (storedir.Sizes, error) {
	sizes := l.Before.Sizes
	upgraded, err := l.Run.Touched(ledgerkey.Setting(xdr.ConfigSettingIdConfigSettingContractCostParamsMemoryBytes))
	if upgraded {
		sizes.Code, err = CodeSize(l.View, l.Run.Get)
	}
	return sizes, err
}

// Sizes returns the state size after a finished run. Old entries' sizes come from the store, since no hash would
// expose a false pre-image in time.
func (l Ledger) Sizes() (storedir.Sizes, error) {
	sizes, err := l.sizesBefore()
	if err != nil {
		return sizes, err
	}
	costs := sync.OnceValues(protocol.Settings(l.Run.Get).MemoryCosts)
	err = l.Run.Each(kv.Live, func(rec buckets.Record) (err error) {
		if !ledgerkey.HasTTL(rec.Key) {
			return nil
		}
		var before, after []byte
		if rec.Type() != xdr.BucketEntryTypeInitentry {
			if before, err = l.Run.AtStart(rec.Key); err != nil {
				return err
			}
		}
		if !rec.IsTombstone() {
			after = rec.Body()
		}
		if ledgerkey.Type(rec.Key) == xdr.LedgerEntryTypeContractData {
			sizes.Data += uint64(len(after) - len(before))
			return nil
		}
		removed, err := codeSize(before, costs)
		if err != nil {
			return err
		}
		added, err := codeSize(after, costs)
		sizes.Code += added - removed
		return err
	})
	return sizes, err
}

// Measure computes a view's state size from all of its contract data and code.
func Measure(view *kv.View) (sizes storedir.Sizes, err error) {
	err = view.Each(kv.Live.Key(ledgerkey.TypePrefix(xdr.LedgerEntryTypeContractData)), func(_, entry []byte) error {
		sizes.Data += uint64(len(entry))
		return nil
	})
	if err == nil {
		sizes.Code, err = CodeSize(view, func(key []byte) ([]byte, error) { return view.Get(nil, kv.Live, key) })
	}
	return sizes, err
}

// CodeSize sums what all contract code in a view counts for, by the cost parameters that read gives.
func CodeSize(view *kv.View, read protocol.Settings) (total uint64, err error) {
	costs := sync.OnceValues(read.MemoryCosts)
	err = view.Each(kv.Live.Key(ledgerkey.TypePrefix(xdr.LedgerEntryTypeContractCode)), func(_, entry []byte) error {
		size, err := codeSize(entry, costs)
		total += size
		return err
	})
	return total, err
}

func codeSize(raw []byte, loadCosts func() (protocol.MemoryCosts, error)) (uint64, error) {
	if raw == nil {
		return 0, nil
	}
	costs, err := loadCosts()
	if err != nil {
		return 0, err
	}
	var entry xdr.LedgerEntry
	if err := rawxdr.Decode(raw, &entry); err != nil {
		return 0, err
	}
	return uint64(costs.CodeSize(entry.Data.ContractCode, len(raw))), nil
}
