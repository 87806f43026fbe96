package chaintest

import (
	"crypto/sha256"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

// Forged is the account that only a forged ledger has.
var Forged = sample.Account(1_000_000, 1e10)

// A Disguise makes a forged ledger look real. The header has no signature yet, and the meta an empty transaction set.
type Disguise func(header *xdr.LedgerHeader, meta *xdr.LedgerCloseMetaV2)

// Forge closes ledgers on a node that give Forged its money. All of their hashes fit, so only validators can tell.
func Forge(t testing.TB, node *store.Store, count int, disguise Disguise) (forged Metas) {
	t.Helper()
	for range count {
		ledger, err := node.Begin(node.Sequence() + 1)
		storetest.Check(t, err)
		changes, err := ledger.Update(storetest.Put(Forged))
		storetest.Check(t, err)
		sealed, err := node.Seal(t.Context(), ledger, ledger.Protocol())
		storetest.Check(t, err)
		header := sealed.Header()
		header.ScpValue.CloseTime = firstCloseTime + 5*xdr.TimePoint(header.LedgerSeq)
		meta, err := sealed.Meta(header, changes)
		storetest.Check(t, err)
		disguise(&header, meta.V2)
		disguised, err := sealed.Meta(header, changes)
		storetest.Check(t, err)
		storetest.Check(t, sealed.Commit(header))
		meta.V2.LedgerHeader = disguised.V2.LedgerHeader
		forged = append(forged, sample.XDR(meta))
	}
	return forged
}

// Forge returns the chain's ledgers up to after, and then forged ones.
func (c *Chain) Forge(t testing.TB, after uint32, count int, disguise Disguise) Metas {
	t.Helper()
	node, honest := c.Import(t), c.Between(c.Start+1, after)
	_, err := node.Follow(t.Context(), honest, store.FollowOptions{})
	storetest.Check(t, err)
	return append(honest, Forge(t, node.Store, count, disguise)...)
}

// RealSets is the disguise that keeps a signed chain's own transaction sets and signatures.
func (c *Chain) RealSets(t testing.TB) Disguise {
	return func(header *xdr.LedgerHeader, meta *xdr.LedgerCloseMetaV2) {
		honest := c.Meta(t, uint32(header.LedgerSeq)).V2
		header.ScpValue, meta.TxSet = honest.LedgerHeader.Header.ScpValue, honest.TxSet
		header.TxSetResultHash = NoResults
	}
}

// NoResults is the result hash of a ledger without transactions.
var NoResults = xdr.Hash(sha256.Sum256(make([]byte, 4)))
