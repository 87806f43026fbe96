package history

import (
	"bytes"
	"slices"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

// A History is the past that one view holds. Its user holds a reference to the view. Without a State, the only ledger
// that can be read is the last.
type History struct {
	View  *kv.View
	State *State
	Last  rawxdr.Header
}

// Keep returns the stored setting.
func (h History) Keep() Retention {
	if h.State == nil {
		return Retention{}
	}
	return h.State.Keep
}

// Oldest returns the first ledger that can be read.
func (h History) Oldest() uint32 {
	if h.State == nil {
		return h.Last.Ledger()
	}
	return h.State.Oldest
}

// Header returns the header of a ledger that can be read.
func (h History) Header(ledger uint32) (rawxdr.Header, error) {
	if ledger == h.Last.Ledger() {
		return h.Last, nil
	}
	record, err := readLedger(h.View, ledger)
	if err != nil {
		return rawxdr.Header{}, err
	}
	return record.parse(h.View.DB(), ledger)
}

// CloseTimeMs returns when a ledger that can be read closed, in milliseconds since 1970.
func (h History) CloseTimeMs(ledger uint32) (uint64, error) {
	if ledger == h.Last.Ledger() {
		return h.Last.CloseTimeMs(), nil
	}
	record, err := readLedger(h.View, ledger)
	return record.closeTimeMs, err
}

// ClosedBy returns the last kept ledger that had closed at a time. If the oldest had not, it returns that one and false.
func (h History) ClosedBy(timeMs uint64) (ledger uint32, found bool, err error) {
	ledger = h.Oldest()
	for low, high := int64(ledger), int64(h.Last.Ledger()); low <= high; {
		middle := (low + high) / 2
		kept := h.keptBy(uint32(middle))
		closed, err := h.CloseTimeMs(kept)
		if err != nil {
			return 0, false, err
		}
		if closed <= timeMs {
			ledger, found, low = kept, true, middle+1
		} else {
			high = middle - 1
		}
	}
	return ledger, found, nil
}

// Get returns a copy of the entry that kv.Live or kv.Archived had for an ordered key at a ledger, or nil.
func (h History) Get(ledger uint32, space kv.Space, key []byte) ([]byte, error) {
	present, err := h.View.Get(nil, space, key)
	until := h.Last.Ledger()
	if err != nil || ledger == until {
		return present, err
	}
	// Eviction does not stamp an entry, so an archived one does not tell when it arrived.
	if present != nil && space == kv.Live {
		until = min(until, max(rawxdr.LastModified(present), h.State.Unstamped))
	}
	if until <= ledger {
		return present, nil
	}
	next, found, err := h.nextChange(space.Key(key), ledger, until)
	if found || err != nil {
		return next.before, err
	}
	return present, nil
}

// nextChange returns a key's first change after since and up to until. The bytes are the caller's.
func (h History) nextChange(spaced []byte, since, until uint32) (change, bool, error) {
	from := make([]byte, 0, periodSize+len(spaced)+ledgerSize)
	for p := range h.State.periods(since, until) {
		from = appendChangeKey(from[:0], p.first, spaced, since+1)
		key, value, err := h.View.Ceiling(from, from[:len(from)-ledgerSize])
		if err != nil {
			return change{}, false, err
		}
		if key != nil {
			c, err := parseChange(h.View.DB(), key, value)
			return c, err == nil && c.ledger <= until, err
		}
	}
	return change{}, false, nil
}

// firstChanged finds the least spaced key in [from, end) that a period changed after since, and returns the first such
// change of it. The bytes are the caller's.
func (h History) firstChanged(p period, since uint32, from, end []byte) (change, bool, error) {
	prefix := appendPeriod(nil, p.first)
	for seek := slices.Concat(prefix, from); ; {
		key, value, err := h.View.Ceiling(seek, prefix)
		if key == nil {
			return change{}, false, err
		}
		c, err := parseChange(h.View.DB(), key, value)
		if err != nil || bytes.Compare(c.spaced, end) >= 0 {
			return change{}, false, err
		}
		switch {
		case bytes.Compare(c.spaced, from) < 0:
			// A scan goes on from a key with a zero after it, which sorts before that key's own records.
			seek = kv.PrefixEnd(key[:len(key)-ledgerSize])
		case c.ledger <= since:
			seek = appendChangeKey(seek[:0], p.first, c.spaced, since+1)
		default:
			return c, true, nil
		}
	}
}
