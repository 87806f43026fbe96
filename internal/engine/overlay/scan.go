package overlay

import (
	"bytes"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/engine/scan"
)

// State returns the transaction as package scan reads it: its layers merged over the committed state.
//
// It reads any space of the database whose values in the layers are bucket records, as layer.setRecord writes them.
// A record's body is the value, and a tombstone or an empty value hides the key.
func (t *Tx) State() scan.State { return txState{t} }

// Source is State for a filter. It offers no index, since the layers keep only the terms of the order book.
func (t *Tx) Source() scan.Source {
	source := scan.Source{Open: t.State}
	if t.scope != nil {
		source.Passphrase = t.scope.passphrase
	}
	return source
}

type txState struct{ *Tx }

func (s txState) Enter() error {
	if s.footprint != nil {
		return fault.New(fault.ErrOutsideFootprint,
			"ledger %d: a cluster's transaction cannot scan, because a footprint cannot declare a range of keys", s.scope.sequence)
	}
	return s.enter()
}

func (s txState) Leave() { s.leave() }

// Close has nothing to release: the iterators belong to the layers and the ledger, and serve the next scan too.
func (txState) Close() {}

// Get leaves no touch behind, so a long scan takes no memory.
func (s txState) Get(key []byte) ([]byte, error) {
	if touch := s.nearest(key); touch != nil {
		return touch.After, nil
	}
	now, err := s.scope.read(key)
	return now.entry, err
}

// manySteps is how many of Pebble's records a search passes before the way is worth remembering as a gap.
const manySteps = 16

func (s txState) First(from, end []byte) (key, value []byte, err error) {
	if kv.Space(from[0]) == kv.Record {
		return s.firstRecord(from, end)
	}
	return s.firstOver(s.scope.committed.First, from, end)
}

// A search finds the first key of the committed state in [from, end).
type search func(from, end []byte) (key, value []byte, err error)

func (s txState) firstOver(stored search, from, end []byte) (key, value []byte, err error) {
	gaps, committed := s.layer.gaps, s.scope.committed
	steps, passedDeleted := committed.Steps(), false
	for at := from; ; at, passedDeleted = kv.JustAfter(nil, key), true {
		var deleted bool
		if key, value, deleted, err = s.firstWritten(stored, gaps.skip(at), end); err != nil {
			return nil, nil, err
		}
		if !deleted {
			break
		}
	}
	if passedDeleted || committed.Steps()-steps > manySteps {
		if key != nil {
			end = key
		}
		gaps.add(from, end)
	}
	return key, value, nil
}

// firstWritten returns the first key in [from, end) that a layer or the committed state has, even as a deletion.
// Of equal keys, the top layer's wins.
func (s txState) firstWritten(committed search, from, end []byte) (key, value []byte, deleted bool, err error) {
	// Each find shortens the range, so the layers below are searched only for a lower key.
	for l := s.layer; l != nil && bytes.Compare(from, end) < 0; l = l.below {
		next, record, err := l.seek(from)
		if err != nil {
			return nil, nil, false, err
		}
		if next != nil && bytes.Compare(next, end) < 0 {
			key, value, end = next, slotOf(record).entry, next
		}
	}
	if next, stored, err := committed(from, end); next != nil || err != nil {
		return next, stored, false, err
	}
	return key, value, key != nil && value == nil, nil
}
