package history_test

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/core/writer"
	"github.com/ledgerstore/ledgerstore/internal/engine/history"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

var check = storetest.Check

// fourLedgers returns the history of a store in which account 1 starts with 10, and gets 30 in ledger 3 and 40 in
// ledger 4. Ledger 2 creates account 2.
func fourLedgers(t *testing.T, keep store.Retention) history.History {
	node := storetest.Genesis(t, 25, sample.Account(1, 10))
	check(t, node.SetRetention(keep, false))
	node.Write(sample.Account(2, 20))
	node.Write(sample.Account(1, 30))
	node.Write(sample.Account(1, 40))
	last := (*writer.Writer)(node.Store).Acquire()
	t.Cleanup(last.Unref)
	return last.Past()
}

func accountKey(n int) []byte {
	key, _, _ := ledgerkey.EncodeEntry(sample.Account(n, 0))
	return key
}

func TestAPastEntryIsWhatTheNextChangeReplaced(t *testing.T) {
	past := fourLedgers(t, store.Retention{All: true})
	for ledger, want := range map[uint32]xdr.Int64{1: 10, 2: 10, 3: 30, 4: 40} {
		raw, err := past.Get(ledger, kv.Live, accountKey(1))
		check(t, err)
		var entry xdr.LedgerEntry
		if check(t, entry.UnmarshalBinary(raw)); entry.Data.Account.Balance != want {
			t.Errorf("at ledger %d the balance is %d, want %d", ledger, entry.Data.Account.Balance, want)
		}
	}
	if raw, err := past.Get(1, kv.Live, accountKey(2)); raw != nil || err != nil {
		t.Errorf("before it was created, account 2 is %x (%v)", raw, err)
	}
}

func TestEventsListTheChangesByLedger(t *testing.T) {
	accounts := [][]byte{ledgerkey.TypePrefix(xdr.LedgerEntryTypeAccount)}
	question := history.Question{Since: 1, Until: 3, Prefixes: accounts, Proceed: t.Context().Err}
	var got []string
	check(t, fourLedgers(t, store.Retention{All: true}).Events(question, func(event history.Event) error {
		for n := 1; n <= 2; n++ {
			if bytes.Equal(event.Key, accountKey(n)) {
				got = append(got, fmt.Sprintf("ledger %d: account %d", event.Ledger, n))
			}
		}
		return nil
	}))
	if want := []string{"ledger 2: account 2", "ledger 3: account 1"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAWindowMovesWithTheLastLedger(t *testing.T) {
	if oldest := fourLedgers(t, store.Retention{Ledgers: 2}).Oldest(); oldest != 2 {
		t.Errorf("two ledgers before ledger 4 should start at ledger 2, not %d", oldest)
	}
}
