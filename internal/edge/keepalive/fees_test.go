package keepalive

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	stellar "github.com/stellar/go-stellar-sdk/network"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

func envelopesByHash(t *testing.T, closed xdr.LedgerCloseMeta, passphrase string) map[string]xdr.TransactionEnvelope {
	envelopes := map[string]xdr.TransactionEnvelope{}
	for _, envelope := range closed.TransactionEnvelopes() {
		hash, err := stellar.HashTransactionInEnvelope(envelope, passphrase)
		storetest.Check(t, err)
		envelopes[xdr.Hash(hash).HexString()] = envelope
	}
	return envelopes
}

// The public network's meta says what each transaction was charged. The rates are its settings of those days.
func TestFeesMatchThePublicNetwork(t *testing.T) {
	of2025 := feeRates{instructions: 25, diskReadEntry: 6250, writeEntry: 10_000, diskReadKiB: 1786, writeKiB: 3500, sizeKiB: 1624, resultKiB: 16_235}
	of2026 := feeRates{instructions: 7, diskReadEntry: 1563, writeEntry: 2500, diskReadKiB: 447, writeKiB: 875, sizeKiB: 406, resultKiB: 4059}
	matched := map[uint32]int{}
	for _, closed := range append(vectors.Ledgers(t, vectors.Path(t, "pubnet", "singles.xdr.gz")), vectors.Ledgers(t, vectors.Graft(t).File)...) {
		version, rates := closed.ProtocolVersion(), of2025
		if version >= 26 {
			rates = of2026
		}
		if rates.liveInMemory = version >= protocol.HotArchive; !rates.liveInMemory {
			if closed.V1 == nil || closed.V1.Ext.V1 == nil {
				continue
			}
			rates.writeKiB = closed.V1.Ext.V1.SorobanFeeWrite1Kb
		}
		envelopes := envelopesByHash(t, closed, stellar.PublicNetworkPassphrase)
		for i := range closed.CountTransactions() {
			meta, hash := closed.TxApplyProcessing(i), closed.TransactionHash(i).HexString()
			charged := value(value(meta.V3).SorobanMeta).Ext.V1
			if meta.V4 != nil {
				charged = value(meta.V4.SorobanMeta).Ext.V1
			}
			if charged == nil {
				continue
			}
			if got := rates.nonRefundable(declaredBy(envelopes[hash], rates.liveInMemory)); got != int64(charged.TotalNonRefundableResourceFeeCharged) {
				t.Fatalf("ledger %d, transaction %s: got %d, want %d", closed.LedgerSequence(), hash, got, charged.TotalNonRefundableResourceFeeCharged)
			}
			matched[version]++
		}
	}
	if t.Logf("transactions matched, by protocol: %v", matched); matched[22] == 0 || matched[26] == 0 {
		t.Fail()
	}
}

// Here the rates come from the store's own settings, which these streams upgrade.
func TestFeesMatchStellarCoresRestoresAndExtensions(t *testing.T) {
	type operation struct {
		Stream, Tx    string
		Ledger        uint32
		RefundableFee int64
	}
	text, err := os.ReadFile(vectors.Path(t, "core-meta", "ops.jsonl"))
	storetest.Check(t, err)
	byStream := map[string][]operation{}
	for line := range strings.Lines(string(text)) {
		var op operation
		storetest.Check(t, json.Unmarshal([]byte(line), &op))
		byStream[op.Stream] = append(byStream[op.Stream], op)
	}
	streams, _ := vectors.CoreStreams(t)
	streams = slices.DeleteFunc(streams, func(s vectors.Stream) bool { return byStream[s.Name] == nil })
	if !vectors.All() {
		streams = streams[:12]
	}
	var matched atomic.Int64
	t.Cleanup(func() {
		if t.Logf("%d operations matched", matched.Load()); matched.Load() == 0 {
			t.Fail()
		}
	})
	for _, stream := range streams {
		t.Run(stream.Name, func(t *testing.T) {
			t.Parallel()
			node := chaintest.Import(t, stream)
			for _, closed := range vectors.Ledgers(t, stream.File) {
				for _, op := range byStream[stream.Name] {
					if op.Ledger != closed.LedgerSequence() {
						continue
					}
					s := settings{state: rig{node, t}.source().Snapshot}
					rates, envelope := readFeeRates(&s), envelopesByHash(t, closed, "(V) (;,,;) (V)")[op.Tx]
					inner := envelope.V1
					if envelope.IsFeeBump() {
						inner = envelope.FeeBump.Tx.InnerTx.V1
					}
					got := int64(inner.Tx.Ext.SorobanData.ResourceFee) - rates.nonRefundable(declaredBy(envelope, rates.liveInMemory))
					if s.err != nil || got != op.RefundableFee {
						t.Fatalf("%+v: got %d, %v", op, got, s.err)
					}
					matched.Add(1)
				}
				storetest.Check(t, node.Apply(t.Context(), closed))
			}
		})
	}
}
