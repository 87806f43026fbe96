package writer

// This file shows versions to readers, and deletes the files of those that nobody holds any more.

import (
	"maps"
	"slices"
	"time"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/core/version"
	"github.com/ledgerstore/ledgerstore/internal/engine/history"
)

// install makes a durable version the current one.
func (w *Writer) install(next *version.Version) {
	next.View = w.storage.DB.NewView()
	previous := w.current
	w.mu.Lock()
	w.current = next
	w.trust.Store(&next.Trust)
	w.mu.Unlock()
	previous.Unref()
	w.recent.Committed()
	w.replaced = append(slices.DeleteFunc(w.replaced, isReleased), previous)
}

func isReleased(v *version.Version) bool { return v.View.Released() }

// sweep deletes the files that no version, group or sealed ledger needs. The caller has the turn, so no merge can start
// meanwhile.
func (w *Writer) sweep() error {
	w.replaced = slices.DeleteFunc(w.replaced, isReleased)
	var keep []xdr.Hash
	var keepMerges []buckets.MergeKey
	for _, v := range append([]*version.Version{w.current, w.group.last}, w.replaced...) {
		if v == nil {
			continue
		}
		for _, file := range v.NamedFiles() {
			keep = append(keep, file.Hash)
		}
		_, merges := v.Lists.References()
		keepMerges = slices.AppendSeq(keepMerges, maps.Values(merges))
	}
	for _, hash := range w.current.Wanted {
		keep = append(keep, xdr.Hash(hash))
	}
	if sealed := w.state.sealed; sealed != nil {
		merges, err := sealed.mergeKeys()
		if err != nil {
			return err
		}
		keepMerges = append(keepMerges, merges...)
	}
	return w.storage.DB.Explain(w.storage.Files.Sweep(keep, keepMerges))
}

// A Watcher hears of a committed ledger.
type Watcher func(ledger uint32, took time.Duration)

// OnCommit calls committed whenever a ledger becomes the store's last, until stop is called. The ledger is durable by
// then, and the next one waits for the call, so a snapshot taken in it is of that very ledger. Only the last ledger of a
// group is announced. took is the time from the start of sealing, for each ledger of the group. A ledger is announced
// again, with a time of zero, if its confirmation, its history or its indexes change. A jump has no time either.
//
// The function must be quick, and must not take the turn. A call that is under way may outlast stop.
func (w *Writer) OnCommit(committed Watcher) (stop func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.watchers = append(slices.Clip(w.watchers), &committed)
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.watchers = slices.DeleteFunc(slices.Clone(w.watchers), func(other *Watcher) bool { return other == &committed })
	}
}

func (w *Writer) announce(ledger uint32, took time.Duration) {
	w.mu.Lock()
	watchers := w.watchers
	w.mu.Unlock()
	for _, each := range watchers {
		(*each)(ledger, took)
	}
}

// Listen keeps the changes of each ledger that commits after it returns for a while, until stop is called.
func (w *Writer) Listen() (stop func()) {
	stop, wasOn := w.tail.Listen()
	if !wasOn {
		w.turn.Lock() // a group that is being gathered may have begun without the tail
		defer w.turn.Unlock()
	}
	return stop
}

// Excerpt returns the ledgers after since, up to until, if Listen has kept them. It must be closed.
func (w *Writer) Excerpt(since, until uint32) history.Excerpt { return w.tail.Excerpt(since, until) }
