package workload

import (
	"context"
	"errors"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/testing/signers"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/txn"
)

const clusters = 4

// A transaction is what a ledger's meta says of one.
type transaction struct {
	source   int // its account's slot
	envelope xdr.TransactionV1Envelope
	results  []xdr.OperationResult
	apply    xdr.TransactionMetaV4
	meta     xdr.TransactionResultMetaV1
}

// A ledger is being filled with traffic. It keeps the errors of its updates for the end.
type ledger struct {
	Picker
	open *txn.Ledger
	err  error
}

// CloseLedger closes ledger seq of a store that began with the picker's state, and returns its meta.
// One transaction in a hundred calls a contract, in one parallel stage.
func (p Picker) CloseLedger(ctx context.Context, s *store.Store, seq uint32, transactions int) (meta xdr.LedgerCloseMeta, err error) {
	p.NextLedger()
	l := &ledger{Picker: p}
	if l.open, err = s.Begin(seq); err != nil {
		return meta, err
	}
	all := make([]*transaction, transactions)
	for i := range all {
		all[i] = l.chargeFee()
	}
	firstCall := transactions - max(1, transactions/100)
	classic, calls := all[:firstCall], all[firstCall:]
	var sequential []xdr.TransactionEnvelope
	for _, t := range classic {
		l.takeSequenceNumber(t)
		l.runClassic(t)
		sequential = append(sequential, t.signed())
	}
	for _, t := range calls {
		l.takeSequenceNumber(t)
	}
	stage := make(xdr.ParallelTxExecutionStage, min(clusters, len(calls)))
	for i, t := range calls {
		cluster := i * len(stage) / len(calls)
		l.runCall(t, cluster)
		stage[cluster] = append(stage[cluster], t.signed())
	}
	for _, t := range calls {
		t.meta.PostTxApplyFeeProcessing = l.update(func(tx *txn.Tx) error { return l.credit(tx, account, t.source, 40) })
		t.apply.Events = append(t.apply.Events, l.feeEvent(t, xdr.TransactionEventStageTransactionEventStageAfterAllTxs))
	}

	sealed, err := s.Seal(ctx, l.open, version)
	if err = errors.Join(l.err, err); err != nil {
		return meta, err
	}
	header := sealed.Header()
	header.ScpValue = xdr.StellarValue{CloseTime: xdr.TimePoint(146e7 + 5*uint64(seq))}
	v2 := &xdr.LedgerCloseMetaV2{EvictedKeys: sealed.Evicted()}
	v2.TxSet = xdr.GeneralizedTransactionSet{V: 1, V1TxSet: &xdr.TransactionSetV1{PreviousLedgerHash: header.PreviousLedgerHash, Phases: []xdr.TransactionPhase{
		{V0Components: &[]xdr.TxSetComponent{{TxsMaybeDiscountedFee: &xdr.TxSetComponentTxsMaybeDiscountedFee{Txs: sequential}}}},
		{V: 1, ParallelTxsComponent: &xdr.ParallelTxsComponent{ExecutionStages: []xdr.ParallelTxExecutionStage{stage}}},
	}}}
	for _, t := range all {
		v2.TxProcessing = append(v2.TxProcessing, t.meta)
	}
	signers.Sign(&header, v2, passphrase, l.below(signers.Listed))
	hashed, err := rawxdr.EncodeHeader(header)
	v2.LedgerHeader = hashed.Entry()
	return xdr.LedgerCloseMeta{V: 2, V2: v2}, errors.Join(err, sealed.Commit(header))
}

func (t *transaction) signed() xdr.TransactionEnvelope {
	return xdr.TransactionEnvelope{Type: xdr.EnvelopeTypeEnvelopeTypeTx, V1: &t.envelope}
}

func (l *ledger) update(work func(*txn.Tx) error) xdr.LedgerEntryChanges {
	changes, err := l.open.Update(work)
	l.err = errors.Join(l.err, err)
	return changes
}

// edit changes a slot's entry, creating it if it is absent.
func (l *ledger) edit(tx *txn.Tx, t xdr.LedgerEntryType, slot int, change func(*xdr.LedgerEntry)) error {
	entry := l.entry(t, slot)
	stored, found, err := tx.Get(sample.Key(entry))
	if found {
		entry = stored
	}
	change(&entry)
	return errors.Join(err, tx.Put(entry))
}

func (l *ledger) credit(tx *txn.Tx, t xdr.LedgerEntryType, slot int, amount xdr.Int64) error {
	return l.edit(tx, t, slot, func(entry *xdr.LedgerEntry) { Credit(entry, amount) })
}

func (l *ledger) chargeFee() *transaction {
	t := &transaction{source: l.busy(account)}
	t.envelope.Signatures = []xdr.DecoratedSignature{{Hint: [4]byte(l.bytes(4)), Signature: l.bytes(64)}}
	t.envelope.Tx = xdr.Transaction{
		SourceAccount: l.muxed(t.source), Fee: xdr.Uint32(100 + l.skewed(1e6)),
		Cond: xdr.NewPreconditionsWithTimeBounds(&xdr.TimeBounds{MaxTime: xdr.TimePoint(176e7 + l.below(1e5))}),
	}
	t.meta = xdr.TransactionResultMetaV1{
		Result:            xdr.TransactionResultPair{TransactionHash: l.hash(), Result: xdr.TransactionResult{FeeCharged: 100, Result: xdr.TransactionResultResult{Results: &t.results}}},
		FeeProcessing:     l.update(func(tx *txn.Tx) error { return l.credit(tx, account, t.source, -100) }),
		TxApplyProcessing: xdr.TransactionMeta{V: 4, V4: &t.apply},
	}
	t.apply.Events = []xdr.TransactionEvent{l.feeEvent(t, xdr.TransactionEventStageTransactionEventStageBeforeAllTxs)}
	return t
}

func (l *ledger) takeSequenceNumber(t *transaction) {
	t.apply.TxChangesBefore = l.update(func(tx *txn.Tx) error {
		return l.edit(tx, account, t.source, func(entry *xdr.LedgerEntry) {
			entry.Data.Account.SeqNum++
			t.envelope.Tx.SeqNum = entry.Data.Account.SeqNum
		})
	})
}

func (l *ledger) muxed(slot int) xdr.MuxedAccount {
	return xdr.MuxedAccount{Ed25519: l.accountID(slot).Ed25519}
}

func (l *ledger) event(contract int, topics ...xdr.ScVal) xdr.ContractEvent {
	return xdr.ContractEvent{
		ContractId: l.contract(contract).ContractId, Type: xdr.ContractEventTypeContract,
		Body: xdr.ContractEventBody{V0: &xdr.ContractEventV0{Topics: topics, Data: i128(l.amount())}},
	}
}

func (l *ledger) feeEvent(t *transaction, stage xdr.TransactionEventStage) xdr.TransactionEvent {
	return xdr.TransactionEvent{Stage: stage, Event: l.event(0, symbol("fee"), address(l.accountID(t.source)))}
}

func (l *ledger) transferEvent(t *transaction, contract int) xdr.ContractEvent {
	asset := xdr.ScVal{Type: xdr.ScValTypeScvString, Str: new(xdr.ScString(l.asset(l.dice, 0).StringCanonical()))}
	return l.event(contract, symbol("transfer"), address(l.accountID(t.source)), address(l.accountID(l.bystander())), asset)
}
