package history

import (
	"bytes"
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/engine/overlay"
)

// A Ledger is one that has matched its header and is about to be committed.
type Ledger struct {
	Header rawxdr.Header
	Run    *overlay.Run
	// Evicted are the raw keys that it evicted.
	Evicted [][]byte
}

// Add writes the records of the ledger after the last, moves the window, and returns the new state. The batch that
// commits that state must go through Trim.
func (h History) Add(writes *kv.Writes, l Ledger) (*State, error) {
	evicted := make(map[string]bool, len(l.Evicted))
	for _, raw := range l.Evicted {
		key, err := ledgerkey.AppendKey(nil, raw)
		if err != nil {
			return nil, err
		}
		evicted[string(key)] = true
	}

	next, ledger := *h.State, l.Header.Ledger()
	period := next.periodOf(ledger).first
	var spaced, key, value []byte
	var sum uint64
	var places [][]byte
	err := l.Run.Changes(l.Header.Protocol(), func(kv.Space, []byte) bool { return true }, func(c overlay.Change) error {
		cause := byLedger
		if c.Space == kv.Live && c.After == nil && evicted[string(c.Key)] {
			cause = byEviction
		}
		if c.Space == kv.Live && c.After != nil && rawxdr.LastModified(c.After) < ledger {
			next.Unstamped = ledger
		}
		spaced = append(append(spaced[:0], byte(c.Space)), c.Key...)
		key, value = appendChangeKey(key[:0], period, spaced, ledger), append(append(value[:0], cause), c.Before...)
		sum += checksum(key, value)
		writes.Set(kv.PastEntry, key[1:], value)
		places = append(places, bytes.Clone(placeOf(c.Key)))
		return nil
	})
	if err != nil {
		return nil, err
	}
	if next.Oldest == ledger-1 {
		// The ledger at which history starts has had no need of a record while it was the last.
		writes.Set(kv.PastLedger, ledgerKey(next.Oldest)[1:], encodeLedger(h.Last, 0))
	}
	key, value = placesKey(ledger), encodePlaces(places)
	sum += checksum(key, value)
	writes.Set(kv.PastLedger, key[1:], value)
	writes.Set(kv.PastLedger, ledgerKey(ledger)[1:], encodeLedger(l.Header, sum))
	return h.window(next, l.Header)
}

// window returns the state without the ledgers that its retention gives up once newest has closed.
func (h History) window(s State, newest rawxdr.Header) (*State, error) {
	now, age := newest.CloseTimeMs(), uint64(s.Keep.Age.Milliseconds())
	if s.Keep.All || age > now {
		return &s, nil
	}
	oldest := newest.Ledger() - min(s.Keep.Ledgers, newest.Ledger())
	if s.Keep.Age > 0 {
		// The ledger that was the last at the window's start stays, so that every time in the window has an answer.
		atStart, _, err := h.ClosedBy(now - age)
		if err != nil {
			return nil, err
		}
		oldest = min(oldest, atStart)
	}
	return s.from(oldest), nil
}

// Keeping returns the history under another retention, whose window has not moved yet. If there was no history, it
// starts at the last ledger.
func (h History) Keeping(keep Retention) History {
	switch last := h.Last.Ledger(); {
	case keep == Retention{}:
		h.State = nil
	case h.State == nil:
		h.State = new(State{Oldest: last}.keeping(keep, last))
	default:
		h.State = new(h.State.keeping(keep, last))
	}
	return h
}

// Outside counts the ledgers that can be read now and that lie outside the window of another retention.
func (h History) Outside(keep Retention) (int, error) {
	if h.State == nil {
		return 0, nil
	}
	next, err := h.window(h.State.keeping(keep, h.Last.Ledger()), h.Last)
	if err != nil {
		return 0, err
	}
	return h.State.KeptBefore(next.Oldest), nil
}

func dropSpace(batch *pebble.Batch, space kv.Space) error {
	return batch.DeleteRange(space.Key(nil), kv.PrefixEnd(space.Key(nil)), nil)
}

// Trim ends a batch with the deletion of the periods that the window has left between two states. Open views still
// see them, and Pebble frees their disk in the background.
func Trim(batch *pebble.Batch, before, after *State) error {
	switch {
	case before == nil:
		return nil
	case after == nil:
		return errors.Join(dropSpace(batch, kv.PastEntry), dropSpace(batch, kv.PastLedger))
	}
	from, to := before.periodOf(before.Oldest+1).first, after.periodOf(after.Oldest+1).first
	if from == to {
		return nil
	}
	// The ledger just before a period can be read for as long as that period is kept.
	return errors.Join(
		batch.DeleteRange(appendPeriod(nil, from), appendPeriod(nil, to), nil),
		batch.DeleteRange(ledgerKey(from-1), ledgerKey(to-1), nil))
}
