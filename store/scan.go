package store

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
)

// A Filter picks entries. The zero value picks all. Each choice is a range of keys, so a scan reads only what it returns.
type Filter struct {
	// Types, unless empty, are the types to return.
	Types []xdr.LedgerEntryType
	// Account picks an account with its trust lines, offers and data entries.
	Account *xdr.AccountId
	// Contract picks a contract's data, its instance included. It cannot be combined with Account.
	Contract *xdr.ContractId
	// After starts the scan behind a key, such as the last one of the page before.
	After *xdr.LedgerKey
}

var bothLists = []kv.Space{kv.Live, kv.Archived}

// Scan yields the entries of both lists in key order, each with its status and TTL. An error ends the iteration.
// An entry that the SDK's types cannot hold gives ErrUnsupported: ScanRawItems reads it.
func (s *Snapshot) Scan(f Filter) iter.Seq2[Item, error] {
	return scan(s, f, bothLists, func(space kv.Space, key, entry []byte) (Item, error) {
		item, err := s.item(space, key, entry)
		if err != nil {
			return Item{}, err
		}
		return item.decode(key, "Snapshot.ScanRawItems")
	})
}

// ScanRawItems is Scan without decoding. An item's bytes are valid until the next item.
func (s *Snapshot) ScanRawItems(f Filter) iter.Seq2[RawItem, error] {
	return func(yield func(RawItem, error) bool) {
		// A copy, since closing the store frees Pebble's bytes.
		var buf []byte
		scan(s, f, bothLists, func(space kv.Space, key, entry []byte) (RawItem, error) {
			buf = append(buf[:0], entry...)
			return s.item(space, key, buf)
		})(yield)
	}
}

// ScanRaw yields the XDR of the live list's entries in key order. The bytes are valid until the next entry.
// An error ends the iteration.
func (s *Snapshot) ScanRaw(f Filter) iter.Seq2[xdr.LedgerEntryView, error] {
	return func(yield func(xdr.LedgerEntryView, error) bool) {
		var buf []byte
		scan(s, f, []kv.Space{kv.Live}, func(_ kv.Space, _, raw []byte) (xdr.LedgerEntryView, error) {
			buf = append(buf[:0], raw...)
			return buf, nil
		})(yield)
	}
}

// scan holds the store only while it reads, so that the caller's loop may take its time, or close the store.
func scan[T any](s *Snapshot, f Filter, spaces []kv.Space, convert func(kv.Space, []byte, []byte) (T, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		walk, err := f.walk(s.head.view, spaces)
		if err == nil {
			err = s.enter()
		}
		if err != nil {
			yield(none, err)
			return
		}
		s.head.view.Ref()
		s.leave()
		defer s.head.view.Unref()
		defer walk.closeRange()

		step := func() (value T, more bool, err error) {
			if err := s.enter(); err != nil {
				return none, false, err
			}
			defer s.leave()
			at, err := walk.next()
			if at == nil {
				return none, false, err
			}
			value, err = convert(at.space, at.key, at.value)
			return value, err == nil, err
		}
		for {
			value, more, err := step()
			if err != nil {
				yield(none, err)
			}
			if !more || !yield(value, nil) {
				return
			}
		}
	}
}

func (f Filter) walk(view *kv.View, spaces []kv.Space) (*rangeWalk, error) {
	if f.Account != nil && (f.Contract != nil || f.Account.Ed25519 == nil) {
		return nil, errors.New("a filter takes one well-formed account or one contract, not both")
	}
	for _, t := range f.Types {
		if t < 0 || int(t) >= ledgerkey.Types {
			return nil, fmt.Errorf("the filter names the unknown entry type %d", t)
		}
	}
	w := &rangeWalk{view: view, spaces: spaces}
	for t := range xdr.LedgerEntryType(ledgerkey.Types) {
		if prefix := f.prefix(t); prefix != nil {
			w.prefixes = append(w.prefixes, prefix)
		}
	}
	if f.After != nil {
		after, _, err := ledgerkey.Encode(*f.After)
		if err != nil {
			return nil, err
		}
		w.from = slices.Concat(after, []byte{0})
	}
	return w, nil
}

// prefix starts the keys of one type that the filter picks, and is nil if it picks none.
func (f Filter) prefix(t xdr.LedgerEntryType) []byte {
	switch {
	case len(f.Types) > 0 && !slices.Contains(f.Types, t):
		return nil
	case f.Account != nil:
		return ledgerkey.AccountPrefix(t, *f.Account.Ed25519)
	case f.Contract == nil:
		return ledgerkey.TypePrefix(t)
	case t == xdr.LedgerEntryTypeContractData:
		return ledgerkey.ContractPrefix(*f.Contract)
	default:
		return nil
	}
}

// A rangeWalk visits one key range after another, in several spaces at once. Of equal keys the first space's wins.
type rangeWalk struct {
	view     *kv.View
	spaces   []kv.Space
	prefixes [][]byte
	from     []byte
	open     []*position
}

type position struct {
	space      kv.Space
	cursor     *kv.Cursor
	key, value []byte // nil at the end
	consumed   bool
}

// next returns the position that has the next key, or nil.
func (w *rangeWalk) next() (*position, error) {
	for {
		var least *position
		for _, p := range w.open {
			if err := p.refill(); err != nil {
				return nil, err
			}
			if p.key != nil && (least == nil || bytes.Compare(p.key, least.key) < 0) {
				least = p
			}
		}
		if least != nil {
			for _, p := range w.open {
				p.consumed = p == least || bytes.Equal(p.key, least.key)
			}
			return least, nil
		}
		if w.closeRange(); len(w.prefixes) == 0 {
			return nil, nil
		}
		for _, space := range w.spaces {
			cursor, err := w.view.Scan(space.Key(w.prefixes[0]), space.Key(w.from))
			if err != nil {
				return nil, err
			}
			w.open = append(w.open, &position{space: space, cursor: cursor, consumed: true})
		}
		w.prefixes = w.prefixes[1:]
	}
}

func (p *position) refill() (err error) {
	if p.consumed {
		p.consumed = false
		if p.key, p.value, err = p.cursor.Next(); p.key != nil {
			p.key = p.key[1:]
		}
	}
	return err
}

func (w *rangeWalk) closeRange() {
	for _, p := range w.open {
		p.cursor.Close()
	}
	w.open = nil
}
