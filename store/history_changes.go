package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/engine/history"
	"github.com/ledgerstore/ledgerstore/internal/engine/scan"
)

// A ChangeKind says what happened to an entry.
type ChangeKind uint8

// The kinds of change.
const (
	Created ChangeKind = iota + 1
	// Updated includes a change of the TTL alone.
	Updated
	Deleted
	// Evicted means that an expired entry left live state: for the hot archive, or for good if it was temporary.
	Evicted
	// Restored means that an archived or expired persistent entry became live again.
	Restored
)

// String returns the kind in lower case.
func (k ChangeKind) String() string {
	if k < Created || k > Restored {
		return fmt.Sprintf("ChangeKind(%d)", k)
	}
	return [...]string{"created", "updated", "deleted", "evicted", "restored"}[k-Created]
}

// An EntryChange is what happened to one entry, in both lists and with its TTL. Its bytes are the caller's.
// They stay XDR, so it can hold entries that are newer than the SDK's types.
type EntryChange struct {
	Ledger   uint32
	ClosedAt time.Time
	Key      xdr.LedgerKeyView
	Kind     ChangeKind
	// Before and After are what [Snapshot.LookupRaw] gives at the ledger before and at this one.
	Before, After RawItem
}

// A ChangeFilter picks the changes that [Snapshot.Changes] lists.
type ChangeFilter struct {
	// Since is the last ledger whose changes are left out. Zero means the oldest that is kept.
	Since uint32
	// Until is the last ledger whose changes are listed. Zero means the snapshot's.
	Until uint32
	// Filter picks entries as in a scan, but TTL entries only if Types names them. To go on behind a change of ledger
	// N, set Since to N-1 and the filter's AfterRaw to the change's key, which then counts for ledger N alone. With Net,
	// set only AfterRaw.
	Filter Filter
	// Keys, unless empty, are the only entries to list.
	Keys []xdr.LedgerKeyView
	// Net lists each key once, for the difference between Since and Until, under the ledger Until.
	Net bool
	// Passed, unless nil, hears now and then how far the list has come, once it has moved: with that Since, and that key
	// as the filter's AfterRaw, another list gives the rest. Its error ends the iteration. It must return quickly and
	// not call the store.
	Passed func(since uint32, after xdr.LedgerKeyView) error
}

// OldestLedger returns the first ledger that the store kept when the snapshot was taken, which is the least
// [ChangeFilter.Since] that it accepts.
func (s *Snapshot) OldestLedger() uint32 { return s.history().Oldest() }

func (s *Snapshot) history() history.History {
	if s.later != nil {
		return *s.later
	}
	return s.version.Past()
}

// Changes yields what ledgers up to the snapshot's have changed, by ledger and then by key. A ledger that is not kept
// gives ErrNotKept, as does any list in a store without history, unless a server's feed has those ledgers in memory.
// An error ends the iteration.
//
// To tell whose TTL has changed, it may read the contract data and code that the filter picks. [IndexExpiry] saves that.
func (s *Snapshot) Changes(ctx context.Context, f ChangeFilter) iter.Seq2[EntryChange, error] {
	return func(yield func(EntryChange, error) bool) {
		if err := s.listChanges(ctx, f, yield); err != nil && !errors.Is(err, errLoopEnded) {
			yield(EntryChange{}, err)
		}
	}
}

var errLoopEnded = errors.New("the caller wants no more changes")

// pastLedgers are the store's history, or the ledgers that it keeps in memory for a server's feed.
type pastLedgers interface {
	Get(ledger uint32, space kv.Space, key []byte) ([]byte, error)
	CloseTimeMs(ledger uint32) (uint64, error)
}

// A changeList is one iteration of Changes.
type changeList struct {
	snapshot *Snapshot
	history  pastLedgers
	question history.Question
	net      bool
	picks    func(key, entry []byte) (bool, error)

	// All is listed up to the ledger since, which is zero at first, and then up to the key after.
	since uint32
	after []byte
}

// checkChanges refuses a question that the history cannot answer.
func (s *Snapshot) checkChanges(q history.Question, net bool) error {
	h := s.history()
	if h.State == nil {
		return notKept(h, "cannot tell what has changed")
	}
	if err := cmp.Or(checkKept(h, q.Since), checkKept(h, q.Until)); err != nil {
		return err
	}
	if q.Since > q.Until || q.Until > s.Sequence() {
		return fmt.Errorf("cannot list the changes from ledger %d to ledger %d in a snapshot of ledger %d", q.Since, q.Until, s.Sequence())
	}
	if gap, crossed := h.GapBetween(q.Since, q.Until); crossed && !net {
		return fault.New(fault.ErrOnlyNet, "the history has a gap: of ledgers %d to %d it keeps only the net change", gap.After+1, gap.Until)
	}
	return nil
}

func (s *Snapshot) listChanges(ctx context.Context, f ChangeFilter, yield func(EntryChange, error) bool) error {
	h := s.history()
	q := history.Question{Since: cmp.Or(f.Since, h.Oldest()), Until: cmp.Or(f.Until, s.Sequence())}
	var recent history.Excerpt
	if !f.Net && q.Until <= s.Sequence() {
		recent = s.writer.Excerpt(q.Since, q.Until)
	}
	defer recent.Close()
	list, events := &changeList{snapshot: s, history: h, net: f.Net}, h.Events
	if recent != nil {
		list.history, events = recent, recent.Events
	} else if err := s.checkChanges(q, f.Net); err != nil {
		return err
	}
	if f.Net {
		events = h.Candidates
	}
	picked, err := scan.Filter(f.Filter).Pick(s.source())
	if err != nil {
		return err
	}
	if q.Prefixes, q.TTLs, err = f.prefixes(picked.Prefixes); err != nil {
		return err
	}
	q.From, list.picks = picked.From, picked.Has
	// Entering again fails once the store is closing, which a long read must not hold up.
	q.Proceed = func() error {
		if err := s.enter(); err != nil {
			return err
		}
		defer s.leave()
		if err := context.Cause(ctx); err != nil || f.Passed == nil || list.since == 0 {
			return err
		}
		return f.Passed(list.since, list.after)
	}
	list.question = q
	return list.run(events, yield)
}

// prefixes narrows the prefixes of the filter to the keys, if there are any, and adds those of their TTLs.
func (f ChangeFilter) prefixes(filtered [][]byte) (entries, ttls [][]byte, err error) {
	if len(f.Keys) == 0 {
		if len(f.Filter.Types) == 0 {
			filtered = slices.DeleteFunc(filtered, func(prefix []byte) bool { return ledgerkey.Type(prefix) == xdr.LedgerEntryTypeTtl })
		}
		return filtered, history.AllTTLs(filtered), nil
	}
	for _, view := range f.Keys {
		key, err := ledgerkey.OfView(view)
		if err != nil {
			return nil, nil, err
		}
		if !slices.ContainsFunc(filtered, func(prefix []byte) bool { return bytes.HasPrefix(key, prefix) }) {
			continue
		}
		if entries = append(entries, key); ledgerkey.HasTTL(key) {
			raw, err := rawxdr.TypeOf[xdr.LedgerKey]().At(view).Raw()
			if err != nil {
				return nil, nil, err
			}
			ttls = append(ttls, ledgerkey.TTLOfKey(raw))
		}
	}
	return kv.SortedSet(entries), kv.SortedSet(ttls), nil
}

// run yields the change of each event that has one. It leaves the snapshot while the caller's loop runs, since that may
// take its time or close the store.
func (l *changeList) run(events func(history.Question, func(history.Event) error) error, yield func(EntryChange, error) bool) error {
	if err := l.snapshot.enter(); err != nil {
		return err
	}
	entered := true
	defer func() {
		if entered {
			l.snapshot.leave()
		}
	}()
	if err := l.question.Proceed(); err != nil {
		return err
	}
	return events(l.question, func(event history.Event) error {
		change, wanted, err := l.describe(event)
		if wanted {
			entered = false
			l.snapshot.leave()
			if !yield(change, nil) {
				return errLoopEnded
			}
			err = l.snapshot.enter()
			entered = err == nil
		}
		if err != nil {
			return err
		}
		return l.question.Proceed()
	})
}

// describe reads an entry on both sides of an event, and reports whether it differs and is wanted.
func (l *changeList) describe(event history.Event) (c EntryChange, wanted bool, err error) {
	if event.Key == nil {
		l.since, l.after = event.Ledger, nil
		return c, false, nil
	}
	if event.Ledger == l.question.Since+1 && bytes.Compare(event.Key, l.question.From) < 0 {
		return c, false, nil
	}
	earlier := event.Ledger - 1
	if l.net {
		earlier = l.question.Since
	}
	before, err := l.itemAt(earlier, event.Key)
	if err != nil {
		return c, false, err
	}
	after, err := l.itemAt(event.Ledger, event.Key)
	if err != nil || before.Entry == nil && after.Entry == nil {
		return c, false, err
	}
	c.Kind = kindOfChange(before, after, earlier, event)
	for _, side := range [][]byte{before.Entry, after.Entry} {
		if side != nil && c.Key == nil {
			c.Key, err = ledgerkey.AppendRawKey(nil, side)
		}
		if side != nil && c.Kind != 0 && !wanted && err == nil {
			wanted, err = l.picks(event.Key, side)
		}
		if err != nil {
			return c, false, err
		}
	}
	if l.since, l.after = earlier, bytes.Clone(c.Key); !wanted {
		return c, false, nil
	}
	closed, err := l.history.CloseTimeMs(event.Ledger)
	c.Ledger, c.ClosedAt, c.Before, c.After = event.Ledger, time.UnixMilli(int64(closed)).UTC(), rawItem(before), rawItem(after)
	return c, err == nil, err
}

func (l *changeList) itemAt(ledger uint32, key []byte) (scan.Item, error) {
	return scan.LookUp(key, ledger, func(space kv.Space, key []byte) ([]byte, error) { return l.history.Get(ledger, space, key) })
}

// kindOfChange returns zero if nothing was written. An entry that only passes its TTL has not changed.
func kindOfChange(before, after scan.Item, earlier uint32, event history.Event) ChangeKind {
	wasArchived, isArchived := before.Status == scan.Archived, after.Status == scan.Archived
	switch {
	case bytes.Equal(before.Entry, after.Entry) && before.LiveUntil == after.LiveUntil && wasArchived == isArchived:
		return 0
	case before.Status == scan.Absent:
		return Created
	case event.Evicted, isArchived && !wasArchived:
		return Evicted
	case after.Status == scan.Absent:
		return Deleted
	// A TTL that ends at the earlier ledger shows as live there, but has run out for any later one.
	case wasArchived && !isArchived, before.LiveUntil <= earlier && after.LiveUntil > before.LiveUntil && !ledgerkey.IsTemporary(event.Key):
		return Restored
	default:
		return Updated
	}
}
