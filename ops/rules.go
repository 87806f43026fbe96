package ops

import (
	"errors"
	"fmt"
	"math"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
)

// Rules are the limits, prices and variants that the operations follow. Get them from [Baseline] or [NetworkRules].
// They are a plain value that any goroutine may use.
type Rules struct {
	maxEntryTTL      uint32
	minPersistentTTL uint32
	maxDataSize      uint32
	maxCodeSize      uint32
	prices           *prices // nil if there is no rent

	// lenient is set by Baseline: extendTo 0 is malformed, a byte limit of 0 is no limit, a TTL without its entry
	// is skipped, and liveUntil stops at the largest ledger instead of wrapping.
	lenient bool
	// parallel is set from protocol 23: extensions are deferred bumps and read no disk bytes.
	parallel bool
}

var errNoRules = errors.New("the zero Rules cannot be used: get them from Baseline or NetworkRules")

// Baseline returns fixed rules for a store of one's own: no rent, no entry size limits, extensions that are visible at
// once and reach at most 6,311,999 ledgers ahead, and restores that last 4,096 ledgers.
//
// Do not use them on a real network: their results differ from stellar-core's, so your hashes would too.
func Baseline() Rules {
	return Rules{maxEntryTTL: 6_312_000, minPersistentTTL: 4096, maxDataSize: math.MaxUint32, maxCodeSize: math.MaxUint32, lenient: true}
}

// State is where the network's settings are read from: a *txn.Tx, a *txn.Ledger between transactions, or a
// *store.Snapshot.
type State interface {
	Protocol() uint32
	Get(xdr.LedgerKey) (entry xdr.LedgerEntry, found bool, err error)
}

// NetworkRules returns what stellar-core does under the state's protocol and settings. They change from ledger to
// ledger, so get them anew after each Begin. It gives store.ErrUnsupported outside protocols 20 to 30, and an error
// that names any setting that is missing.
func NetworkRules(state State) (Rules, error) {
	version := state.Protocol()
	if version < protocol.Soroban {
		return Rules{}, fault.New(fault.ErrUnsupported, "TTL operations exist from protocol %d, and the ledger is at protocol %d", protocol.Soroban, version)
	}
	if version > protocol.Latest {
		return Rules{}, fault.New(fault.ErrUnsupported, "the ledger is at protocol %d, and this ledgerstore knows the rules up to protocol %d; upgrade ledgerstore",
			version, protocol.Latest)
	}
	config, err := readConfig(state)
	if err != nil {
		return Rules{}, err
	}
	return Rules{
		maxEntryTTL:      uint32(config.archival.MaxEntryTtl),
		minPersistentTTL: uint32(config.archival.MinPersistentTtl),
		maxDataSize:      uint32(config.maxDataSize),
		maxCodeSize:      uint32(config.maxCodeSize),
		prices:           newPrices(version, config),
		parallel:         version >= protocol.HotArchive,
	}, nil
}

// MaxExtendTo returns the largest extendTo that is not malformed.
func (r Rules) MaxExtendTo() uint32 { return r.maxEntryTTL - 1 }

func (r Rules) fitsEntry(key, entry []byte) bool {
	if ledgerkey.Type(key) == xdr.LedgerEntryTypeContractCode {
		return len(entry) <= int(r.maxCodeSize)
	}
	return len(entry) <= int(r.maxDataSize)
}

func (r Rules) fitsBytes(used int, limit xdr.Uint32) bool {
	return used <= int(limit) || r.lenient && limit == 0
}

func (r Rules) ledgersAhead(ledger, n uint32) uint32 {
	if r.lenient && ledger+n < ledger {
		return math.MaxUint32
	}
	return ledger + n
}

type networkConfig struct {
	archival                 xdr.StateArchivalSettings
	cost                     xdr.ConfigSettingContractLedgerCostV0
	window                   []xdr.Uint64
	maxDataSize, maxCodeSize xdr.Uint32
	// From protocol 23:
	feeWrite1KB xdr.Int64
	memoryCosts protocol.MemoryCosts
}

func readConfig(state State) (c networkConfig, err error) {
	ids := []xdr.ConfigSettingId{
		xdr.ConfigSettingIdConfigSettingStateArchival, xdr.ConfigSettingIdConfigSettingContractLedgerCostV0,
		xdr.ConfigSettingIdConfigSettingLiveSorobanStateSizeWindow,
		xdr.ConfigSettingIdConfigSettingContractDataEntrySizeBytes, xdr.ConfigSettingIdConfigSettingContractMaxSizeBytes,
	}
	if state.Protocol() >= protocol.HotArchive {
		ids = append(ids, xdr.ConfigSettingIdConfigSettingContractLedgerCostExtV0, xdr.ConfigSettingIdConfigSettingContractCostParamsMemoryBytes)
	}
	for _, id := range ids {
		entry, found, err := state.Get(xdr.LedgerKey{Type: xdr.LedgerEntryTypeConfigSetting, ConfigSetting: &xdr.LedgerKeyConfigSetting{ConfigSettingId: id}})
		if err != nil {
			return c, err
		}
		if !found || entry.Data.ConfigSetting == nil {
			return c, fmt.Errorf("%w %v, which the network's rules need", protocol.ErrMissingSetting, id)
		}
		c.take(entry.Data.ConfigSetting)
	}
	return c, nil
}

func (c *networkConfig) take(s *xdr.ConfigSettingEntry) {
	switch {
	case s.StateArchivalSettings != nil:
		c.archival = *s.StateArchivalSettings
	case s.ContractLedgerCost != nil:
		c.cost = *s.ContractLedgerCost
	case s.LiveSorobanStateSizeWindow != nil:
		c.window = *s.LiveSorobanStateSizeWindow
	case s.ContractDataEntrySizeBytes != nil:
		c.maxDataSize = *s.ContractDataEntrySizeBytes
	case s.ContractMaxSizeBytes != nil:
		c.maxCodeSize = *s.ContractMaxSizeBytes
	case s.ContractLedgerCostExt != nil:
		c.feeWrite1KB = s.ContractLedgerCostExt.FeeWrite1Kb
	case s.ContractCostParamsMemBytes != nil:
		c.memoryCosts = protocol.MemoryCosts(*s.ContractCostParamsMemBytes)
	}
}
