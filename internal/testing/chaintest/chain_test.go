package chaintest

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/engine/bucketlist"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

func TestChainIsFollowedFromItsStartAndFromEachCheckpoint(t *testing.T) {
	stream := Generate(t, Plan{Ledgers: 130}).Write(t)
	for _, stream.Start = range []uint32{1, 63, 127} {
		node := Import(t, stream)
		_, err := node.Follow(t.Context(), Metas(vectors.Records(t, stream.File)), store.FollowOptions{Until: stream.Last})
		storetest.Check(t, err)
		node.MustVerify()
	}
}

func TestSeedDecidesTheChain(t *testing.T) {
	long := Generate(t, Plan{Ledgers: 130}).Metas.Framed()
	if !bytes.HasPrefix(long, Generate(t, Plan{Ledgers: 40}).Metas.Framed()) {
		t.Error("the same seed gave other ledgers")
	}
	if bytes.HasPrefix(long, Generate(t, Plan{Seed: 1, Ledgers: 1}).Metas.Framed()) {
		t.Error("another seed gave the same ledger")
	}
}

func TestChainHasEveryKindOfChange(t *testing.T) {
	c, seen := Generate(t, Plan{Ledgers: 130}), map[string]bool{}
	for ledger := c.Start + 1; ledger <= c.Last; ledger++ {
		meta := c.Meta(t, ledger).V2
		for _, key := range meta.EvictedKeys {
			seen[fmt.Sprint("evicted ", key.Type)] = true
		}
		for _, tx := range meta.TxProcessing {
			for _, change := range tx.TxApplyProcessing.V4.Operations[0].Changes {
				key, err := change.LedgerKey()
				storetest.Check(t, err)
				seen[fmt.Sprint(change.Type, " ", key.Type)] = true
			}
		}
	}
	contract := []xdr.LedgerEntryType{xdr.LedgerEntryTypeContractData, xdr.LedgerEntryTypeTtl, xdr.LedgerEntryTypeContractCode}
	mutable := slices.Concat(contract[:2], []xdr.LedgerEntryType{
		xdr.LedgerEntryTypeAccount, xdr.LedgerEntryTypeTrustline, xdr.LedgerEntryTypeOffer, xdr.LedgerEntryTypeLiquidityPool,
	})
	for change, types := range map[string][]xdr.LedgerEntryType{
		xdr.LedgerEntryChangeTypeLedgerEntryCreated.String():  slices.Concat(mutable, contract),
		xdr.LedgerEntryChangeTypeLedgerEntryUpdated.String():  mutable,
		xdr.LedgerEntryChangeTypeLedgerEntryRemoved.String():  mutable,
		xdr.LedgerEntryChangeTypeLedgerEntryRestored.String(): contract,
		"evicted": contract,
	} {
		for _, entryType := range types {
			if want := fmt.Sprint(change, " ", entryType); !seen[want] {
				t.Errorf("no ledger has %s", want)
			}
		}
	}
}

func TestDeepStartFillsEveryLevel(t *testing.T) {
	for kind, list := range Lists(t, Generate(t, Plan{Start: DeepStart, Keys: 1200}).Import(t)) {
		for i, level := range list {
			if level.Curr == (bucketlist.Hash{}) || level.Snap == (bucketlist.Hash{}) && i < bucketlist.Levels-1 {
				t.Errorf("level %d of list %d has an empty bucket", i, kind)
			}
		}
	}
}
