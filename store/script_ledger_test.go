package store_test

// Each input line of a script's close command is a transaction, whose steps are separated by semicolons:
//
//	put ENTRY...    delete NAME...    get NAME...    extend ttl:a=200    restore NAME ttl:a=200    fail
//
// A line "stage" begins a parallel stage, and "end" ends it. Inside, "cluster" begins a cluster, and a transaction
// declares its footprint with the steps "reads NAME..." and "writes NAME...".
//
// The output has a line for each transaction, with what it read and the changes in its meta, and one for the evictions.

import (
	"errors"
	"fmt"
	"strings"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/ttlstore"
	"github.com/ledgerstore/ledgerstore/txn"
)

var errScriptFails = errors.New("rolled back")

// A scriptTx is parsed before it runs, since clusters run on goroutines of their own.
type scriptTx struct {
	footprint xdr.LedgerFootprint
	steps     []func(*txn.Tx) error
	output    []string
}

func (s *script) closeLedger(input string) string {
	ledger := s.node.Next()
	var all []*scriptTx
	var stage [][]*scriptTx // by cluster
	for line := range strings.Lines(input) {
		switch line = strings.TrimSpace(line); line {
		case "stage":
		case "cluster":
			stage = append(stage, nil)
		case "end":
			s.runStage(ledger, stage)
			stage = nil
		default:
			tx := s.parseTx(line)
			if all = append(all, tx); stage != nil {
				stage[len(stage)-1] = append(stage[len(stage)-1], tx)
			} else {
				changes, err := ledger.Update(tx.work)
				s.report(tx, changes, err)
			}
		}
	}
	if stage != nil {
		s.t.Fatal("a stage has no end")
	}

	var out strings.Builder
	for i, tx := range all {
		fmt.Fprintf(&out, "tx %d: %s\n", i+1, strings.Join(tx.output, ", "))
	}
	var evicted []string
	for _, key := range s.node.Finish(ledger).Evicted() {
		evicted = append(evicted, s.name(key))
	}
	if len(evicted) > 0 {
		fmt.Fprintln(&out, "evicted", strings.Join(evicted, ", "))
	}
	fmt.Fprintln(&out, "at ledger", s.node.Sequence())
	return out.String()
}

func (s *script) runStage(ledger *txn.Ledger, stage [][]*scriptTx) {
	var clusters []func(*txn.Cluster) error
	for _, txs := range stage {
		clusters = append(clusters, func(cluster *txn.Cluster) error {
			for _, tx := range txs {
				changes, err := cluster.Update(tx.footprint, tx.work)
				s.report(tx, changes, err)
			}
			return nil
		})
	}
	check(s.t, ledger.Stage(clusters...))
}

func (s *script) parseTx(line string) *scriptTx {
	tx := new(scriptTx)
	for step := range strings.SplitSeq(line, ";") {
		verb, words, _ := strings.Cut(strings.TrimSpace(step), " ")
		var entries []xdr.LedgerEntry
		for word := range strings.FieldsSeq(words) {
			entries = append(entries, s.entry(word))
		}
		switch verb {
		case "reads":
			tx.footprint.ReadOnly = sample.Keys(entries...)
		case "writes":
			tx.footprint.ReadWrite = sample.Keys(entries...)
		case "fail":
			tx.steps = append(tx.steps, func(*txn.Tx) error { return errScriptFails })
		case "restore":
			tx.steps = append(tx.steps, func(open *txn.Tx) error {
				return errorOf(open.Restore(sample.Key(entries[0]), uint32(entries[1].Data.Ttl.LiveUntilLedgerSeq)))
			})
		default:
			for _, entry := range entries {
				tx.steps = append(tx.steps, func(open *txn.Tx) error { return s.step(tx, open, verb, entry) })
			}
		}
	}
	return tx
}

func (s *script) step(tx *scriptTx, open *txn.Tx, verb string, entry xdr.LedgerEntry) error {
	switch key := sample.Key(entry); verb {
	case "put":
		return open.Put(entry)
	case "delete":
		return open.Delete(key)
	case "extend":
		return ttlstore.ExtendTTL(open, entry.Data.Ttl.KeyHash, uint32(entry.Data.Ttl.LiveUntilLedgerSeq))
	case "get":
		got, found, err := open.Get(key)
		if found {
			tx.output = append(tx.output, "sees "+s.describe(got))
		} else {
			tx.output = append(tx.output, "sees no "+s.name(key))
		}
		return err
	default:
		return fmt.Errorf("unknown step %q", verb)
	}
}

func (tx *scriptTx) work(open *txn.Tx) error {
	for _, step := range tx.steps {
		if err := step(open); err != nil {
			return err
		}
	}
	return nil
}

// report adds a transaction's outcome to its output.
func (s *script) report(tx *scriptTx, changes xdr.LedgerEntryChanges, err error) {
	for _, change := range changes {
		kind := strings.ToUpper(strings.TrimPrefix(change.Type.String(), "LedgerEntryChangeTypeLedgerEntry"))
		if entry, ok := change.GetLedgerEntry(); ok {
			tx.output = append(tx.output, kind+" "+s.describe(entry))
		} else {
			tx.output = append(tx.output, kind+" "+s.name(*change.Removed))
		}
	}
	if err != nil {
		tx.output = append(tx.output, err.Error())
	}
	if len(tx.output) == 0 {
		tx.output = []string{"no changes"}
	}
}
