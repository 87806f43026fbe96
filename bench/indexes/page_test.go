package indexes

import (
	"crypto/sha256"
	"encoding/binary"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/bench/workload"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

var smaller = flag.Int("entries", 200_000, "the size of BenchmarkPage's smaller store; the larger has ten times as many entries")

var subject, token, wasm = sample.AccountID(7), xdr.ContractId(sample.ID(1)), xdr.Hash(sample.ID(9))

// planted are a thousand matches for each filter, with keys spread over the whole state.
func planted() (entries []xdr.LedgerEntry) {
	for i := range 1000 {
		id := sha256.Sum256(fmt.Append(nil, i))
		account, line := sample.Account(0, 1), sample.TrustLine(0, selling, 1)
		account.Data.Account.AccountId.Ed25519 = new(xdr.Uint256(id))
		account.Data.Account.Signers = []xdr.Signer{{Key: xdr.SignerKey{Ed25519: subject.Ed25519}, Weight: 1}}
		line.Data.TrustLine.AccountId = account.Data.Account.AccountId
		line.Ext = xdr.LedgerEntryExt{V: 1, V1: &xdr.LedgerEntryExtensionV1{SponsoringId: &subject}}
		offer := sample.Offer(0, int64(i), selling, buying, 1, xdr.Price{N: xdr.Int32(1 + i), D: 7})
		offer.Data.Offer.SellerId = account.Data.Account.AccountId
		balance := xdr.ClaimableBalanceEntry{BalanceId: xdr.ClaimableBalanceId{V0: new(xdr.Hash(id))}, Asset: buying, Claimants: []xdr.Claimant{{V0: &xdr.ClaimantV0{Destination: subject}}}}
		entries = append(entries, account, line, offer, xdr.LedgerEntry{Data: xdr.LedgerEntryData{Type: xdr.LedgerEntryTypeClaimableBalance, ClaimableBalance: &balance}})

		holder, other := xdr.ScAddress{AccountId: &account.Data.Account.AccountId}, int(binary.BigEndian.Uint32(id[:]))
		for _, data := range []xdr.LedgerEntry{sample.Balance(1, holder, int64(i+1)), sample.Balance(other, xdr.ScAddress{AccountId: &subject}, 1), sample.Instance(other, wasm)} {
			entries = append(entries, data, sample.TTL(data, workload.Checkpoint+uint32(1000*i)))
		}
	}
	return append(entries, sample.Account(7, 1))
}

func indexedStore(b *testing.B, entries int) query.Local {
	archive := b.TempDir()
	check(b, workload.State{Seed: 1, Entries: entries}.WriteArchive(archive))
	s, err := store.Import(b.Context(), b.TempDir(), store.Checkpoint{Archive: chaintest.FS{Files: os.DirFS(archive)}}, nil)
	check(b, err)
	b.Cleanup(func() { check(b, s.Close()) })
	ledger, err := s.Begin(s.Sequence() + 1)
	check(b, err)
	_, err = ledger.Update(storetest.Put(planted()...))
	check(b, err)
	sealed, err := s.Seal(b.Context(), ledger, ledger.Protocol())
	check(b, err)
	check(b, sealed.Commit(sealed.Header()))
	plain := query.Local{Snapshot: snapshotOf(b, s)}
	for name, q := range questions {
		b.ReportMetric(microseconds(1, 1, whole(b, plain, q))[0]/1000, fmt.Sprint(name, "-", entries, "-unindexed-ms"))
	}
	plain.Snapshot.Close()
	addIndexes(b, s, allIndexes...)
	logSizes(b, s, compact(b, s))
	return query.Local{Snapshot: snapshotOf(b, s), Store: s}
}

// questions each have an answer of one or two thousand entries.
var questions = map[string]query.Query{
	"holders":       {Kind: query.HoldersKind, Filter: store.Filter{Asset: &selling}},
	"token-holders": {Kind: query.HoldersKind, Filter: store.Filter{Contract: &token}},
	"holdings":      {Kind: query.HoldingsKind, Address: &xdr.ScAddress{AccountId: &subject}},
	"contract":      {Kind: query.ContractKind, Filter: store.Filter{Contract: &token}},
	"wasm":          {Filter: store.Filter{Wasm: &wasm}},
}

func whole(b *testing.B, source query.Local, q query.Query) func() {
	return func() {
		for _, err := range query.Answers[query.Answer](b.Context(), source, q) {
			check(b, err)
		}
	}
}

// BenchmarkPage compares a page of 100 rows in two generated stores, one ten times the other. Each page is one of a
// listing's first nine, at random. It also times whole questions. Run it with -benchtime 1x.
func BenchmarkPage(b *testing.B) {
	small, large := indexedStore(b, *smaller), indexedStore(b, *smaller*10)
	for name, listing := range map[string]query.Query{
		"offers":    {Kind: query.BookKind, Selling: selling, Buying: buying},
		"assets":    {Filter: store.Filter{Asset: &selling}},
		"signers":   {Filter: store.Filter{Signer: &xdr.SignerKey{Ed25519: subject.Ed25519}}},
		"sponsors":  {Filter: store.Filter{Sponsor: &subject}},
		"claimants": {Filter: store.Filter{Claimant: &subject}},
		"expiry":    {Kind: query.ExpiringKind, Within: query.Span{Ledgers: 1 << 30}, Soonest: true},
	} {
		times := microseconds(201, 1, randomPage(b, small, listing), randomPage(b, large, listing))
		b.ReportMetric(times[1], name+"-µs")
		b.ReportMetric(times[1]/times[0], name+"-large/small")
	}
	for name, q := range questions {
		times := microseconds(21, 1, whole(b, small, q), whole(b, large, q))
		b.ReportMetric(times[0]/1000, name+"-small-ms")
		b.ReportMetric(times[1]/1000, name+"-large-ms")
	}
}

func randomPage(b *testing.B, source query.Local, listing query.Query) func() {
	read := func(listing query.Query) *query.Page {
		listing.Limit = 100
		page, err := query.First[*query.Page](b.Context(), source, listing)
		if check(b, err); len(page.Rows) == 0 {
			b.Fatal("a page is empty")
		}
		return page
	}
	starts := []query.Query{listing}
	for range 8 {
		listing.Cursor = read(listing).Cursor
		starts = append(starts, listing)
	}
	random := rand.New(rand.NewPCG(1, 2))
	return func() { read(starts[random.IntN(len(starts))]) }
}
