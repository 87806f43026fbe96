package index_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/engine/index"
)

func termsOf(t *testing.T, kind index.Kind, entry xdr.LedgerEntry) [][]byte {
	t.Helper()
	terms, err := kind.Terms(kv.Live, keyOf(t, entry), sample.XDR(entry))
	if err != nil {
		t.Fatal(err)
	}
	return terms
}

func keyOf(t *testing.T, entry xdr.LedgerEntry) []byte {
	t.Helper()
	key, _, err := ledgerkey.EncodeEntry(entry)
	if err != nil {
		t.Fatal(err)
	}
	return key
}

func offer(id int64, n, d xdr.Int32, amount int64) xdr.LedgerEntry {
	return sample.Offer(1, id, sample.Asset(1), sample.Asset(2), amount, xdr.Price{N: n, D: d})
}

func TestATermIsASubjectAndTheEntrysKey(t *testing.T) {
	pool := sample.Pool(1, sample.Asset(1), sample.Asset(2), 100)
	want := [][]byte{
		index.Assets.Prefix(sample.XDR(sample.Asset(1)), keyOf(t, pool)),
		index.Assets.Prefix(sample.XDR(sample.Asset(2)), keyOf(t, pool)),
	}
	if got := termsOf(t, index.Assets, pool); !slices.EqualFunc(got, want, bytes.Equal) {
		t.Errorf("the pool has the terms %x, want one for each of its assets", got)
	}
	if got := termsOf(t, index.Signers, pool); got != nil {
		t.Errorf("a pool has no signers, but has the terms %x", got)
	}
}

func TestOffersSortByPriceAndThenByID(t *testing.T) {
	var terms [][]byte
	for _, entry := range []xdr.LedgerEntry{offer(9, 1, 3, 5), offer(4, 2, 4, 5), offer(7, 1, 2, 5), offer(1, 3, 1, 5)} {
		terms = append(terms, termsOf(t, index.Offers, entry)[0])
	}
	if !slices.IsSortedFunc(terms, bytes.Compare) {
		t.Errorf("the terms are not in the book's order: %x", terms)
	}
}

func TestOnlyAChangeOfSubjectChangesAnIndex(t *testing.T) {
	before := offer(1, 1, 2, 100)
	for name, c := range map[string]struct {
		after          []byte
		added, removed int
	}{
		"a new amount": {sample.XDR(offer(1, 1, 2, 50)), 0, 0},
		"a new price":  {sample.XDR(offer(1, 1, 3, 100)), 1, 1},
		"a deletion":   {nil, 0, 1},
	} {
		count := map[bool]int{}
		err := index.Set(0).With(index.Offers).Diff(kv.Live, keyOf(t, before), sample.XDR(before), c.after, func(_ []byte, comes bool) error {
			count[comes]++
			return nil
		})
		if err != nil || count[true] != c.added || count[false] != c.removed {
			t.Errorf("%s adds %d terms and removes %d (%v)", name, count[true], count[false], err)
		}
	}
}
