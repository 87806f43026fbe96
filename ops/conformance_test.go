package ops_test

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stellar/go-stellar-sdk/network"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
	"github.com/ledgerstore/ledgerstore/ops"
	"github.com/ledgerstore/ledgerstore/store/storetest"
	"github.com/ledgerstore/ledgerstore/ttlstore"
	"github.com/ledgerstore/ledgerstore/txn"
)

const corePassphrase = "(V) (;,,;) (V)"

// An expectedOp is an operation that stellar-core ran, with its outcome.
type expectedOp struct {
	Stream, Tx, Op      string
	Ledger              uint32
	RefundableFee, Rent int64
	Code                int32
}

// TestOperationsMatchStellarCore runs the ledgers of every stream as a node would, in their real stages and clusters.
// Extensions, restores and automatic restorations are executed. The other writes come from the meta. `make test` takes
// the streams with those operations, and a sample of the rest.
func TestOperationsMatchStellarCore(t *testing.T) {
	byStream, total := expectedOps(t)
	streams, _ := vectors.CoreStreams(t)
	if !vectors.All() {
		streams = slices.DeleteFunc(streams, func(s vectors.Stream) bool {
			return byStream[s.Name] == nil && !strings.HasPrefix(s.Name, "2") // such as 21e553dd1071721a, which restores automatically
		})
	}
	var counts counts
	t.Run("stream", func(t *testing.T) {
		for _, stream := range streams {
			t.Run(stream.Name, func(t *testing.T) {
				t.Parallel()
				node := chaintest.Import(t, stream)
				for _, closed := range vectors.Ledgers(t, stream.File) {
					if closed.LedgerSequence() > node.Sequence() {
						(&replay{t: t, closed: asV2(closed), expected: byStream[stream.Name], counts: &counts}).close(node)
					}
				}
				if node.Sequence() != stream.Last {
					t.Errorf("the replay ends at ledger %d of %d", node.Sequence(), stream.Last)
				}
			})
		}
	})
	t.Logf("%d streams: %d of %d operations matched, %d calls restored entries, and %d met an archived one",
		len(streams), counts.matched.Load(), total, counts.restored.Load(), counts.refused.Load())
	if counts.matched.Load() != int64(total) || counts.restored.Load() == 0 || counts.refused.Load() == 0 {
		t.Fail()
	}
}

type counts struct{ matched, restored, refused atomic.Int64 }

func expectedOps(t *testing.T) (byStream map[string][]expectedOp, total int) {
	file, err := os.Open(vectors.Path(t, "core-meta", "ops.jsonl"))
	check(t, err)
	defer file.Close()
	byStream = map[string][]expectedOp{}
	for lines := bufio.NewScanner(file); lines.Scan(); total++ {
		var op expectedOp
		check(t, json.Unmarshal(lines.Bytes(), &op))
		byStream[op.Stream] = append(byStream[op.Stream], op)
	}
	return byStream, total
}

type replay struct {
	t        *testing.T
	closed   xdr.LedgerCloseMeta
	expected []expectedOp
	*counts
	rules ops.Rules
}

func (r *replay) close(node *storetest.Node) {
	t, meta := r.t, r.closed.V2
	ledger := node.Next()
	if ledger.Protocol() >= 20 {
		var err error
		r.rules, err = ops.NetworkRules(ledger)
		check(t, err)
	}
	write := func(changes xdr.LedgerEntryChanges) {
		_, err := ledger.Update(func(tx *txn.Tx) error { return writeChanges(tx, changes, nil) })
		check(t, err)
	}

	var stages []xdr.ParallelTxExecutionStage
	sequential := len(meta.TxProcessing)
	for _, phase := range meta.TxSet.V1TxSet.Phases {
		if phase.ParallelTxsComponent != nil {
			stages = phase.ParallelTxsComponent.ExecutionStages
			sequential -= len(slices.Concat(slices.Concat(stages...)...))
		}
	}
	for _, tx := range meta.TxProcessing {
		write(tx.FeeProcessing)
	}
	for i, tx := range meta.TxProcessing {
		applied := asV4(tx.TxApplyProcessing)
		write(applied.TxChangesBefore)
		if i < sequential {
			for _, op := range applied.Operations {
				write(op.Changes)
			}
			write(applied.TxChangesAfter)
		}
	}
	r.runStages(ledger, stages)
	for _, tx := range meta.TxProcessing {
		write(tx.PostTxApplyFeeProcessing)
	}
	for _, upgrade := range meta.UpgradesProcessing {
		write(upgrade.Changes)
	}

	header := meta.LedgerHeader.Header
	sealed, err := node.Seal(t.Context(), ledger, uint32(header.LedgerVersion))
	check(t, err)
	if !slices.EqualFunc(sealed.Evicted(), meta.EvictedKeys, func(a, b xdr.LedgerKey) bool { return a.Equals(b) }) {
		t.Errorf("ledger %d: the evicted keys differ from the meta's", header.LedgerSeq)
	}
	described, err := sealed.Meta(header, nil)
	if check(t, err); node.Header().LedgerVersion >= 23 && described.V2.TotalByteSizeOfLiveSorobanState != meta.TotalByteSizeOfLiveSorobanState {
		t.Errorf("ledger %d: the meta's state size is %d, want %d", header.LedgerSeq, described.V2.TotalByteSizeOfLiveSorobanState, meta.TotalByteSizeOfLiveSorobanState)
	}
	check(t, sealed.Commit(header))
}

// asV2 gives what a replay needs of an older meta in the newest form.
func asV2(closed xdr.LedgerCloseMeta) xdr.LedgerCloseMeta {
	if closed.V2 != nil {
		return closed
	}
	meta := &xdr.LedgerCloseMetaV2{LedgerHeader: closed.LedgerHeaderHistoryEntry(), UpgradesProcessing: closed.UpgradesProcessing()}
	if meta.TxSet.V1TxSet = new(xdr.TransactionSetV1); closed.V1 != nil {
		meta.EvictedKeys = closed.V1.EvictedKeys
	}
	for i := range closed.CountTransactions() {
		meta.TxProcessing = append(meta.TxProcessing, xdr.TransactionResultMetaV1{FeeProcessing: closed.FeeProcessing(i), TxApplyProcessing: closed.TxApplyProcessing(i)})
	}
	return xdr.LedgerCloseMeta{V: 2, V2: meta}
}

func asV4(meta xdr.TransactionMeta) (applied xdr.TransactionMetaV4) {
	var operations []xdr.OperationMeta
	switch {
	case meta.V4 != nil:
		return *meta.V4
	case meta.V3 != nil:
		applied.TxChangesBefore, operations, applied.TxChangesAfter = meta.V3.TxChangesBefore, meta.V3.Operations, meta.V3.TxChangesAfter
	case meta.V2 != nil:
		applied.TxChangesBefore, operations, applied.TxChangesAfter = meta.V2.TxChangesBefore, meta.V2.Operations, meta.V2.TxChangesAfter
	}
	for _, op := range operations {
		applied.Operations = append(applied.Operations, xdr.OperationMetaV2{Changes: op.Changes})
	}
	return applied
}

// An applied is a parallel transaction, with its place in the order that stellar-core ran them in.
type applied struct {
	envelope xdr.TransactionEnvelope
	index    int
}

func (r *replay) runStages(ledger *txn.Ledger, stages []xdr.ParallelTxExecutionStage) {
	ordered := make([][][]applied, len(stages))
	for s, stage := range stages {
		for _, cluster := range stage {
			var txs []applied
			for _, envelope := range cluster {
				hash, err := network.HashTransactionInEnvelope(envelope, corePassphrase)
				check(r.t, err)
				txs = append(txs, applied{envelope, slices.IndexFunc(r.closed.V2.TxProcessing, func(tx xdr.TransactionResultMetaV1) bool {
					return tx.Result.TransactionHash == hash
				})})
			}
			slices.SortFunc(txs, func(a, b applied) int { return a.index - b.index })
			ordered[s] = append(ordered[s], txs)
		}
	}
	slices.SortFunc(ordered, func(a, b [][]applied) int { return a[0][0].index - b[0][0].index })
	for _, stage := range ordered {
		var clusters []func(*txn.Cluster) error
		for _, txs := range stage {
			clusters = append(clusters, func(c *txn.Cluster) (err error) {
				for _, tx := range txs {
					err = errors.Join(err, r.runTransaction(c, tx))
				}
				return err
			})
		}
		check(r.t, ledger.Stage(clusters...))
	}
}

func (r *replay) runTransaction(c *txn.Cluster, in applied) error {
	processed := r.closed.V2.TxProcessing[in.index]
	tx := in.envelope.V1
	if in.envelope.IsFeeBump() {
		tx = in.envelope.FeeBump.Tx.InnerTx.V1
	}
	resources := tx.Tx.Ext.SorobanData.Resources
	var want xdr.LedgerEntryChanges
	if operations := processed.TxApplyProcessing.V4.Operations; len(operations) > 0 {
		want = operations[0].Changes
	}
	at := slices.IndexFunc(r.expected, func(op expectedOp) bool {
		return op.Ledger == r.closed.LedgerSequence() && op.Tx == processed.Result.TransactionHash.HexString()
	})
	got, err := c.Update(resources.Footprint, func(t *txn.Tx) error {
		if at < 0 && tx.Tx.Operations[0].Body.Type == xdr.OperationTypeRestoreFootprint && processed.Result.Successful() {
			_, err := ops.RestoreFootprint(t, r.rules, ops.Input{Resources: &resources, RefundableFee: math.MaxInt64})
			return err
		}
		if at < 0 {
			if err := r.restoreForCall(t, *tx.Tx.Ext.SorobanData, processed.Result); err != nil {
				return err
			}
			return writeChanges(t, want, resources.Footprint.ReadOnly)
		}
		return r.runOperation(t, tx.Tx.Operations[0].Body, resources, r.expected[at])
	})
	if err != nil {
		return err
	}
	// stellar-core lists changes in hash map order.
	if !slices.Equal(sortedChanges(got), sortedChanges(want)) {
		return fmt.Errorf("transaction %x: changes are\n%q, want\n%q", processed.Result.TransactionHash, sortedChanges(got), sortedChanges(want))
	}
	if at >= 0 {
		r.matched.Add(1)
	}
	return nil
}

// restoreForCall does what comes before a contract's call, unless the call failed for a reason of its own.
func (r *replay) restoreForCall(tx *txn.Tx, data xdr.SorobanTransactionData, outcome xdr.TransactionResultPair) error {
	results, _ := outcome.OperationResults()
	if len(results) == 0 || results[0].Tr == nil || results[0].Tr.InvokeHostFunctionResult == nil {
		return nil
	}
	want := results[0].Tr.InvokeHostFunctionResult.Code
	if !outcome.Successful() && want != xdr.InvokeHostFunctionResultCodeInvokeHostFunctionEntryArchived {
		return nil
	}
	got, err := ops.AutoRestore(tx, r.rules, data)
	switch {
	case err == nil && got.Code != want:
		return fmt.Errorf("transaction %x: restoring gives %v, want %v", outcome.TransactionHash, got.Code, want)
	case !got.Succeeded():
		r.refused.Add(1)
	case got.Rent > 0:
		r.restored.Add(1)
	}
	return err
}

func (r *replay) runOperation(tx *txn.Tx, body xdr.OperationBody, resources xdr.SorobanResources, want expectedOp) (err error) {
	in := ops.Input{Resources: &resources, RefundableFee: want.RefundableFee}
	got := want
	if want.Op == "extend" {
		var result ops.Result[xdr.ExtendFootprintTtlResultCode]
		result, err = ops.ExtendFootprintTTL(tx, r.rules, body.MustExtendFootprintTtlOp(), in)
		got.Code, got.Rent = int32(result.Code), result.Rent
	} else {
		var result ops.Result[xdr.RestoreFootprintResultCode]
		result, err = ops.RestoreFootprint(tx, r.rules, in)
		got.Code, got.Rent = int32(result.Code), result.Rent
	}
	if err == nil && got != want {
		err = fmt.Errorf("got %+v, want %+v", got, want)
	}
	return err
}

func sortedChanges(changes xdr.LedgerEntryChanges) (encoded []string) {
	for _, change := range changes {
		encoded = append(encoded, fmt.Sprintf("%v %x", change.Type, sample.XDR(change)))
	}
	slices.Sort(encoded)
	return encoded
}

// writeChanges does through the public API what a transaction's meta shows, but for its restorations.
func writeChanges(tx *txn.Tx, changes xdr.LedgerEntryChanges, readOnly []xdr.LedgerKey) (err error) {
	for _, change := range changes {
		switch {
		case change.Removed != nil:
			err = errors.Join(err, tx.Delete(*change.Removed))
		case change.Created != nil:
			err = errors.Join(err, tx.Put(*change.Created))
		case change.Updated == nil:
		case change.Updated.Data.Ttl != nil && holdsKeyOf(readOnly, change.Updated.Data.Ttl.KeyHash):
			err = errors.Join(err, ttlstore.ExtendTTL(tx, change.Updated.Data.Ttl.KeyHash, uint32(change.Updated.Data.Ttl.LiveUntilLedgerSeq)))
		default:
			err = errors.Join(err, tx.Put(*change.Updated))
		}
	}
	return err
}

func holdsKeyOf(keys []xdr.LedgerKey, keyHash xdr.Hash) bool {
	return slices.ContainsFunc(keys, func(key xdr.LedgerKey) bool {
		hash, err := ops.ComputeLedgerKeyHash(key)
		return err == nil && hash == keyHash
	})
}
