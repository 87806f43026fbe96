package ops

import (
	"fmt"
	"math"
	"math/bits"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

const (
	kilobyte     = 1024
	ttlEntrySize = 48
	codeDiscount = 3
)

// An Extension is more life for one entry.
type Extension struct {
	// Entry is contract data or code.
	Entry xdr.LedgerEntry
	// Ledgers is the new liveUntil less the old. For a restore it is the minPersistentTTL setting.
	Ledgers uint32
}

// Rent returns what one operation pays, in stroops, for the given extensions. An extension by zero ledgers is free,
// and under Baseline all are. It fails for the zero Rules, and for an entry that is malformed or has no TTL.
func Rent(rules Rules, extensions ...Extension) (int64, error) {
	if rules == (Rules{}) {
		return 0, errNoRules
	}
	bill := bill{prices: rules.prices}
	for _, extension := range extensions {
		key, entry, err := ledgerkey.EncodeEntry(extension.Entry)
		if err == nil && !ledgerkey.HasTTL(key) {
			err = fmt.Errorf("%s pays no rent: only contract data and code have a TTL", ledgerkey.Describe(key))
		}
		if err == nil {
			err = bill.add(key, entry, extension.Ledgers)
		}
		if err != nil {
			return 0, err
		}
	}
	return bill.total(), nil
}

// prices follow fees.rs of the Soroban host.
type prices struct {
	networkConfig
	protocol  uint32
	rentRate  int64 // for 1 KiB
	writeRate int64 // for 1 KiB of TTL entries
}

func newPrices(version uint32, config networkConfig) *prices {
	p := &prices{networkConfig: config, protocol: version, rentRate: protocol.RentRate(config.cost, config.window), writeRate: int64(config.feeWrite1KB)}
	if version < protocol.HotArchive {
		p.writeRate = p.rentRate
	}
	return p
}

// A bill adds up one operation's rent.
type bill struct {
	prices  *prices
	rent    int64
	entries int64
}

func (b *bill) add(key, entry []byte, ledgers uint32) error {
	p := b.prices
	if p == nil || ledgers == 0 {
		return nil
	}
	size := int64(len(entry))
	discounted := ledgerkey.Type(key) == xdr.LedgerEntryTypeContractCode && p.protocol >= protocol.HotArchive
	if discounted {
		var code xdr.LedgerEntry
		if err := rawxdr.Decode(entry, &code); err != nil {
			return err
		}
		size = int64(p.memoryCosts.CodeSize(code.Data.ContractCode, len(entry)))
	}
	denominator := p.archival.PersistentRentRateDenominator
	if ledgerkey.IsTemporary(key) {
		denominator = p.archival.TempRentRateDenominator
	}
	rent := divideUp(multiply(multiply(size, p.rentRate), int64(ledgers)), multiply(kilobyte, int64(denominator)))
	if discounted && p.protocol >= protocol.RoundCodeRentUp {
		rent = divideUp(rent, codeDiscount)
	} else if discounted {
		rent /= codeDiscount
	}
	b.rent = add(b.rent, rent)
	b.entries++
	return nil
}

// total includes the cost of writing the TTL entries.
func (b *bill) total() int64 {
	if b.entries == 0 {
		return 0
	}
	entryFees := multiply(b.entries, int64(b.prices.cost.FeeWriteLedgerEntry))
	byteFees := divideUp(multiply(b.entries*ttlEntrySize, b.prices.writeRate), kilobyte)
	return add(add(b.rent, entryFees), byteFees)
}

// multiply and add saturate. The network refuses negative prices, so those count as zero.
func multiply(a, b int64) int64 {
	overflow, product := bits.Mul64(uint64(max(a, 0)), uint64(max(b, 0)))
	if overflow != 0 {
		return math.MaxInt64
	}
	return int64(min(product, math.MaxInt64))
}

func add(a, b int64) int64 { return int64(min(uint64(a)+uint64(b), math.MaxInt64)) }

func divideUp(a, divisor int64) int64 {
	divisor = max(divisor, 1)
	return a/divisor + min(a%divisor, 1)
}
