package store_test

import (
	"fmt"
	"maps"
	"testing"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

// A mirror is a copy of both lists, as an indexer would keep it.
type mirror map[mirrorKey]string

type mirrorKey struct {
	list xdr.BucketListType
	key  string
}

func mirrorOf(t *testing.T, s *store.Store) mirror {
	items, err := itemsOf(s)
	check(t, err)
	m := mirror{}
	for _, item := range items {
		key := mirrorKey{key: string(sample.XDR(sample.Key(item.Entry)))}
		if item.Status == store.Archived {
			key.list = xdr.BucketListTypeHotArchive
		}
		m[key] = string(sample.XDR(item.Entry))
	}
	return m
}

func (m mirror) apply(changes []store.Change) error {
	encoded := func(entry *xdr.LedgerEntry) string {
		if entry == nil {
			return ""
		}
		return string(sample.XDR(*entry))
	}
	for _, c := range changes {
		key := mirrorKey{c.List, string(sample.XDR(c.Key))}
		if m[key] != encoded(c.Before) || encoded(c.Before) == encoded(c.After) {
			return fmt.Errorf("a change to a %v does not lead on from what the mirror holds", c.Key.Type)
		}
		if m[key] = encoded(c.After); c.After == nil {
			delete(m, key)
		}
	}
	return nil
}

func TestAFollowersChangesKeepAMirrorExact(t *testing.T) {
	t.Parallel()
	c := chaintest.Generate(t, chaintest.Plan{Start: 55, Ledgers: 90, Keys: 60})
	node := c.Import(t)
	m, archiveChanges := mirrorOf(t, node.Store), 0
	_, err := catchUp(t.Context(), node.Store, c.Metas, func(l *store.CheckedLedger) error {
		changes, err := l.Changes()
		check(t, err)
		if changes[len(changes)-1].List == xdr.BucketListTypeHotArchive {
			archiveChanges++
		}
		return m.apply(changes)
	})
	check(t, err)
	if !maps.Equal(m, mirrorOf(t, node.Store)) || archiveChanges == 0 {
		t.Errorf("the mirror differs from the store, or only %d ledgers changed the hot archive", archiveChanges)
	}
}

func TestASealedLedgersChangesOutlastACrash(t *testing.T) {
	t.Parallel()
	node := storetest.Genesis(t, 23, sample.Account(1, 5))
	m, ledger := mirrorOf(t, node.Store), node.Next()
	_, err := ledger.Update(storetest.Put(sample.Account(1, 6), sample.Account(2, 7)))
	check(t, err)
	_, err = node.Seal(t.Context(), ledger, 23)
	check(t, err)
	node.Crash()

	sealed := node.Pending()
	changes, err := sealed.Changes()
	check(t, err)
	check(t, m.apply(changes))
	check(t, sealed.Commit(sealed.Header()))
	if !maps.Equal(m, mirrorOf(t, node.Store)) {
		t.Error("the mirror differs from the store")
	}
	_, err = sealed.Changes()
	wantClass(t, err, store.ErrClosed)
}
