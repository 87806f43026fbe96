package history

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

// A Gap is a run of ledgers, those between After and Until, that cannot be read. The whole difference between those
// two is stored as the changes of Until, so the ledgers before the gap are read like any other.
type Gap struct {
	After uint32 `json:"after"`
	Until uint32 `json:"until"`
}

// checksum is part of the sum of Until, so that the ledger's own changes are never taken for the gap's.
func (g Gap) checksum() uint64 { return checksum(ledgerKey(g.After), ledgerKey(g.Until)) }

// GapBetween returns the first gap that the changes from one ledger to another would cross or lie in. If the two
// ledgers are the same, that is the gap which hides the ledger.
func (h History) GapBetween(since, until uint32) (Gap, bool) {
	if h.State != nil {
		for _, g := range h.State.Gaps {
			if g.After < until && since < g.Until {
				return g, true
			}
		}
	}
	return Gap{}, false
}

// keptBy returns the ledger itself, or the one before the gap that hides it.
func (h History) keptBy(ledger uint32) uint32 {
	if g, hidden := h.GapBetween(ledger, ledger); hidden {
		return g.After
	}
	return ledger
}

// KeptBefore counts the ledgers that can be read before one that is in no gap.
func (s *State) KeptBefore(ledger uint32) int {
	count := int(ledger) - int(s.Oldest)
	for _, g := range s.Gaps {
		if g.Until <= ledger {
			count -= int(g.Until - g.After - 1)
		}
	}
	return count
}

// A Salvage is what can be kept of a history.
type Salvage struct {
	// History has the state that is left, and the view to copy from.
	History
	// NewGap, unless zero, is one of the state's gaps whose changes are not stored yet.
	NewGap Gap
	// Damage is nil if the history was whole.
	Damage error

	beforeGap History // can read NewGap.After
}

// Salvage finds the ledgers that damage has left. Those after the newest damage need nothing else. The ones before it
// are kept if one of the earlier histories, which are of the same store, still has their state.
func (h History) Salvage(ctx context.Context, earlier ...History) (Salvage, error) {
	sound, damage := h.Verify(ctx)
	if !errors.Is(damage, fault.ErrCorrupt) {
		return Salvage{History: h}, damage
	}
	left, whole := Salvage{History: h, Damage: damage}, *h.State
	left.State = whole.Between(sound, h.Last.Ledger())
	for _, e := range earlier {
		oldest, err := e.Verify(ctx)
		if err != nil && !errors.Is(err, fault.ErrCorrupt) {
			return left, err
		}
		gap := Gap{After: e.keptBy(min(sound-1, e.Last.Ledger())), Until: sound}
		if oldest = max(oldest, whole.Oldest); gap.After < oldest {
			continue
		}
		older := slices.DeleteFunc(slices.Clone(whole.Gaps), func(g Gap) bool { return g.Until > gap.After })
		whole.Gaps = slices.Concat(older, []Gap{gap}, left.State.Gaps)
		// An entry that was written inside the gap has its change under a later ledger than it is stamped with.
		whole.Unstamped = max(whole.Unstamped, gap.Until)
		if left.State = whole.from(oldest); len(left.State.Gaps) > 0 && left.State.Oldest <= gap.After {
			left.NewGap, left.beforeGap = gap, e
		}
		break
	}
	return left, nil
}

// fillGap stores the difference between the states on either side of the new gap, in a database that has the entries
// and all later history.
func (s Salvage) fillGap(ctx context.Context, db *kv.DB) error {
	const batchSize = 1 << 20
	gap, copied := s.NewGap, s.History
	copied.View = db.NewView()
	defer copied.View.Unref()
	before, after := s.beforeGap.NewSeeker(gap.After), copied.NewSeeker(gap.Until)
	defer before.Close()
	defer after.Close()

	var writes kv.Writes
	bridge := s.State.newBridge(gap, func(space kv.Space, key, value []byte) error {
		if writes.Set(space, key, value); writes.Size() < batchSize {
			return nil
		}
		return db.Apply(&writes)
	})
	for _, space := range []kv.Space{kv.Archived, kv.Live} {
		if err := eachDifference(ctx, space, before, after, bridge.Add); err != nil {
			return err
		}
	}
	first, firstErr := s.beforeGap.Header(gap.After)
	last, err := s.Header(gap.Until)
	if err = errors.Join(firstErr, err); err == nil {
		err = bridge.Finish(first, last)
	}
	if err == nil {
		err = db.Apply(&writes)
	}
	if err != nil {
		return err
	}
	return db.Flush()
}

// A Bridge writes the records of a gap, each space's in order.
type Bridge struct {
	// State has the gap.
	State *State

	gap   Gap
	write func(space kv.Space, key, value []byte) error
	sum   uint64
}

func (s *State) newBridge(gap Gap, write func(kv.Space, []byte, []byte) error) *Bridge {
	return &Bridge{State: s, gap: gap, write: write, sum: gap.checksum()}
}

// BridgeTo starts a gap from the last ledger to a later one.
func (h History) BridgeTo(until uint32, write func(space kv.Space, key, value []byte) error) *Bridge {
	next, gap := *h.State, Gap{After: h.Last.Ledger(), Until: until}
	next.Gaps, next.Unstamped = append(slices.Clip(next.Gaps), gap), until
	return next.newBridge(gap, write)
}

// Add takes a spaced key whose entry differs across the gap, with its entry before or nil. The keys come in order.
func (b *Bridge) Add(spaced, was []byte) error {
	key, value := appendChangeKey(nil, b.State.periodOf(b.gap.Until).first, spaced, b.gap.Until), append([]byte{byLedger}, was...)
	b.sum += checksum(key, value)
	return b.write(kv.PastEntry, key[1:], value)
}

// Finish takes the headers on either side.
func (b *Bridge) Finish(first, last rawxdr.Header) error {
	if b.gap.After == b.State.Oldest { // which may have been the last ledger, and so had no record
		if err := b.write(kv.PastLedger, ledgerKey(b.gap.After)[1:], encodeLedger(first, 0)); err != nil {
			return err
		}
	}
	return b.write(kv.PastLedger, ledgerKey(b.gap.Until)[1:], encodeLedger(last, b.sum))
}

// eachDifference visits the keys of a space whose entries differ between two states, each with its first entry or nil.
func eachDifference(ctx context.Context, space kv.Space, before, after *Seeker, visit func(spaced, was []byte) error) error {
	from := space.Key(nil)
	for end := kv.PrefixEnd(from); ; {
		oldKey, was, oldErr := before.First(from, end)
		key, is, err := after.First(from, end)
		if err := errors.Join(oldErr, err, context.Cause(ctx)); err != nil || oldKey == nil && key == nil {
			return err
		}
		switch order := bytes.Compare(oldKey, key); {
		case key == nil || oldKey != nil && order < 0:
			key, is = oldKey, nil
		case oldKey == nil || order > 0:
			was = nil
		}
		if !bytes.Equal(was, is) {
			if err := visit(key, was); err != nil {
				return err
			}
		}
		from = kv.JustAfter(from, key)
	}
}
