package store_test

import (
	"bytes"
	"maps"
	"slices"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/engine/meta"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/internal/testing/vectors"
	"github.com/ledgerstore/ledgerstore/store/storetest"
	"github.com/ledgerstore/ledgerstore/txn"
)

// A pre-image is the network's own word for the value that a key has at that moment.

// changesInOrder lists a ledger's changes as they happened, using only the SDK.
func changesInOrder(closed xdr.LedgerCloseMeta) (changes xdr.LedgerEntryChanges) {
	firstParallel := closed.CountTransactions()
	if closed.V == 2 {
		for _, phase := range closed.V2.TxSet.V1TxSet.Phases {
			if phase.V == 1 {
				firstParallel -= len(slices.Concat(slices.Concat(phase.ParallelTxsComponent.ExecutionStages...)...))
			}
		}
	}
	var sequential, parallel, refunds xdr.LedgerEntryChanges
	for i := range closed.CountTransactions() {
		before, rest := splitChanges(closed.TxApplyProcessing(i))
		changes, sequential = append(changes, closed.FeeProcessing(i)...), append(sequential, before...)
		if i < firstParallel {
			sequential = append(sequential, rest...)
		} else {
			parallel = append(parallel, rest...)
		}
		if closed.V == 2 {
			refunds = append(refunds, closed.V2.TxProcessing[i].PostTxApplyFeeProcessing...)
		}
	}
	changes = slices.Concat(changes, sequential, parallel, refunds)
	for _, upgrade := range closed.UpgradesProcessing() {
		changes = append(changes, upgrade.Changes...)
	}
	return changes
}

func splitChanges(tx xdr.TransactionMeta) (before, rest xdr.LedgerEntryChanges) {
	var operations []xdr.OperationMeta
	var after xdr.LedgerEntryChanges
	switch tx.V {
	case 1:
		before, operations = tx.V1.TxChanges, tx.V1.Operations
	case 2:
		before, operations, after = tx.V2.TxChangesBefore, tx.V2.Operations, tx.V2.TxChangesAfter
	case 3:
		before, operations, after = tx.V3.TxChangesBefore, tx.V3.Operations, tx.V3.TxChangesAfter
	case 4:
		before, after = tx.V4.TxChangesBefore, tx.V4.TxChangesAfter
		for _, operation := range tx.V4.Operations {
			rest = append(rest, operation.Changes...)
		}
	}
	for _, operation := range operations {
		rest = append(rest, operation.Changes...)
	}
	return before, append(rest, after...)
}

// checkPreImages plays a ledger through an open one of the node, which it then drops, and compares each pre-image with
// what the store reads at that moment. It returns how many there were.
func checkPreImages(t *testing.T, node *storetest.Node, closed xdr.LedgerCloseMeta) (count int) {
	ledger := node.Next()
	defer func() { check(t, ledger.Abort()) }()
	for _, change := range changesInOrder(closed) {
		key, err := change.LedgerKey()
		check(t, err)
		_, err = ledger.Update(func(tx *txn.Tx) error {
			switch entry, written := change.GetLedgerEntry(); {
			case change.State != nil:
				held, err := tx.GetRaw(sample.XDR(key))
				if count++; !bytes.Equal(held, sample.XDR(change.State)) {
					t.Errorf("ledger %d: the store holds %x, but the pre-image is %x", closed.LedgerSequence(), held, sample.XDR(change.State))
				}
				return err
			case written:
				return tx.Put(entry)
			default:
				return tx.Delete(key)
			}
		})
		check(t, err)
	}
	return count
}

func TestPubnetPreImagesAreWhatTheStoreHolds(t *testing.T) {
	stream := vectors.Graft(t)
	node, count := chaintest.Import(t, stream), 0
	for _, closed := range vectors.Ledgers(t, stream.File) {
		count += checkPreImages(t, node, closed)
		check(t, node.Apply(t.Context(), closed))
	}
	if count != 33_796 {
		t.Errorf("compared %d pre-images, want 33,796", count)
	}
}

// No state is at hand for these ledgers, so a key's first pre-image stands in for it. The last two are consecutive, and
// there the first pre-image must be the net change that the parser found in the ledger before.
func TestSinglePubnetLedgersParseAndAgreeWithTheirPreImages(t *testing.T) {
	path := vectors.Path(t, "pubnet", "singles.xdr.gz")
	held, last, carried := map[string][]byte{}, uint32(0), 0
	for i, closed := range vectors.Ledgers(t, path) {
		if closed.LedgerSequence() != last+1 {
			clear(held)
		}
		last = closed.LedgerSequence()
		start, now := maps.Clone(held), map[string][]byte{}
		for _, change := range changesInOrder(closed) {
			typedKey, err := change.LedgerKey()
			check(t, err)
			key, _, err := ledgerkey.Encode(typedKey)
			check(t, err)
			value, isWritten := now[string(key)]
			entry, hasEntry := change.GetLedgerEntry()
			switch {
			case change.State != nil:
				isKnown := isWritten
				if !isWritten {
					if value, isKnown = held[string(key)]; isKnown {
						carried++
					}
					start[string(key)] = sample.XDR(entry)
				}
				if isKnown && !bytes.Equal(value, sample.XDR(entry)) {
					t.Errorf("ledger %d: %s is not its pre-image", last, ledgerkey.Describe(key))
				}
			case hasEntry:
				now[string(key)] = sample.XDR(entry)
			default:
				now[string(key)] = nil
			}
		}
		var parsed meta.Ledger
		check(t, parsed.Parse(vectors.Records(t, path)[i]))
		check(t, parsed.Header.Check())
		net := map[string][]byte{}
		check(t, parsed.Net(func(key []byte) ([]byte, error) { return start[string(key)], nil }, false, func(c meta.Change) error {
			net[string(c.Key)] = bytes.Clone(c.Entry)
			return nil
		}))
		if !maps.EqualFunc(net, now, bytes.Equal) {
			t.Errorf("ledger %d: its %d net changes are not the last values of its %d keys", last, len(net), len(now))
		}
		held = net
	}
	if carried == 0 {
		t.Error("no key was carried from one ledger to the next")
	}
}
