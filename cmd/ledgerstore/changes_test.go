package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/service"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

func TestChangesFollowsTheHolderOfAStoreWithoutHistory(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	s, err := store.Genesis(t.Context(), o.dir, store.Network{Passphrase: "a network", Protocol: 25}, nil)
	storetest.Check(t, err)
	storetest.Check(t, s.Close())
	o.start("changes", "--follow").wantExit(exitFailed, "nothing is following")
	o.start("changes", "--follow", "--net").wantExit(exitUsage, "takes no net")

	s, err = store.Open(o.dir, nil)
	storetest.Check(t, err)
	defer s.Close()
	v, err := service.Start(s, service.Options{})
	storetest.Check(t, err)
	defer v.Close()
	closeLedger := func() {
		ledger, err := s.Begin(s.Sequence() + 1)
		storetest.Check(t, err)
		_, err = ledger.Update(storetest.Put(sample.Account(1, int64(ledger.Sequence())), sample.Account(2, 1)))
		storetest.Check(t, err)
		sealed, err := s.Seal(t.Context(), ledger, 25)
		storetest.Check(t, err)
		storetest.Check(t, sealed.Commit(sealed.Header()))
	}
	address := new(sample.AccountID(1)).Address()
	live := o.start("changes", "--follow", address)
	live.await("a row", func() bool {
		closeLedger()
		return strings.Contains(live.stdout.String(), address)
	})
	storetest.Check(t, live.cmd.Process.Signal(os.Interrupt))
	live.wantExit(0, "to go on with no gap, give --since")
	since := s.Sequence()
	resumed := o.start("changes", "--follow", "--json", "--account", address, "--since", fmt.Sprint(since), "--until", fmt.Sprint(since+2))
	for range 3 {
		closeLedger()
	}
	rows := strings.Split(strings.TrimSpace(resumed.wantExit(0).stdout.String()), "\n")
	if len(rows) != 2 || !strings.HasPrefix(rows[1], fmt.Sprintf(`{"ledger":%d,`, since+2)) {
		t.Errorf("after ledger %d the feed gives %.200q", since, rows)
	}
}
