package txn

import (
	"errors"
	"fmt"
	"sync"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/engine/overlay"
)

// A Cluster runs transactions in order, beside the other clusters of its stage. They see the ledger as the stage found
// it, and their own cluster's writes.
type Cluster overlay.Cluster

// Sequence returns the ledger's number.
func (c *Cluster) Sequence() uint32 { return (*overlay.Cluster)(c).Sequence() }

// Protocol is [Ledger.Protocol].
func (c *Cluster) Protocol() uint32 { return (*overlay.Cluster)(c).Protocol() }

// Update is [Ledger.Update] for a transaction with a declared footprint. The transaction may read the declared
// keys, their TTLs and the settings. It may write its read-write keys and their TTLs, and bump the TTLs of its read-only
// keys. Reading or writing any other entry gives store.ErrOutsideFootprint.
//
// Before work runs, the cluster's deferred bumps of the read-write keys are flushed. They stay so even if work fails.
func (c *Cluster) Update(footprint xdr.LedgerFootprint, work func(*Tx) error) (xdr.LedgerEntryChanges, error) {
	declared, err := overlay.NewFootprint(footprint)
	if err != nil {
		return nil, err
	}
	tx, err := (*overlay.Cluster)(c).Begin(declared)
	if err != nil {
		return nil, err
	}
	return run(tx, work)
}

// Stage runs each function on its own goroutine with its own cluster, and waits for all of them. Their writes then join
// the ledger and each bumped TTL takes its highest value, so the result does not depend on how the goroutines ran.
//
// If one cluster declares a key read-write and another declares it at all, the error is store.ErrStageConflict. Nothing
// of the stage is kept then, or if a function returns an error or panics. A panic is raised again in the caller's
// goroutine.
func (l *Ledger) Stage(clusters ...func(*Cluster) error) error {
	stage, err := l.raw().BeginStage(len(clusters))
	if err != nil {
		return err
	}
	defer stage.Close()

	errs, panics := make([]error, len(clusters)), make([]any, len(clusters))
	var running sync.WaitGroup
	for i, work := range clusters {
		running.Go(func() {
			defer func() { panics[i] = recover() }()
			errs[i] = errors.New("its goroutine exited") // stands only after runtime.Goexit
			errs[i] = work((*Cluster)(stage.Clusters[i]))
		})
	}
	running.Wait()

	for _, panicked := range panics {
		if panicked != nil {
			panic(panicked)
		}
	}
	for i, err := range errs {
		if err != nil {
			return fmt.Errorf("cluster %d: %w", i, err)
		}
	}
	return stage.Barrier()
}
