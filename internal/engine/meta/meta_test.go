package meta_test

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/engine/meta"
)

func updated(entry xdr.LedgerEntry) xdr.LedgerEntryChanges {
	return xdr.LedgerEntryChanges{{Type: xdr.LedgerEntryChangeTypeLedgerEntryUpdated, Updated: &entry}}
}

// twoParallel is a ledger whose first transaction writes a balance of 2 in its operation, and whose second writes a
// balance of 1 before its own. In a parallel phase every "before" comes first.
func twoParallel(parallel bool) []byte {
	envelope := xdr.TransactionEnvelope{Type: xdr.EnvelopeTypeEnvelopeTypeTx, V1: &xdr.TransactionV1Envelope{
		Tx: xdr.Transaction{SourceAccount: xdr.MuxedAccount{Ed25519: new(xdr.Uint256)}},
	}}
	set := &xdr.TransactionSetV1{}
	if parallel {
		stages := []xdr.ParallelTxExecutionStage{{{envelope}, {envelope}}}
		set.Phases = []xdr.TransactionPhase{{V: 1, ParallelTxsComponent: &xdr.ParallelTxsComponent{ExecutionStages: stages}}}
	}
	ledger := xdr.LedgerCloseMetaV2{TxSet: xdr.GeneralizedTransactionSet{V: 1, V1TxSet: set}}
	for _, applied := range []xdr.TransactionMetaV4{
		{Operations: []xdr.OperationMetaV2{{Changes: updated(sample.Account(1, 2))}}},
		{TxChangesBefore: updated(sample.Account(1, 1))},
	} {
		tx := xdr.TransactionResultMetaV1{TxApplyProcessing: xdr.TransactionMeta{V: 4, V4: &applied}}
		tx.Result.Result.Result.Code = xdr.TransactionResultCodeTxTooLate
		ledger.TxProcessing = append(ledger.TxProcessing, tx)
	}
	return sample.XDR(xdr.LedgerCloseMeta{V: 2, V2: &ledger})
}

func nothingExists([]byte) ([]byte, error) { return nil, nil }

func TestParallelOperationsComeAfterEveryBefore(t *testing.T) {
	for parallel, balance := range map[bool]int64{false: 1, true: 2} {
		var ledger meta.Ledger
		var got []byte
		err := ledger.Parse(twoParallel(parallel))
		if err == nil {
			err = ledger.Net(nothingExists, true, func(c meta.Change) error { got = append(got, c.Entry...); return nil })
		}
		if want := sample.XDR(sample.Account(1, balance)); err != nil || !bytes.Equal(got, want) {
			t.Errorf("parallel %v: got %x (%v), want a balance of %d", parallel, got, err, balance)
		}
	}
}

func TestCutOrPaddedMetaIsRefused(t *testing.T) {
	raw := twoParallel(true)
	for size := range len(raw) + 5 {
		if err := new(meta.Ledger).Parse(slices.Concat(raw, make([]byte, 4))[:size]); (err == nil) != (size == len(raw)) {
			t.Errorf("%d of %d bytes gave %v", size, len(raw), err)
		}
	}
}

// FuzzParse holds the parser against the SDK: valid meta is accepted, and its changes come out sorted.
func FuzzParse(f *testing.F) {
	f.Add(twoParallel(true))
	f.Add(sample.XDR(xdr.LedgerCloseMeta{V0: &xdr.LedgerCloseMetaV0{}}))
	f.Fuzz(func(t *testing.T, raw []byte) {
		var ledger meta.Ledger
		if err := ledger.Parse(raw); err != nil {
			view := xdr.LedgerCloseMetaView(raw)
			if exact, _ := view.Raw(); view.ValidateFull() == nil && len(exact) == len(raw) {
				t.Errorf("valid meta was refused: %v", err)
			}
			return
		}
		var previous []byte
		_ = ledger.Net(nothingExists, true, func(c meta.Change) error {
			if bytes.Compare(previous, c.Key) >= 0 {
				t.Errorf("%x follows %x", c.Key, previous)
			}
			previous = c.Key
			return nil
		})
	})
}

func TestUnknownXDROfANewerProtocolIsRefusedByName(t *testing.T) {
	ledger := xdr.LedgerCloseMetaV0{LedgerHeader: xdr.LedgerHeaderHistoryEntry{Header: xdr.LedgerHeader{LedgerSeq: 7, LedgerVersion: 31}}}
	raw := append(sample.XDR(xdr.LedgerCloseMeta{V0: &ledger}), "more"...)
	if err := new(meta.Ledger).Parse(raw); !errors.Is(err, fault.ErrUnsupported) || !strings.Contains(err.Error(), "protocol 31") {
		t.Errorf("got %v", err)
	}
}
