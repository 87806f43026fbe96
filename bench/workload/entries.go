// Package workload generates a ledger state and its traffic, shaped like the public network's, from a seed.
//
// An entry is a function of its type and its slot, and keys ascend with slots, so buckets are written in one pass and
// any key can be named without a list of them. Even slots are the state. Odd slots are absent: they supply the
// tombstones, the hot archive, the misses and the entries that traffic creates.
package workload

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
)

// Checkpoint is the ledger of the generated state: the last before a round number, 60 million.
const Checkpoint = 59_999_999

const (
	account   = xdr.LedgerEntryTypeAccount
	trustLine = xdr.LedgerEntryTypeTrustline
	offer     = xdr.LedgerEntryTypeOffer
	dataEntry = xdr.LedgerEntryTypeData
	claimable = xdr.LedgerEntryTypeClaimableBalance
	pool      = xdr.LedgerEntryTypeLiquidityPool
	storage   = xdr.LedgerEntryTypeContractData
	code      = xdr.LedgerEntryTypeContractCode

	slotsPerOwner    = 8
	slotsPerContract = 384
	temporarySlots   = 128 // a contract's first
)

// shares are parts in 10,000 of the state. TTLs are the remaining 12%.
var shares = [...]int{account: 2200, trustLine: 4000, offer: 300, dataEntry: 100, claimable: 990, pool: 10, storage: 1199, code: 1}

// A State is a generated ledger state. It needs at least 2,000 entries.
type State struct {
	Seed    uint64
	Entries int
}

func (s State) slots(t xdr.LedgerEntryType) int { return 2 * max(1, s.Entries*shares[t]/10_000) }

// dice are SplitMix64, which costs nothing to seed anew for every entry.
type dice uint64

func (s State) dice(purpose string, n int) *dice {
	d := dice(s.Seed)
	for i := range len(purpose) {
		d = d*131 + dice(purpose[i])
	}
	d = dice(d.next()) + dice(n)
	return new(dice(d.next()))
}

func (d *dice) next() uint64 {
	*d += 0x9e3779b97f4a7c15
	z := uint64(*d)
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

func (d *dice) below(n int) int    { return int(d.next() % uint64(n)) }
func (d *dice) percent(n int) bool { return d.below(100) < n }
func (d *dice) skewed(n int) int   { return d.below(1 + d.below(1+d.below(n))) }
func (d *dice) amount() xdr.Int64  { return xdr.Int64(d.next() >> (20 + d.below(30))) }
func (d *dice) hash() [32]byte     { return [32]byte(d.bytes(32)) }

func (d *dice) bytes(n int) []byte {
	b := make([]byte, 0, n+8)
	for len(b) < n {
		b = binary.BigEndian.AppendUint64(b, d.next())
	}
	return b[:n]
}

// ascending returns a random ID within the ith of n equal parts of all IDs.
func (d *dice) ascending(i, n int) [32]byte {
	id, stride := d.hash(), math.MaxUint64/uint64(n)
	binary.BigEndian.PutUint64(id[:], uint64(i)*stride+d.next()%stride)
	return id
}

func (s State) accountID(slot int) xdr.AccountId {
	return xdr.AccountId{Ed25519: new(xdr.Uint256(s.dice("account", slot).ascending(slot, s.slots(account))))}
}

// owner spreads a type's slots over the accounts that exist, a few to each.
func (s State) owner(t xdr.LedgerEntryType, slot int) xdr.AccountId {
	owners := s.slots(t)/slotsPerOwner + 1
	return s.accountID(slot / slotsPerOwner * (s.slots(account) / 2 / owners) * 2)
}

// asset returns one of 2,048 assets, a few of them popular. Assets ascend with group.
func (s State) asset(d *dice, group int) xdr.Asset {
	of := s.dice("asset", group<<8|d.skewed(256))
	name := [12]byte{byte('A' + 3*group), byte('A' + of.below(26)), byte('A' + of.below(26)), byte('A' + of.below(26)), 'C', 'O', 'I', 'N'}
	issuer := s.accountID(of.below(s.slots(account)) &^ 1)
	if group < 6 {
		return xdr.Asset{Type: xdr.AssetTypeAssetTypeCreditAlphanum4, AlphaNum4: &xdr.AlphaNum4{AssetCode: [4]byte(name[:4]), Issuer: issuer}}
	}
	return xdr.Asset{Type: xdr.AssetTypeAssetTypeCreditAlphanum12, AlphaNum12: &xdr.AlphaNum12{AssetCode: name, Issuer: issuer}}
}

// entry returns a slot's entry, whether or not the state holds it.
func (s State) entry(t xdr.LedgerEntryType, slot int) xdr.LedgerEntry {
	d, place := s.dice("entry", slot<<4|int(t)), slot%slotsPerOwner
	e := xdr.LedgerEntry{Data: xdr.LedgerEntryData{Type: t}}
	switch t {
	case account:
		e.Data.Account = s.account(d, slot)
	case trustLine:
		e.Data.TrustLine = &xdr.TrustLineEntry{
			AccountId: s.owner(t, slot), Asset: s.asset(d, place).ToTrustLineAsset(),
			Balance: d.amount() * xdr.Int64(d.below(2)), Limit: math.MaxInt64, Flags: 1,
		}
	case offer:
		e.Data.Offer = &xdr.OfferEntry{
			SellerId: s.owner(t, slot), OfferId: xdr.Int64(place<<28 | d.below(1<<28)), Selling: s.asset(d, d.below(4)), Buying: s.asset(d, 4+d.below(4)),
			Amount: d.amount(), Price: xdr.Price{N: xdr.Int32(1 + d.below(1e7)), D: 1e7},
		}
	case dataEntry:
		e.Data.Data = &xdr.DataEntry{AccountId: s.owner(t, slot), DataName: xdr.String64(fmt.Sprint("config.", place)), DataValue: d.bytes(8 + d.below(56))}
	case claimable:
		e.Data.ClaimableBalance = s.claimable(d, slot)
	case pool:
		e.Data.LiquidityPool = s.pool(d, slot)
	case storage:
		e.Data.ContractData = s.storage(d, slot)
	case code:
		wasm := make([]byte, 2000+d.skewed(100_000))
		for i := range wasm {
			wasm[i] = byte(d.skewed(48))
		}
		e.Data.ContractCode = &xdr.ContractCodeEntry{Hash: d.ascending(slot, s.slots(t)), Code: wasm}
	}
	if t == claimable || t <= trustLine && d.percent(15) {
		e.Ext = xdr.LedgerEntryExt{V: 1, V1: &xdr.LedgerEntryExtensionV1{SponsoringId: new(s.accountID(2 * d.skewed(200)))}}
	}
	return e
}

func (s State) key(t xdr.LedgerEntryType, slot int) xdr.LedgerKey {
	return sample.Key(s.entry(t, slot))
}

func (s State) account(d *dice, slot int) *xdr.AccountEntry {
	a := &xdr.AccountEntry{
		AccountId: s.accountID(slot), Balance: d.amount(), SeqNum: xdr.SequenceNumber(d.below(Checkpoint)<<32 | d.skewed(500)),
		NumSubEntries: xdr.Uint32(d.skewed(12)), Thresholds: xdr.Thresholds{1},
	}
	if d.percent(20) {
		a.HomeDomain = xdr.String32(fmt.Sprintf("wallet%d.example", d.skewed(50)))
	}
	if d.percent(10) {
		a.Signers = []xdr.Signer{{Key: xdr.SignerKey{Ed25519: new(xdr.Uint256(d.hash()))}, Weight: 1}}
	}
	if d.percent(60) {
		used := &xdr.AccountEntryExtensionV3{SeqLedger: xdr.Uint32(d.below(Checkpoint)), SeqTime: xdr.TimePoint(16e8 + d.below(1e8))}
		v2 := &xdr.AccountEntryExtensionV2{SignerSponsoringIDs: make([]xdr.SponsorshipDescriptor, len(a.Signers)), Ext: xdr.AccountEntryExtensionV2Ext{V: 3, V3: used}}
		a.Ext = xdr.AccountEntryExt{V: 1, V1: &xdr.AccountEntryExtensionV1{Ext: xdr.AccountEntryExtensionV1Ext{V: 2, V2: v2}}}
	}
	return a
}

func (s State) claimable(d *dice, slot int) *xdr.ClaimableBalanceEntry {
	deadline := xdr.ClaimPredicate{Type: xdr.ClaimPredicateTypeClaimPredicateBeforeAbsoluteTime, AbsBefore: new(xdr.Int64(17e8 + d.below(1e8)))}
	return &xdr.ClaimableBalanceEntry{
		BalanceId: xdr.ClaimableBalanceId{V0: new(xdr.Hash(d.ascending(slot, s.slots(claimable))))},
		Claimants: []xdr.Claimant{
			{V0: &xdr.ClaimantV0{Destination: s.accountID(d.below(s.slots(account))), Predicate: deadline}},
			{V0: &xdr.ClaimantV0{Destination: s.accountID(2 * d.skewed(200))}},
		},
		Asset: s.asset(d, d.below(8)), Amount: d.amount(),
	}
}

func (s State) pool(d *dice, slot int) *xdr.LiquidityPoolEntry {
	return &xdr.LiquidityPoolEntry{
		LiquidityPoolId: d.ascending(slot, s.slots(pool)),
		Body: xdr.LiquidityPoolEntryBody{ConstantProduct: &xdr.LiquidityPoolEntryConstantProduct{
			Params:   xdr.LiquidityPoolConstantProductParameters{AssetA: s.asset(d, d.below(4)), AssetB: s.asset(d, 4+d.below(4)), Fee: xdr.LiquidityPoolFeeV18},
			ReserveA: d.amount(), ReserveB: d.amount(), TotalPoolShares: d.amount(), PoolSharesTrustLineCount: xdr.Int64(1 + d.skewed(500)),
		}},
	}
}

func (s State) contract(n int) xdr.ScAddress {
	id := s.dice("contract", n).ascending(n, s.slots(storage)/slotsPerContract+1)
	return xdr.ScAddress{Type: xdr.ScAddressTypeScAddressTypeContract, ContractId: new(xdr.ContractId(id))}
}

func isTemporary(slot int) bool { return slot%slotsPerContract < temporarySlots }

// isArchived reports whether a slot of contract data is in the hot archive.
func isArchived(slot int) bool { return slot%4 == 1 && !isTemporary(slot) }

// Archived returns the number of entries in the hot archive.
func (s State) Archived() (n int) {
	for slot := range s.slots(storage) {
		if isArchived(slot) {
			n++
		}
	}
	return n
}

// storage returns a token's allowance or balance.
func (s State) storage(d *dice, slot int) *xdr.ContractDataEntry {
	holder := xdr.AccountId{Ed25519: new(xdr.Uint256(d.ascending(slot%slotsPerContract, slotsPerContract)))}
	name, durability := "Balance", sample.Persistent
	fields := xdr.ScMap{{Key: symbol("amount"), Val: i128(d.amount())}, {Key: symbol("authorized"), Val: boolean(true)}, {Key: symbol("clawback"), Val: boolean(false)}}
	if isTemporary(slot) {
		name, durability, fields = "Allowance", sample.Temporary, fields[:1]
	}
	return &xdr.ContractDataEntry{
		Contract: s.contract(slot / slotsPerContract), Durability: durability,
		Key: xdr.ScVal{Type: xdr.ScValTypeScvVec, Vec: new(&xdr.ScVec{symbol(name), address(holder)})},
		Val: xdr.ScVal{Type: xdr.ScValTypeScvMap, Map: new(&fields)},
	}
}

// liveUntil has a fifth of temporary data and a twentieth of the rest expired, waiting for the eviction scan.
func (s State) liveUntil(t xdr.LedgerEntryType, slot int) uint32 {
	d := s.dice("ttl", slot)
	if t == storage && (d.percent(5) || isTemporary(slot) && d.percent(16)) {
		return uint32(Checkpoint - 1 - d.below(10_000))
	}
	return uint32(Checkpoint + 100_000 + d.below(400_000))
}

func symbol(s string) xdr.ScVal {
	return xdr.ScVal{Type: xdr.ScValTypeScvSymbol, Sym: new(xdr.ScSymbol(s))}
}
func boolean(b bool) xdr.ScVal { return xdr.ScVal{Type: xdr.ScValTypeScvBool, B: &b} }

func i128(n xdr.Int64) xdr.ScVal {
	return xdr.ScVal{Type: xdr.ScValTypeScvI128, I128: &xdr.Int128Parts{Lo: xdr.Uint64(n)}}
}

func address(id xdr.AccountId) xdr.ScVal {
	return xdr.ScVal{Type: xdr.ScValTypeScvAddress, Address: &xdr.ScAddress{AccountId: &id}}
}
