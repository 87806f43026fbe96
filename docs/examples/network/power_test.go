package main

import (
	"testing"

	"github.com/ledgerstore/ledgerstore/store/storetest"
)

// The ledgers up to 75 include a checkpoint, the upgrade, stages and evictions.
func TestTheNodeSurvivesPowerCuts(t *testing.T) {
	t.Parallel()
	storetest.CutPower(t, storetest.Cuts{Seed: 1, Sample: 30}, func(m *storetest.Machine) error {
		n := node{dir: storetest.Dir, options: m.Options, lake: m.Lake.Tree, archive: m.Archive}
		n.run(t.Context(), func(ledger uint32) bool { return ledger < 75 })
		return nil // an error is a panic here, which CutPower reports too
	})
}
