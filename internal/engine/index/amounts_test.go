package index

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
)

// It changes each byte of an entry in turn, and makes the terms the slow way.
func TestAnUpdateThatSkipsTheIndexesChangesNoTerm(t *testing.T) {
	sponsor := new(sample.AccountID(7))
	busy := sample.Account(1, 5)
	busy.Data.Account.InflationDest, busy.Data.Account.HomeDomain = sponsor, "a.org"
	busy.Data.Account.Signers = []xdr.Signer{{Key: xdr.SignerKey{Ed25519: sponsor.Ed25519}, Weight: 1}, {Key: xdr.SignerKey{Ed25519: sample.AccountID(8).Ed25519}}}
	busy.Data.Account.Ext = xdr.AccountEntryExt{V: 1, V1: &xdr.AccountEntryExtensionV1{Ext: xdr.AccountEntryExtensionV1Ext{V: 2, V2: &xdr.AccountEntryExtensionV2{
		SignerSponsoringIDs: []xdr.SponsorshipDescriptor{nil, sponsor}, Ext: xdr.AccountEntryExtensionV2Ext{V: 3, V3: &xdr.AccountEntryExtensionV3{}},
	}}}}
	liable := sample.TrustLine(1, sample.Asset(1), 5)
	liable.Data.TrustLine.Ext = xdr.TrustLineEntryExt{V: 1, V1: &xdr.TrustLineEntryV1{}}

	// Each entry comes with the number of its bytes that are amounts, its last-modified ledger included.
	for amounts, entry := range map[int]xdr.LedgerEntry{
		24: sample.Account(1, 5), 24 + 16 + 8 + 12: busy, 24 + 16: liable,
		12: sample.Offer(1, 2, xdr.Asset{}, sample.Asset(1), 5, xdr.Price{N: 1, D: 2}),
		39: sample.Pool(1, xdr.Asset{}, sample.Asset(1), 5),
	} {
		entry.Ext = xdr.LedgerEntryExt{V: 1, V1: &xdr.LedgerEntryExtensionV1{SponsoringId: sponsor}}
		key, before, err := ledgerkey.EncodeEntry(entry)
		if err != nil {
			t.Fatal(err)
		}
		skipped := 0
		for i := range before {
			after := bytes.Clone(before)
			if after[i] ^= 1; rawxdr.CheckEntry(after) != nil || !onlyAmountsDiffer(key, before, after) {
				continue
			}
			skipped++
			for kind := range Kind(len(definitions)) {
				had, _ := kind.Terms(kv.Live, key, before)
				if has, err := kind.Terms(kv.Live, key, after); err != nil || !slices.EqualFunc(had, has, bytes.Equal) {
					t.Errorf("byte %d of %v changes the index %v, but is skipped", i, entry.Data.Type, kind)
				}
			}
		}
		if skipped < amounts {
			t.Errorf("%d bytes of %v are skipped, want at least %d", skipped, entry.Data.Type, amounts)
		}
	}
}
