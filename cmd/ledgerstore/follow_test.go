package main

import (
	"os"
	"testing"

	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

func TestFollowKeepsASealedLedgerUnlessItGoesOn(t *testing.T) {
	t.Parallel()
	o := importing(t, futurenetCheckpoint(t))
	storetest.Check(t, use(func(s *store.Store) error {
		ledger, err := s.Begin(futurenetStart + 1)
		if err == nil {
			_, err = s.Seal(t.Context(), ledger, ledger.Protocol())
		}
		return err
	})(store.Open(o.dir, nil)))
	o.start("follow", "--from", os.DevNull, "--until", "1").wantExit(exitFailed, "cannot stop at ledger 1")
	o.run("follow", "--from", os.DevNull, "--until", decimal(futurenetStart))
	o.start("follow", "--from", os.DevNull).wantExit(0, "dropping a ledger")
}
