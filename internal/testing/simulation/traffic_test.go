package simulation

// Random transactions, each of which is applied to a ledger and to the model.

import (
	"errors"
	"fmt"
	"maps"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/ttlstore"
	"github.com/ledgerstore/ledgerstore/txn"
)

const (
	keyCount = 60
	// few is the number of assets, contracts, signers, sponsors and claimants, so that each search finds several entries.
	few = 3
)

var errRolledBack = errors.New("rolled back")

// A draft is a ledger that is open or sealed, with the model of what it has done so far.
type draft struct {
	sequence uint32
	open     *txn.Ledger
	sealed   *store.Sealed
	state    state
	records  records // nil in the peer's ledgers, which write none
	changes  xdr.LedgerEntryChanges
}

func hasTTL(entry xdr.LedgerEntry) bool {
	return entry.Data.ContractCode != nil || entry.Data.ContractData != nil
}

func holder(n int) xdr.ScAddress { return xdr.ScAddress{AccountId: new(sample.AccountID(n))} }

func isTemporary(entry xdr.LedgerEntry) bool {
	return entry.Data.ContractData != nil && entry.Data.ContractData.Durability == sample.Temporary
}

// entry returns the nth key with a new value.
func (s *simulation) entry(n int) (entry xdr.LedgerEntry) {
	const kinds = 10
	row, amount, other := n/kinds, 1+s.Int64N(1000), sample.AccountID(100+s.IntN(few))
	switch n % kinds {
	case 0:
		entry = sample.Account(row, amount)
		entry.Data.Account.Signers = []xdr.Signer{{Key: xdr.SignerKey{Ed25519: other.Ed25519}, Weight: 1}}
	case 1:
		entry = sample.TrustLine(row, sample.Asset(row%few), amount)
	case 2, 3:
		entry = sample.Offer(row, int64(n), sample.Asset(s.IntN(2)), sample.Asset(2), amount, xdr.Price{N: xdr.Int32(1 + s.IntN(5)), D: 2})
	case 4:
		entry.Data = xdr.LedgerEntryData{Type: xdr.LedgerEntryTypeClaimableBalance, ClaimableBalance: &xdr.ClaimableBalanceEntry{
			BalanceId: xdr.ClaimableBalanceId{V0: new(xdr.Hash(sample.ID(row)))}, Asset: sample.Asset(s.IntN(few)), Amount: xdr.Int64(amount),
			Claimants: []xdr.Claimant{{V0: &xdr.ClaimantV0{Destination: other}}},
		}}
	case 5:
		return sample.Code(row, 40)
	case 6:
		return sample.Data(row%few, fmt.Sprint("temporary", n), sample.Temporary, fmt.Sprint(amount))
	case 7:
		return sample.Balance(row/few, holder(row%few), amount)
	case 8:
		return sample.Instance(row, sample.ID(s.IntN(few)))
	default:
		return sample.Data(row%few, fmt.Sprint("persistent", n), sample.Persistent, fmt.Sprint(amount))
	}
	if s.oneIn(3) {
		entry.Ext = xdr.LedgerEntryExt{V: 1, V1: &xdr.LedgerEntryExtensionV1{SponsoringId: &other}}
	}
	return entry
}

func (s *simulation) liveUntil(ledger uint32) uint32 {
	return ledger + s.Uint32N(pick(s, 2, 10, uint32(200)))
}

// transact runs a transaction with a savepoint, either of which may roll back.
func (s *simulation) transact(d *draft) {
	keys := s.Perm(keyCount) // distinct, since meta cannot show one key deleted and made again
	work := func(into *draft, keys []int, inner func(*txn.Tx, *draft)) func(*txn.Tx) error {
		return func(tx *txn.Tx) error {
			scratch := &draft{state: maps.Clone(into.state), records: maps.Clone(into.records)}
			for _, n := range keys {
				s.change(tx, scratch.state, s.entry(n))
			}
			s.changeRecord(tx, scratch.records)
			if inner(tx, scratch); s.oneIn(5) {
				return errRolledBack
			}
			into.state, into.records = scratch.state, scratch.records
			return nil
		}
	}
	settled := func(changes xdr.LedgerEntryChanges, err error) xdr.LedgerEntryChanges {
		if !errors.Is(err, errRolledBack) {
			s.check(err)
		}
		return changes
	}
	d.changes = append(d.changes, settled(d.open.Update(work(d, keys[:3], func(tx *txn.Tx, outer *draft) {
		settled(tx.Nested(work(outer, keys[3:5], func(*txn.Tx, *draft) {})))
	})))...)
}

func (s *simulation) changeRecord(tx *txn.Tx, model records) {
	key, value := fmt.Sprint("record", s.IntN(few)), fmt.Sprint(s.Int())
	switch {
	case model == nil || !s.writesRecords:
	case s.oneIn(3):
		delete(model, key)
		s.check(tx.DeleteRecord([]byte(key)))
	default:
		model[key] = value
		s.check(tx.PutRecord([]byte(key), []byte(value)))
	}
}

// change does one of the things that the state of an entry's key allows.
func (s *simulation) change(tx *txn.Tx, model state, entry xdr.LedgerEntry) {
	now, key, ledger := model.get(entry), sample.Key(entry), tx.Sequence()
	read, err := tx.GetRaw(sample.XDR(key))
	if s.check(err); now.archived != (read == nil && now.raw != nil) || !now.archived && string(read) != string(now.raw) {
		s.Fatalf("a transaction of ledger %d reads %x, but the model has %+v", ledger, read, now)
	}
	switch status := now.item(ledger).Status; {
	case status == store.Archived, status == store.Expired && !isTemporary(entry):
		until := s.liveUntil(ledger)
		_, err := tx.Restore(key, until)
		if s.check(err); now.archived {
			model.write(now.entry, ledger, until)
		} else {
			now.liveUntil = until
			model.set(now)
		}
	case hasTTL(entry) && status != store.Live:
		until := s.liveUntil(ledger)
		s.check(errors.Join(tx.Put(entry), tx.Put(sample.TTL(entry, until))))
		model.write(entry, ledger, until)
	case hasTTL(entry) && (s.oneIn(3) || entry.Data.ContractCode != nil):
		now.liveUntil += 1 + s.Uint32N(5)
		s.check(ttlstore.ExtendTTL(tx, sample.KeyHash(entry), now.liveUntil))
		model.set(now)
	case s.oneIn(4):
		if s.check(tx.Delete(key)); hasTTL(entry) {
			s.check(ttlstore.DeleteTTL(tx, sample.KeyHash(entry)))
		}
		model.remove(entry)
	default:
		s.check(tx.Put(entry))
		model.write(entry, ledger, now.liveUntil)
	}
}

// stage runs two clusters, each of which rewrites an entry of its own and bumps one that they share.
func (s *simulation) stage(d *draft) {
	live := d.state.sorted(func(h held) bool { return h.entry.Data.ContractData != nil && h.item(d.sequence).Status == store.Live })
	if len(live) < 3 {
		return
	}
	s.Shuffle(len(live), func(i, j int) { live[i], live[j] = live[j], live[i] })
	shared, own := live[0], live[1:3]
	bumps := [2]uint32{shared.liveUntil + s.Uint32N(9), shared.liveUntil + s.Uint32N(9)}
	var changes [2]xdr.LedgerEntryChanges
	cluster := func(i int) func(*txn.Cluster) error {
		return func(c *txn.Cluster) (err error) {
			footprint := xdr.LedgerFootprint{ReadOnly: sample.Keys(shared.entry), ReadWrite: sample.Keys(own[i].entry)}
			changes[i], err = c.Update(footprint, func(tx *txn.Tx) error {
				return errors.Join(tx.Put(own[i].entry), ttlstore.ExtendTTL(tx, sample.KeyHash(shared.entry), bumps[i]))
			})
			return err
		}
	}
	s.check(d.open.Stage(cluster(0), cluster(1)))
	for i, h := range own {
		d.state.write(h.entry, d.sequence, h.liveUntil)
		d.changes = append(d.changes, changes[i]...)
	}
	shared.liveUntil = max(bumps[0], bumps[1])
	d.state.set(shared)
}

// seal takes from the store which entries it evicts, and checks that it may.
func (s *simulation) seal(node *store.Store, d *draft) {
	var err error
	d.sealed, err = node.Seal(s.Context(), d.open, d.open.Protocol())
	s.check(err)
	d.open = nil
	for _, key := range d.sealed.Evicted() {
		switch h := d.state[placeOf(key)]; {
		case key.Type == xdr.LedgerEntryTypeTtl:
		case h.item(d.sequence).Status != store.Expired:
			s.Fatalf("ledger %d evicts an entry that is %v", d.sequence, h.item(d.sequence).Status)
		case isTemporary(h.entry):
			d.state.remove(h.entry)
		default:
			d.state.set(held{entry: h.entry, raw: h.raw, archived: true})
		}
	}
}
