package store_test

// The indexes against the public network's traffic. What is expected comes from the SDK's decoded entries and from
// the results that stellar-core recorded.

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
	"github.com/ledgerstore/ledgerstore/txn"
)

func claimsOf(result xdr.OperationResult) []xdr.ClaimAtom {
	switch tr := result.Tr; {
	case tr == nil:
	case tr.PathPaymentStrictReceiveResult != nil:
		return tr.PathPaymentStrictReceiveResult.Success.Offers
	case tr.PathPaymentStrictSendResult != nil:
		return tr.PathPaymentStrictSendResult.Success.Offers
	case tr.ManageSellOfferResult != nil:
		return tr.ManageSellOfferResult.Success.OffersClaimed
	case tr.CreatePassiveSellOfferResult != nil:
		return tr.CreatePassiveSellOfferResult.Success.OffersClaimed
	case tr.ManageBuyOfferResult != nil:
		return tr.ManageBuyOfferResult.Success.OffersClaimed
	}
	return nil
}

func replayOffers(t *testing.T, tx *txn.Tx, changes xdr.LedgerEntryChanges) {
	for _, change := range changes {
		if entry := cmp.Or(change.Created, change.Updated); entry != nil && entry.Data.Offer != nil {
			check(t, tx.Put(*entry))
		} else if change.Removed != nil && change.Removed.Offer != nil {
			check(t, tx.Delete(*change.Removed))
		}
	}
}

func TestEachOfferThatPubnetCrossedWasFirstInItsBook(t *testing.T) {
	t.Parallel()
	graft := vectors.Graft(t)
	node := chaintest.Import(t, graft)
	check(t, addIndexes(node.Store, store.IndexOffers))
	crossed, rivalled, undone := 0, 0, errors.New("undone")
	cross := func(tx *txn.Tx, claims []xdr.ClaimAtom) error {
		for _, claim := range claims {
			if claim.LiquidityPool != nil {
				continue
			}
			book := offerIDs(t, tx.OrderBook(claim.AssetSold(), claim.AssetBought()))
			if len(book) == 0 || book[0] != int64(claim.OfferId()) {
				t.Fatalf("ledger %d crossed offer %d, but the book is %v", tx.Sequence(), claim.OfferId(), book)
			}
			crossed, rivalled = crossed+1, rivalled+min(len(book)-1, 1)
			check(t, tx.Delete(xdr.LedgerKey{Type: xdr.LedgerEntryTypeOffer, Offer: &xdr.LedgerKeyOffer{SellerId: claim.SellerId(), OfferId: claim.OfferId()}}))
		}
		return undone
	}
	for _, closed := range vectors.Ledgers(t, graft.File) {
		ledger := node.Next()
		for i := range closed.CountTransactions() {
			result := closed.TransactionResultPair(i).Result
			if !result.Successful() {
				continue
			}
			results, _ := result.OperationResults()
			for j, operation := range closed.TxApplyProcessing(i).V4.Operations {
				_, err := ledger.Update(func(tx *txn.Tx) error {
					if _, err := tx.Nested(func(tx *txn.Tx) error { return cross(tx, claimsOf(results[j])) }); !errors.Is(err, undone) {
						return err
					}
					replayOffers(t, tx, operation.Changes)
					return nil
				})
				check(t, err)
			}
		}
		check(t, errors.Join(ledger.Abort(), node.Apply(t.Context(), closed)))
	}
	if node.MustVerify(); crossed != 549 || rivalled != 450 {
		t.Errorf("%d offers were crossed and %d had a rival, want 549 and 450", crossed, rivalled)
	}
}

// A search is a filter with the keys that it should give.
type search struct {
	filter store.Filter
	keys   []string
}

func keyText(entry xdr.LedgerEntry) string { return string(sample.XDR(sample.Key(entry))) }

// searchesOf returns a search for every asset, signer, sponsor and claimant that the entries name.
func searchesOf(t *testing.T, items []store.Item, passphrase string) map[string]*search {
	searches, contracts := map[string]*search{}, map[xdr.ContractId]xdr.Asset{}
	for _, item := range items {
		file := func(name string, f store.Filter) {
			s := cmp.Or(searches[name], &search{filter: f})
			s.keys, searches[name] = slices.Compact(append(s.keys, keyText(item.Entry))), s
		}
		asset := func(a xdr.Asset) {
			contract, err := a.ContractID(passphrase)
			check(t, err)
			contracts[contract] = a
			file("asset "+a.StringCanonical(), store.Filter{Asset: &a})
		}
		signer := func(key xdr.SignerKey) { file("signer "+key.Address(), store.Filter{Signer: &key}) }
		sponsors := []xdr.SponsorshipDescriptor{item.Entry.SponsoringID()}
		switch data := item.Entry.Data; {
		case data.Account != nil:
			asset(lumens)
			if data.Account.MasterKeyWeight() > 0 {
				signer(xdr.MustSigner(data.Account.AccountId.Address()))
			}
			for _, s := range data.Account.Signers {
				signer(s.Key)
			}
			sponsors = append(sponsors, data.Account.SignerSponsoringIDs()...)
		case data.TrustLine != nil && data.TrustLine.Asset.LiquidityPoolId == nil:
			asset(data.TrustLine.Asset.ToAsset())
		case data.ClaimableBalance != nil:
			asset(data.ClaimableBalance.Asset)
			for _, c := range data.ClaimableBalance.Claimants {
				file("claimant "+c.V0.Destination.Address(), store.Filter{Claimant: &c.V0.Destination})
			}
		case data.LiquidityPool != nil:
			asset(data.LiquidityPool.Body.ConstantProduct.Params.AssetA)
			asset(data.LiquidityPool.Body.ConstantProduct.Params.AssetB)
		case data.ContractData != nil && data.ContractData.Contract.ContractId != nil && data.ContractData.Key.Vec != nil:
			held, known := contracts[*data.ContractData.Contract.ContractId]
			if name, _ := (**data.ContractData.Key.Vec)[0].GetSym(); known && name == "Balance" {
				asset(held)
			}
		}
		for _, sponsor := range sponsors {
			if sponsor != nil {
				f := store.Filter{Sponsor: sponsor}
				file("sponsor "+f.Sponsor.Address(), f)
			}
		}
	}
	return searches
}

func itemsIn(t *testing.T, snapshot *store.Snapshot, f store.Filter) (items []store.Item, keys []string) {
	for item, err := range snapshot.Scan(f) {
		check(t, err)
		items, keys = append(items, item), append(keys, keyText(item.Entry))
	}
	return items, keys
}

// checkSearches makes each search, or without indexes a sample of them: whole, behind a key, and with other filters.
func checkSearches(t *testing.T, snapshot *store.Snapshot, indexed bool) {
	items, _ := itemsIn(t, snapshot, store.Filter{})
	searches, passed, kinds := searchesOf(t, items, snapshot.Passphrase()), 0, map[string]int{}
	for i, name := range slices.Sorted(maps.Keys(searches)) {
		s := searches[name]
		if kinds[name[:4]]++; !indexed && !vectors.All() && i%40 != 0 && len(s.keys) < 30 && kinds[name[:4]] > 3 {
			continue
		}
		s.filter.Passed = func(xdr.LedgerEntryView) error { passed++; return nil }
		found, keys := itemsIn(t, snapshot, s.filter)
		if !slices.Equal(keys, s.keys) {
			t.Fatalf("%s gives %d entries, want %d", name, len(keys), len(s.keys))
		}
		s.filter.After = new(sample.Key(found[len(found)/2].Entry))
		if _, keys := itemsIn(t, snapshot, s.filter); !slices.Equal(keys, s.keys[len(found)/2+1:]) {
			t.Fatalf("%s gives %d entries behind the middle one of %d", name, len(keys), len(found))
		}
	}
	if len(kinds) != 4 || (passed == 0) != indexed {
		t.Errorf("the searches, %v, passed over %d entries; indexed is %v", kinds, passed, indexed)
	}
	checkCombined(t, snapshot, items, searches)
	checkByExpiry(t, snapshot, items)
	checkBooks(t, snapshot, items)
}

func checkCombined(t *testing.T, snapshot *store.Snapshot, items []store.Item, searches map[string]*search) {
	entry := items[slices.IndexFunc(items, func(item store.Item) bool {
		line := item.Entry.Data.TrustLine
		return line != nil && line.Asset.LiquidityPoolId == nil && item.Entry.SponsoringID() != nil
	})].Entry
	line, sponsor := entry.Data.TrustLine, entry.SponsoringID()
	filter := store.Filter{Asset: new(line.Asset.ToAsset()), Sponsor: sponsor}
	want := slices.DeleteFunc(slices.Clone(searches["asset "+filter.Asset.StringCanonical()].keys), func(key string) bool {
		return !slices.Contains(searches["sponsor "+filter.Sponsor.Address()].keys, key)
	})
	if _, keys := itemsIn(t, snapshot, filter); !slices.Equal(keys, want) {
		t.Errorf("an asset with a sponsor gives %d entries, want %d", len(keys), len(want))
	}
	filter.Account = &line.AccountId
	if _, keys := itemsIn(t, snapshot, filter); !slices.Equal(keys, []string{keyText(entry)}) {
		t.Errorf("an asset with a sponsor and an account gives %d entries, want the one trust line", len(keys))
	}
}

func checkByExpiry(t *testing.T, snapshot *store.Snapshot, items []store.Item) {
	want := slices.DeleteFunc(slices.Clone(items), func(item store.Item) bool { return item.LiveUntil == 0 })
	slices.SortFunc(want, func(a, b store.Item) int {
		first, second := sample.KeyHash(a.Entry), sample.KeyHash(b.Entry)
		return cmp.Or(cmp.Compare(a.LiveUntil, b.LiveUntil), bytes.Compare(first[:], second[:]))
	})
	compare := func(f store.ExpiryFilter, want []store.Item) {
		var got []store.RawItem
		for item, err := range snapshot.ScanByExpiry(f) {
			check(t, err)
			got = append(got, item)
		}
		if len(want) == 0 || !slices.EqualFunc(got, want, func(a store.RawItem, b store.Item) bool {
			return bytes.Equal(a.Entry, sample.XDR(b.Entry)) && a.Status == b.Status && a.LiveUntil == b.LiveUntil
		}) {
			t.Errorf("ledgers %d to %d give %d items, want %d", f.From, f.Until, len(got), len(want))
		}
	}
	compare(store.ExpiryFilter{Until: 1<<32 - 1}, want)
	after, until := want[len(want)/3], want[len(want)*2/3].LiveUntil
	compare(store.ExpiryFilter{From: after.LiveUntil, After: new(sample.KeyHash(after.Entry)), Until: until},
		slices.DeleteFunc(want[len(want)/3+1:], func(item store.Item) bool { return item.LiveUntil > until }))
}

func checkBooks(t *testing.T, snapshot *store.Snapshot, items []store.Item) {
	books := map[string]bookModel{}
	for _, item := range items {
		if offer := item.Entry.Data.Offer; offer != nil {
			pair := offer.Selling.String() + offer.Buying.String()
			if books[pair] == nil {
				books[pair] = bookModel{}
			}
			books[pair][int64(offer.OfferId)] = item.Entry
		}
	}
	for _, book := range books {
		some := slices.Collect(maps.Values(book))[0].Data.Offer
		want := book.book(some.Selling)
		if got := offerIDs(t, snapshot.OrderBook(some.Selling, some.Buying)); !slices.Equal(got, want) {
			t.Fatalf("a book is %v, want %v", got, want)
		}
		behind := 0
		for _, err := range snapshot.ScanBook(store.BookFilter{Selling: some.Selling, Buying: some.Buying, After: book[want[0]].Data.Offer}) {
			check(t, err)
			behind++
		}
		if behind != len(want)-1 {
			t.Fatalf("%d of a book's %d offers are behind the best", behind, len(want))
		}
	}
}

func TestSearchesOfPubnetGiveTheSameWithAndWithoutIndexes(t *testing.T) {
	t.Parallel()
	graft := vectors.Graft(t)
	for _, indexes := range [][]store.Index{nil, allIndexes} {
		node := chaintest.Import(t, graft)
		check(t, addIndexes(node.Store, indexes...))
		checkSearches(t, snapshotOf(t, node.Store), indexes != nil)
		_, err := node.Follow(t.Context(), chaintest.Metas(vectors.Records(t, graft.File)), store.FollowOptions{})
		check(t, err)
		checkSearches(t, snapshotOf(t, node.Store), indexes != nil)
		node.MustVerify()
	}
}

// The generated chain evicts and restores entries, which the public network's 20 ledgers do not.
func TestTheIndexOfExpiryFollowsEvictionsAndRestores(t *testing.T) {
	t.Parallel()
	c := deepChain(t, 40)
	s := openStore(t, c.diskAt(t, c.start))
	check(t, errors.Join(addIndexes(s, allIndexes...), c.follow(s, c.last, nil), verified(s)))
	snapshot := snapshotOf(t, s)
	items, _ := itemsIn(t, snapshot, store.Filter{})
	checkByExpiry(t, snapshot, items)
}

func TestAPastLedgerIsSearchedWithoutTheIndexes(t *testing.T) {
	t.Parallel()
	graft, options := vectors.Graft(t), storetest.Options(vfs.NewMem())
	options.KeepHistory = &store.Retention{All: true}
	s, err := store.Import(t.Context(), storetest.Dir, chaintest.Checkpoint(graft), options)
	check(t, err)
	defer s.Close()
	check(t, addIndexes(s, allIndexes...))
	_, err = s.Follow(t.Context(), chaintest.Metas(vectors.Records(t, graft.File)), store.FollowOptions{})
	check(t, err)
	past, err := s.SnapshotAt(graft.Start + 10)
	check(t, err)
	defer past.Close()
	checkSearches(t, past, false)
}
