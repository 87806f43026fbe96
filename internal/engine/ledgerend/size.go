package ledgerend

import (
	"sync"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/engine/overlay"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

// sizesBefore returns the state size of the ledger before. If this ledger upgrades the memory costs, on which the size
// of code depends, all code is measured again with the new ones.
func (l Ledger) sizesBefore() (storedir.Sizes, error) {
	sizes := l.Before.Sizes
	upgraded, err := l.Run.Touched(ledgerkey.Setting(xdr.ConfigSettingIdConfigSettingContractCostParamsMemoryBytes))
	if upgraded {
		sizes.Code, err = CodeSize(l.View, l.Run.Get)
	}
	return sizes, err
}

// Sizes returns the state size after Finish. It reads the entries' old sizes from the store, although the meta has them
// too: if the meta were wrong, no hash would show it until the next sample, after this ledger had been committed.
func (l Ledger) Sizes() (storedir.Sizes, error) {
	sizes, err := l.sizesBefore()
	if err != nil {
		return sizes, err
	}
	costs := sync.OnceValues(protocol.Settings(l.Run.Get).MemoryCosts)
	counts := func(space kv.Space, key []byte) bool { return space == kv.Live && ledgerkey.HasTTL(key) }
	err = l.Run.Changes(l.Protocol, counts, func(c overlay.Change) error {
		if ledgerkey.Type(c.Key) == xdr.LedgerEntryTypeContractData {
			sizes.Data += uint64(len(c.After) - len(c.Before))
			return nil
		}
		removed, err := codeSize(c.Before, costs)
		if err != nil {
			return err
		}
		added, err := codeSize(c.After, costs)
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
		sizes.Code, err = CodeSize(view, view.GetLive)
	}
	return sizes, err
}

// CodeSize returns the size of all contract code in a view, with its estimated memory. read gives the memory costs.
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
