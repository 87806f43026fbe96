package ops

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/bits"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/txn"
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
		key, entry, err := encodeRented(extension.Entry)
		if err == nil {
			err = bill.add(key, entry, extension.Ledgers)
		}
		if err != nil {
			return 0, err
		}
	}
	return bill.total(), nil
}

// A Write is what a contract's call has done to one entry of contract data or code that it leaves in place.
type Write struct {
	// Before is what Tx.Lookup gave before the call and before [AutoRestore]. Unless it is live, the entry pays as a new one.
	Before txn.Item
	// Entry and LiveUntil are the entry and its TTL after the call.
	Entry     xdr.LedgerEntry
	LiveUntil uint32
}

// WriteRent returns the rent, in stroops, that the host charges a contract's call in the given ledger. Each entry pays
// for the ledgers that it gains at its new size, and for its growth over the ledgers that it had left. One that shrinks
// gets nothing back. Its errors are those of [Rent].
func WriteRent(rules Rules, ledger uint32, writes ...Write) (int64, error) {
	if rules == (Rules{}) {
		return 0, errNoRules
	}
	bill := bill{prices: rules.prices}
	for _, write := range writes {
		key, entry, err := encodeRented(write.Entry)
		lease, paidUntil := lease{key: key, entry: entry}, max(ledger, 1)-1
		if err == nil && write.Before.Status == txn.Live && write.Before.LiveUntil > paidUntil {
			_, lease.before, err = encodeRented(write.Before.Entry)
			lease.left, paidUntil = write.Before.LiveUntil-paidUntil, write.Before.LiveUntil
		}
		if lease.gained = write.LiveUntil - min(write.LiveUntil, paidUntil); err == nil {
			err = bill.addLease(lease)
		}
		if err != nil {
			return 0, err
		}
	}
	return bill.total(), nil
}

func encodeRented(entry xdr.LedgerEntry) (key, raw []byte, err error) {
	key, raw, err = ledgerkey.EncodeEntry(entry)
	if err == nil && !ledgerkey.HasTTL(key) {
		err = fmt.Errorf("%s pays no rent: only contract data and code have a TTL", ledgerkey.Describe(key))
	}
	return key, raw, err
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
	entries int64 // whose TTLs are written
}

// A lease is one entry's part of a bill.
type lease struct {
	key, entry []byte
	gained     uint32 // the ledgers by which its TTL rises
	before     []byte // the entry as it was, if it has been written
	left       uint32 // the ledgers that were paid for at that size
}

func (b *bill) add(key, entry []byte, ledgers uint32) error {
	return b.addLease(lease{key: key, entry: entry, gained: ledgers})
}

func (b *bill) addLease(l lease) error {
	p := b.prices
	if p == nil {
		return nil
	}
	compiled := ledgerkey.Type(l.key) == xdr.LedgerEntryTypeContractCode && p.protocol >= protocol.HotArchive
	size, err := p.size(l.entry, compiled)
	oldSize, oldErr := p.size(l.before, compiled)
	if err = cmp.Or(err, oldErr); err != nil {
		return err
	}
	denominator := p.archival.PersistentRentRateDenominator
	if ledgerkey.IsTemporary(l.key) {
		denominator = p.archival.TempRentRateDenominator
	}
	price := func(size int64, ledgers uint32) int64 {
		return divideUp(multiply(multiply(size, p.rentRate), int64(ledgers)), multiply(kilobyte, int64(denominator)))
	}
	rent := add(price(size, l.gained), price(max(size-oldSize, 0), l.left))
	if compiled && p.protocol >= protocol.RoundCodeRentUp {
		rent = divideUp(rent, codeDiscount)
	} else if compiled {
		rent /= codeDiscount
	}
	if b.rent = add(b.rent, rent); l.gained > 0 {
		b.entries++
	}
	return nil
}

// size returns the bytes that an entry pays for. Compiled code also pays for the memory that it takes.
func (p *prices) size(entry []byte, compiled bool) (int64, error) {
	if !compiled || entry == nil {
		return int64(len(entry)), nil
	}
	var code xdr.LedgerEntry
	if err := rawxdr.Decode(entry, &code); err != nil {
		return 0, err
	}
	if code.Data.ContractCode == nil {
		return 0, errors.New("an entry cannot change from contract data to contract code")
	}
	return int64(p.memoryCosts.CodeSize(code.Data.ContractCode, len(entry))), nil
}

// total includes the cost of writing the TTL entries.
func (b *bill) total() int64 {
	if b.entries == 0 {
		return b.rent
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
