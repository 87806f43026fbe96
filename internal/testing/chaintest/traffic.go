package chaintest

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stellar/go-stellar-sdk/network"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/testing/signers"
	"github.com/ledgerstore/ledgerstore/store/storetest"
	"github.com/ledgerstore/ledgerstore/txn"
)

const (
	chainProtocol = 27
	// payers is how many accounts, from account 0 on, pay the fees. They are never deleted.
	payers = 4
	fee    = 100
	// firstCloseTime is that of ledger 0, in seconds since 1970. Ledgers close five seconds apart.
	firstCloseTime = 1_600_000_000
)

// archival makes the eviction scan start at level 1 and take a few ledgers to go round.
var archival = *sample.Archival(func(a *xdr.StateArchivalSettings) {
	a.EvictionScanSize, a.MaxEntriesToArchive, a.MinPersistentTtl, a.MinTemporaryTtl = 16<<10, 4, 1, 1
}).Data.ConfigSetting.StateArchivalSettings

// traffic draws a chain's entries and transactions from its seed.
type traffic struct {
	Plan
	*rand.Rand
}

func newTraffic(plan Plan) *traffic { return &traffic{plan, rand.New(rand.NewPCG(plan.Seed, 1))} }

// entry returns the nth key with a new value.
func (g *traffic) entry(n int) xdr.LedgerEntry {
	const kinds = 10
	row, amount := n/kinds, 1+g.Int64N(1e9)
	owner, asset, nextAsset := payers+row, sample.Asset(row%3), sample.Asset(row%3+1)
	switch n % kinds {
	case 0:
		return sample.Account(owner, amount)
	case 1:
		return sample.TrustLine(owner, asset, amount)
	case 2:
		return sample.Offer(owner, int64(n), asset, nextAsset, amount, xdr.Price{N: xdr.Int32(1 + g.IntN(20)), D: 10})
	case 3:
		return sample.Pool(row, asset, nextAsset, amount)
	case 4:
		return sample.Code(row, 100+row%200)
	case 5, 6:
		return sample.Data(row%3, fmt.Sprint("temporary", n), sample.Temporary, fmt.Sprint(amount))
	default:
		return sample.Data(row%3, fmt.Sprint("persistent", n), sample.Persistent, fmt.Sprint(amount))
	}
}

func hasTTL(entry xdr.LedgerEntry) bool {
	return entry.Data.ContractCode != nil || entry.Data.ContractData != nil
}

func isRestorable(entry xdr.LedgerEntry) bool {
	return hasTTL(entry) && (entry.Data.ContractData == nil || entry.Data.ContractData.Durability == sample.Persistent)
}

// liveUntil lets a quarter of the TTLs end with the given ledger, so that even a chain of a few ledgers evicts.
func (g *traffic) liveUntil(ledger uint32) uint32 {
	return ledger + g.Uint32N([]uint32{1, 10, 100, 10_000}[g.IntN(4)])
}

// closeLedger closes the node's next ledger, and returns its header and its LedgerCloseMeta.
func (g *traffic) closeLedger(t testing.TB, node *storetest.Node) (rawxdr.Header, []byte) {
	ledger, meta := node.Next(), new(xdr.LedgerCloseMetaV2)
	update := func(work func(*txn.Tx) error) xdr.LedgerEntryChanges {
		changes, err := ledger.Update(work)
		storetest.Check(t, err)
		return changes
	}

	// As on the network, all fees are charged before any transaction runs.
	envelopes := make([]xdr.TransactionEnvelope, g.Transactions)
	meta.TxProcessing = make([]xdr.TransactionResultMetaV1, g.Transactions)
	for i := range envelopes {
		meta.TxProcessing[i].FeeProcessing = update(func(tx *txn.Tx) (err error) {
			envelopes[i], err = charge(tx, g.IntN(payers))
			return err
		})
	}
	for i, envelope := range envelopes {
		hash, err := network.HashTransactionInEnvelope(envelope, Passphrase)
		storetest.Check(t, err)
		success := xdr.OperationResult{Tr: &xdr.OperationResultTr{Type: xdr.OperationTypeBumpSequence, BumpSeqResult: &xdr.BumpSequenceResult{}}}
		meta.TxProcessing[i].Result = xdr.TransactionResultPair{
			TransactionHash: hash,
			Result:          xdr.TransactionResult{FeeCharged: fee, Result: xdr.TransactionResultResult{Results: &[]xdr.OperationResult{success}}},
		}
		// The two keys differ, since deleting and creating one key would look like an update that lowers its TTL.
		first := g.IntN(g.Keys)
		second := (first + 1 + g.IntN(g.Keys-1)) % g.Keys
		changes := update(func(tx *txn.Tx) error { return errors.Join(g.change(tx, first), g.change(tx, second)) })
		meta.TxProcessing[i].TxApplyProcessing = xdr.TransactionMeta{V: 4, V4: &xdr.TransactionMetaV4{Operations: []xdr.OperationMetaV2{{Changes: changes}}}}
	}

	sealed, err := node.Seal(t.Context(), ledger, chainProtocol)
	storetest.Check(t, err)
	header := sealed.Header()
	header.ScpValue.CloseTime = firstCloseTime + 5*xdr.TimePoint(header.LedgerSeq)
	components := []xdr.TxSetComponent{{TxsMaybeDiscountedFee: &xdr.TxSetComponentTxsMaybeDiscountedFee{Txs: envelopes}}}
	meta.TxSet = xdr.GeneralizedTransactionSet{V: 1, V1TxSet: &xdr.TransactionSetV1{
		PreviousLedgerHash: header.PreviousLedgerHash, Phases: []xdr.TransactionPhase{{V0Components: &components}},
	}}
	if g.Signed {
		signers.Sign(&header, meta, Passphrase, int(header.LedgerSeq)%signers.Listed)
	}
	storetest.Check(t, sealed.Commit(header))
	hashed, err := rawxdr.EncodeHeader(header)
	storetest.Check(t, err)
	meta.LedgerHeader, meta.EvictedKeys = hashed.Entry(), sealed.Evicted()
	return hashed, sample.XDR(xdr.LedgerCloseMeta{V: 2, V2: meta})
}

// charge takes a fee and a sequence number from an account. The envelope's operation is a placeholder: a store reads
// only the changes.
func charge(tx *txn.Tx, payer int) (xdr.TransactionEnvelope, error) {
	entry, _, err := tx.Get(sample.Key(sample.Account(payer, 0)))
	if err != nil {
		return xdr.TransactionEnvelope{}, err
	}
	account := entry.Data.Account
	account.Balance -= fee
	account.SeqNum++
	return xdr.TransactionEnvelope{Type: xdr.EnvelopeTypeEnvelopeTypeTx, V1: &xdr.TransactionV1Envelope{Tx: xdr.Transaction{
		SourceAccount: account.AccountId.ToMuxedAccount(), Fee: fee, SeqNum: account.SeqNum,
		Operations: []xdr.Operation{{Body: xdr.OperationBody{Type: xdr.OperationTypeBumpSequence, BumpSequenceOp: &xdr.BumpSequenceOp{}}}},
	}}}, tx.Put(entry)
}

// change does one of the things that the nth key's state allows.
func (g *traffic) change(tx *txn.Tx, n int) error {
	entry := g.entry(n)
	if hasTTL(entry) {
		return g.changeContractEntry(tx, entry)
	}
	if g.IntN(4) == 0 {
		return tx.Delete(sample.Key(entry))
	}
	return tx.Put(entry)
}

func (g *traffic) changeContractEntry(tx *txn.Tx, entry xdr.LedgerEntry) error {
	key, ttlKey := sample.Key(entry), sample.Key(sample.TTL(entry, 0))
	if isRestorable(entry) {
		if restored, err := tx.Restore(key, g.liveUntil(tx.Sequence())); restored || err != nil {
			return err
		}
	}
	ttl, found, err := tx.Get(ttlKey)
	if err != nil {
		return err
	}
	switch luck := g.IntN(5); {
	case !found || uint32(ttl.Data.Ttl.LiveUntilLedgerSeq) < tx.Sequence():
		return errors.Join(tx.Put(entry), tx.Put(sample.TTL(entry, g.liveUntil(tx.Sequence()))))
	case luck < 2 || entry.Data.ContractCode != nil: // code is never rewritten or deleted
		return tx.Put(sample.TTL(entry, uint32(ttl.Data.Ttl.LiveUntilLedgerSeq)+1+g.Uint32N(10)))
	case luck < 4:
		return tx.Put(entry)
	default:
		return errors.Join(tx.Delete(key), tx.Delete(ttlKey))
	}
}
