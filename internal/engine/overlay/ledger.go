package overlay

import (
	"slices"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

// A Ledger is an open ledger. It is used by one goroutine at a time.
type Ledger struct{ scope }

// Open begins a ledger on the committed state in view, which has the known gaps. It takes over one reference to the view.
func Open(view *kv.View, recent *kv.Recent, sequence, protocol uint32, known Gaps) *Ledger {
	l := &Ledger{scope{view: view, recent: recent, sequence: sequence, protocol: protocol, maxSize: MaxSize, committed: view.NewSeeker()}}
	l.layer = &layer{batch: view.DB().Pebble.NewIndexedBatch(), gaps: &gapSet{slices.Clone(known.gaps)}}
	return l
}

// LastHeader returns the header of the ledger before.
func (l *Ledger) LastHeader() rawxdr.Header { return l.last }

// Begin starts a transaction that may write any key.
func (l *Ledger) Begin() (tx *Tx, err error) {
	err = l.between(func() error {
		tx, err = l.begin(nil)
		return err
	})
	return tx, err
}

// Get returns a copy of an entry as the ledger's committed transactions have left it, or nil.
func (l *Ledger) Get(key []byte) (entry []byte, err error) {
	err = l.between(func() error {
		now, err := l.read(key)
		entry = now.entry
		return err
	})
	return entry, err
}

// atStart returns a copy of an entry as it was when the ledger began, or nil. Any goroutine may call it at any time.
func (l *Ledger) atStart(key []byte) ([]byte, error) {
	if l.view == nil {
		return nil, errNotBegun
	}
	if err := l.view.DB().Enter(); err != nil {
		return nil, err
	}
	defer l.view.DB().Leave()
	if l.Ended() || !l.view.Ref() {
		return nil, l.errEnded()
	}
	defer l.view.Unref()
	return l.view.Get(nil, kv.Live, key)
}

// Prefetch reads entries of live state into the cache, on a goroutine that stops when the ledger or the store does.
func (l *Ledger) Prefetch(keys [][]byte) {
	if l.view == nil {
		return
	}
	db := l.view.DB()
	go func() {
		for _, key := range keys {
			if l.Ended() || db.Enter() != nil {
				return
			}
			l.recent.Prefetch(kv.Live, key)
			db.Leave()
		}
	}()
}

// Ended reports whether the ledger has been finished or aborted. Any goroutine may call it.
func (l *Ledger) Ended() bool { return l.ended.Load() }

// Abort drops the ledger and its open transaction. It does nothing to a ledger that has ended.
func (l *Ledger) Abort() error {
	if l.staging {
		return l.errStaging()
	}
	if l.view == nil || l.ended.Swap(true) {
		return nil
	}
	l.openTx.Discard()
	(&Run{scope: &l.scope}).Close()
	return nil
}

// Finish applies the remaining deferred bumps, ends the ledger and hands over its changes.
func (l *Ledger) Finish() (*Run, error) {
	if err := l.FlushAllBumps(); err != nil {
		return nil, err
	}
	l.ended.Store(true)
	l.maxSize *= 2 // sealing adds evictions, even to a ledger that is full
	return &Run{scope: &l.scope}, nil
}
