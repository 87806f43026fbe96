package txn_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/store/storetest"
	"github.com/ledgerstore/ledgerstore/txn"
)

const accounts = 12

// An account's balance is new at each write, so that the model can tell a write from its value.
type account struct {
	balance  int64
	modified uint32
}

type model map[int]account

func accountOf(entry xdr.LedgerEntry) account {
	if entry.Data.Account == nil {
		return account{}
	}
	return account{int64(entry.Data.Account.Balance), uint32(entry.LastModifiedLedgerSeq)}
}

// changesSince returns the records that lead from before to m.
func (m model) changesSince(before model) (changes []string) {
	for n := range accounts {
		was, existed := before[n]
		switch now, exists := m[n]; {
		case was == now:
		case !existed:
			changes = append(changes, fmt.Sprint(xdr.LedgerEntryChangeTypeLedgerEntryCreated, now))
		case exists:
			changes = append(changes, fmt.Sprint(xdr.LedgerEntryChangeTypeLedgerEntryState, was), fmt.Sprint(xdr.LedgerEntryChangeTypeLedgerEntryUpdated, now))
		default:
			changes = append(changes, fmt.Sprint(xdr.LedgerEntryChangeTypeLedgerEntryState, was), fmt.Sprint(xdr.LedgerEntryChangeTypeLedgerEntryRemoved, account{}))
		}
	}
	return changes
}

// next returns the model's first account after n, or accounts.
func (m model) next(n int) int {
	for n++; n < accounts && m[n] == (account{}); n++ {
	}
	return n
}

// scanWhile scans from a random account and calls between after each entry. Each must be the model's next at that time.
func scanWhile(t *testing.T, rng *rand.Rand, tx *txn.Tx, m *model, between func()) {
	filter, at := onlyAccounts, -1
	if rng.IntN(2) == 0 {
		at = rng.IntN(accounts)
		filter.After = new(sample.Key(sample.Account(at, 0)))
	}
	for item, err := range tx.Scan(filter) {
		check(t, err)
		at = m.next(at)
		if id := sample.AccountID(at); accountOf(item.Entry) != (*m)[at] || !id.Equals(item.Entry.Data.Account.AccountId) {
			t.Fatalf("the scan gave %v, want account %d: %v", accountOf(item.Entry), at, (*m)[at])
		}
		if rng.IntN(8) == 0 {
			return
		}
		between()
	}
	if missed := m.next(at); missed < accounts {
		t.Fatalf("the scan ended before account %d", missed)
	}
}

// transact runs random work through begin, which is Ledger.Update or Tx.Nested, and returns the model after it.
func transact(t *testing.T, rng *rand.Rand, before model, depth int, begin func(func(*txn.Tx) error) (xdr.LedgerEntryChanges, error)) model {
	m := maps.Clone(before)
	changes, err := begin(func(tx *txn.Tx) error {
		act := func() {
			n := rng.IntN(accounts)
			switch action := rng.IntN(6); {
			case action == 0 && depth < 2:
				m = transact(t, rng, m, depth+1, tx.Nested)
			case action <= 2:
				delete(m, n)
				check(t, tx.Delete(sample.Key(sample.Account(n, 0))))
			default:
				m[n] = account{1 + rng.Int64N(1<<60), tx.Sequence()}
				check(t, tx.Put(sample.Account(n, m[n].balance)))
			}
			n = rng.IntN(accounts)
			if entry, found, err := tx.Get(sample.Key(sample.Account(n, 0))); err != nil || accountOf(entry) != m[n] || found != (m[n] != account{}) {
				t.Fatalf("account %d is %v (%v), want %v", n, accountOf(entry), err, m[n])
			}
		}
		for range rng.IntN(6) {
			if act(); rng.IntN(2) == 0 {
				scanWhile(t, rng, tx, &m, func() {
					if rng.IntN(4) == 0 {
						act()
					}
				})
			}
		}
		if rng.IntN(4) == 0 {
			return errUndo
		}
		return nil
	})
	if errors.Is(err, errUndo) {
		m = before
	} else {
		check(t, err)
	}
	var got []string
	for _, change := range changes {
		entry, _ := change.GetLedgerEntry()
		got = append(got, fmt.Sprint(change.Type, accountOf(entry)))
	}
	if want := m.changesSince(before); !slices.Equal(got, want) {
		t.Fatalf("the changes are %v, want %v", got, want)
	}
	return m
}

func TestRandomTransactionsMatchAPlainMap(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 0))
			node := storetest.Genesis(t, []uint32{12, 22, 28}[seed%3])
			committed := model{}
			for range 40 {
				ledger, open := node.Next(), committed
				for range rng.IntN(6) {
					open = transact(t, rng, open, 0, ledger.Update)
					if n := rng.IntN(4 * accounts); n < accounts {
						open = maps.Clone(open)
						open[n] = account{1 + rng.Int64N(1<<60), ledger.Sequence()}
						entry := sample.Account(n, open[n].balance)
						check(t, ledger.Stage(writer(storetest.Put(entry), entry)))
					}
				}
				for n := range accounts {
					if got := accountOf(node.Lookup(sample.Account(n, 0)).Entry); got != committed[n] {
						t.Fatalf("an outside reader sees account %d as %v, want %v", n, got, committed[n])
					}
				}
				switch rng.IntN(8) {
				case 0:
					check(t, ledger.Abort())
				case 1:
					sealed, err := node.Seal(t.Context(), ledger, ledger.Protocol())
					check(t, errors.Join(err, sealed.Abort()))
				default:
					node.Finish(ledger)
					committed = open
				}
			}
			node.MustVerify()
		})
	}
}
