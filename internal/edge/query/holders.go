package query

import (
	"bytes"
	"context"
	"math/big"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/lowest"
	"github.com/ledgerstore/ledgerstore/internal/base/spill"
	"github.com/ledgerstore/ledgerstore/store"
)

// A HolderRow is one entry that holds an asset. Its JSON fields are a promise to users.
type HolderRow struct {
	Ledger uint32 `json:"ledger"`
	// Holder is the address of an account, a contract, a pool or a claimable balance.
	Holder string `json:"holder"`
	// Place is the name of one of the supply's places.
	Place  string `json:"place"`
	Amount string `json:"amount"`
	// Share is the amount as a fraction of the supply's total.
	Share float64 `json:"share"`
	Key   []byte  `json:"key"`
}

func (r HolderRow) jsonSize() int { return 200 + len(r.Key)*4/3 }

// cursor reads the amount back, so that a client can go on behind any row.
func (r HolderRow) cursor(Query, uint32) Cursor {
	units := new(big.Int)
	units.SetString(string(bytes.Replace([]byte(r.Amount), []byte("."), nil, 1)), 10)
	return append(rankOf(units), r.Key...)
}

// Holders are sorted as records: a rank of this many bytes, the entry's key, and one byte for its place.
const rankSize = 16

// sortMemory is how many bytes of records are sorted at once. It is a quarter of the least memory budget.
const sortMemory = 4 << 20

var largestAmount = new(big.Int).Sub(new(big.Int).Lsh(big.NewInt(1), 127), big.NewInt(1))

// rankOf is lower for a larger amount.
func rankOf(units *big.Int) []byte {
	const roomForKey = 112
	rank := new(big.Int).Sub(largestAmount, units)
	if rank.BitLen() > 8*rankSize { // only in a row that no store gave
		rank.SetInt64(0)
	}
	return rank.FillBytes(make([]byte, rankSize, rankSize+roomForKey))
}

// gatherHolders reads every holder. It keeps only the first if one page is wanted, and otherwise sorts them all on disk.
func gatherHolders(ctx context.Context, source Source, q Query, send func(Answer) error) error {
	onePage := q.Limit != 0 && q.Limit <= MaxRows
	first, all := lowest.New(int(min(q.Limit, MaxRows))+1, bytes.Compare), spill.Sorter{Memory: sortMemory}
	defer all.Close()
	supply, err := survey(ctx, source, q, func(in place, units *big.Int, item store.RawItem) error {
		record, err := ledgerkey.AppendRawKey(rankOf(units), item.Entry)
		switch {
		case err != nil || units.Sign() == 0 || bytes.Compare(record, q.Cursor) <= 0:
			return err
		case onePage:
			first.Add(append(record, byte(in)))
			return nil
		default:
			return all.Add(append(record, byte(in)))
		}
	})
	if err != nil {
		return err
	}
	pages := newPager[HolderRow](q, supply.Ledger, 0, send)
	pages.page.Supply, pages.page.Partial = supply, supply.Partial
	list := func(record []byte) error {
		row, err := supply.holderRow(record)
		if err != nil {
			return err
		}
		return pages.add(row)
	}
	if !onePage {
		return pages.end(all.Each(list))
	}
	for i, record := range first.Sorted() {
		// The record beyond the page sends it with a cursor.
		if err := list(record); err != nil || i == int(q.Limit) {
			return err
		}
	}
	return pages.end(nil)
}

func (s *Supply) holderRow(record []byte) (HolderRow, error) {
	last := len(record) - 1
	units := new(big.Int).Sub(largestAmount, new(big.Int).SetBytes(record[:rankSize]))
	row := HolderRow{Ledger: s.Ledger, Place: placeNames[record[last]], Amount: withDecimals(units, s.Decimals), Key: record[rankSize:last]}
	if s.Total.units.Sign() > 0 {
		row.Share, _ = new(big.Rat).SetFrac(units, &s.Total.units).Float64()
	}
	var d describer
	t, key := d.arm(keyType.At(row.Key))
	holder := key.Field(key.Shape().Fields[0].Name)
	if xdr.LedgerEntryType(t) == xdr.LedgerEntryTypeContractData {
		for words := range key.Field("Key", "Vec").Items() {
			for word := range words.Items() {
				holder = word.Field("Address") // the last one is
			}
		}
	}
	row.Holder = d.text(holder)
	return row, d.err
}
