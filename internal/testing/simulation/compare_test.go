package simulation

// What must hold after every step.

import (
	"bytes"
	"cmp"
	"errors"
	"iter"
	"maps"
	"math"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/store"
)

var modelled = store.Filter{Types: []xdr.LedgerEntryType{
	xdr.LedgerEntryTypeAccount, xdr.LedgerEntryTypeTrustline, xdr.LedgerEntryTypeOffer, xdr.LedgerEntryTypeClaimableBalance,
	xdr.LedgerEntryTypeContractData, xdr.LedgerEntryTypeContractCode,
}}

// compareStore checks a store that should be where the subject is: the subject itself, or a copy.
func (s *simulation) compareStore(node *store.Store) {
	snapshot, err := node.Snapshot()
	s.check(err)
	defer snapshot.Close()
	s.compareSnapshot(snapshot, s.chain[s.at])
	s.compareRecords(snapshot, s.records[s.at])
	s.compareHistory(node, snapshot)

	if got := node.Confirmation(); got.Ledger != s.trust.confirmed || got.Suspect != nil {
		s.Fatalf("the confirmation is %+v, want %+v", got, s.trust)
	}

	stats, err := node.Indexes()
	s.check(err)
	indexes := map[store.Index]bool{}
	for _, index := range stats {
		indexes[index.Index] = index.Ready
	}
	if !maps.Equal(indexes, s.indexes) {
		s.Fatalf("the indexes are %v, want %v", indexes, s.indexes)
	}
}

func (s *simulation) compareSnapshot(snapshot *store.Snapshot, want *ledger) {
	if snapshot.Sequence() != want.sequence {
		s.Fatalf("a snapshot is of ledger %d, want %d", snapshot.Sequence(), want.sequence)
	}
	for range 6 {
		like := s.entry(s.IntN(keyCount))
		got, err := snapshot.LookupRaw(sample.XDR(sample.Key(like)))
		if s.check(err); !sameItem(got, want.state.get(like).item(want.sequence)) {
			s.Fatalf("at ledger %d a look-up gives %+v, but the model has %+v", want.sequence, got, want.state.get(like))
		}
	}
	s.compareItems("a scan", snapshot.ScanRawItems(modelled), want, want.state.sorted(func(held) bool { return true }))

	filter, picks := s.search()
	s.compareItems("a search", snapshot.ScanRawItems(filter), want, want.state.sorted(picks))
	if s.oneIn(2) {
		s.compareBook(snapshot, want)
		return
	}
	expiring := want.state.sorted(func(h held) bool { return hasTTL(h.entry) && !h.archived })
	slices.SortFunc(expiring, func(a, b held) int {
		if a.liveUntil != b.liveUntil {
			return cmp.Compare(a.liveUntil, b.liveUntil)
		}
		return cmp.Compare(sample.KeyHash(a.entry).HexString(), sample.KeyHash(b.entry).HexString())
	})
	s.compareItems("a scan by expiry", snapshot.ScanByExpiry(store.ExpiryFilter{Until: math.MaxUint32}), want, expiring)
}

// search returns a filter that an index may serve, with the same test in plain words.
func (s *simulation) search() (store.Filter, func(held) bool) {
	n := s.IntN(few)
	asset, other, contract := sample.Asset(n), sample.AccountID(100+n), xdr.ContractId(sample.ID(n))
	switch s.IntN(7) {
	case 4:
		return store.Filter{Holders: []xdr.ScAddress{holder(n), holder(0)}}, func(h held) bool {
			data := h.entry.Data.ContractData
			return data != nil && data.Key.Vec != nil && ((**data.Key.Vec)[1].Address.Equals(holder(n)) || (**data.Key.Vec)[1].Address.Equals(holder(0)))
		}
	case 5:
		return store.Filter{Wasm: new(xdr.Hash(sample.ID(n)))}, func(h held) bool {
			data := h.entry.Data.ContractData
			return data != nil && data.Val.Instance != nil && *data.Val.Instance.Executable.WasmHash == sample.ID(n)
		}
	case 0:
		return store.Filter{Asset: &asset}, func(h held) bool {
			line, balance := h.entry.Data.TrustLine, h.entry.Data.ClaimableBalance
			return line != nil && line.Asset.ToAsset().Equals(asset) || balance != nil && balance.Asset.Equals(asset)
		}
	case 1:
		return store.Filter{Signer: &xdr.SignerKey{Ed25519: other.Ed25519}}, func(h held) bool {
			return h.entry.Data.Account != nil && *h.entry.Data.Account.Signers[0].Key.Ed25519 == *other.Ed25519
		}
	case 2:
		return store.Filter{Sponsor: &other}, func(h held) bool { return h.entry.Ext.V1 != nil && h.entry.Ext.V1.SponsoringId.Equals(other) }
	case 3:
		return store.Filter{Claimant: &other}, func(h held) bool {
			return h.entry.Data.ClaimableBalance != nil && h.entry.Data.ClaimableBalance.Claimants[0].V0.Destination.Equals(other)
		}
	default:
		return store.Filter{Contract: &contract}, func(h held) bool {
			return h.entry.Data.ContractData != nil && *h.entry.Data.ContractData.Contract.ContractId == contract
		}
	}
}

func (s *simulation) compareBook(snapshot *store.Snapshot, at *ledger) {
	selling := sample.Asset(s.IntN(2))
	want := at.state.sorted(func(h held) bool { return h.entry.Data.Offer != nil && h.entry.Data.Offer.Selling.Equals(selling) })
	slices.SortFunc(want, func(a, b held) int {
		return cmp.Or(cmp.Compare(a.entry.Data.Offer.Price.N, b.entry.Data.Offer.Price.N), cmp.Compare(a.entry.Data.Offer.OfferId, b.entry.Data.Offer.OfferId))
	})
	s.compareItems("an order book", func(yield func(store.RawItem, error) bool) {
		for offer, err := range snapshot.OrderBook(selling, sample.Asset(2)) {
			if s.check(err); !yield(store.RawItem{Entry: sample.XDR(offer), Status: store.Live}, nil) {
				return
			}
		}
	}, at, want)
}

func (s *simulation) compareItems(what string, items iter.Seq2[store.RawItem, error], at *ledger, want []held) {
	count := 0
	for item, err := range items {
		if s.check(err); count >= len(want) || !sameItem(item, want[count].item(at.sequence)) {
			s.Fatalf("at ledger %d, item %d of %s is %+v, which is not that of the model's %d", at.sequence, count, what, item, len(want))
		}
		count++
	}
	if count != len(want) {
		s.Fatalf("at ledger %d, %s gives %d items, want %d", at.sequence, what, count, len(want))
	}
}

func sameItem(a, b store.RawItem) bool {
	return bytes.Equal(a.Entry, b.Entry) && a.Status == b.Status && a.LiveUntil == b.LiveUntil
}

func (s *simulation) compareRecords(snapshot *store.Snapshot, want records) {
	got := records{}
	for record, err := range snapshot.ScanRecords(nil) {
		s.check(err)
		got[string(record.Key)] = string(record.Value)
	}
	if !maps.Equal(got, want) {
		s.Fatalf("at ledger %d the node's records are %v, want %v", snapshot.Sequence(), got, want)
	}
}

func (s *simulation) compareHistory(node *store.Store, last *store.Snapshot) {
	stats, err := node.History()
	if s.check(err); stats.Oldest != s.past.oldest || stats.Keep != s.past.keep {
		s.Fatalf("the history is %+v, want %+v", stats, s.past)
	}
	if _, err := node.SnapshotAt(s.past.oldest - 1); !errors.Is(err, store.ErrNotKept) {
		s.Fatalf("ledger %d, which is not kept, gives %v", s.past.oldest-1, err)
	}
	if s.past.oldest == s.at {
		return
	}
	since := s.keptLedger()
	then, err := node.SnapshotAt(since)
	s.check(err)
	defer then.Close()
	s.compareSnapshot(then, s.chain[since])

	until := min(since+1+s.Uint32N(4), s.at)
	var want []store.EntryChange
	for n := since; n < until; n++ {
		want = append(want, differences(s.chain[n], s.chain[n+1])...)
	}
	if filter := (store.ChangeFilter{Since: since, Until: until, Filter: modelled}); !s.past.crossesGap(since, until) {
		s.compareChanges(last, filter, want)
	} else if err := firstError(last.Changes(s.Context(), filter)); !errors.Is(err, store.ErrNotKept) {
		s.Fatalf("the changes from ledger %d to %d cross a gap, and give %v", since, until, err)
	}
	s.compareChanges(last, store.ChangeFilter{Since: since, Filter: modelled, Net: true}, differences(s.chain[since], s.chain[s.at]))
}

func (s *simulation) keptLedger() uint32 {
	ledger := pick(s, s.past.oldest, s.past.oldest+s.Uint32N(s.at-s.past.oldest+1))
	for !s.past.has(ledger) {
		ledger--
	}
	return ledger
}

func firstError[T any](items iter.Seq2[T, error]) error {
	for _, err := range items {
		return err
	}
	return nil
}

func (s *simulation) compareChanges(last *store.Snapshot, filter store.ChangeFilter, want []store.EntryChange) {
	var got []store.EntryChange
	for change, err := range last.Changes(s.Context(), filter) {
		s.check(err)
		got = append(got, change)
	}
	if !slices.EqualFunc(got, want, func(a, b store.EntryChange) bool {
		return a.Ledger == b.Ledger && bytes.Equal(a.Key, b.Key) && sameItem(a.Before, b.Before) && sameItem(a.After, b.After)
	}) {
		s.Fatalf("the %d changes from ledger %d to %d (net: %v) are not the model's %d", len(got), filter.Since, filter.Until, filter.Net, len(want))
	}
}
