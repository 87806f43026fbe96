package meta

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

// A sortKey stands for a change while sorting. Its prefix settles most comparisons.
type sortKey struct {
	prefix uint64
	index  int
}

func (l *Ledger) key(c *change) []byte { return l.arena[c.key:c.body] }

// sort orders the changes by key, and those of one key as they happened.
func (l *Ledger) sort() {
	for i := range l.changes {
		var prefix [8]byte
		copy(prefix[:], l.key(&l.changes[i]))
		l.order = append(l.order, sortKey{binary.BigEndian.Uint64(prefix[:]), i})
	}
	slices.SortFunc(l.order, func(a, b sortKey) int {
		if a.prefix != b.prefix {
			return cmp.Compare(a.prefix, b.prefix)
		}
		x, y := &l.changes[a.index], &l.changes[b.index]
		if order := bytes.Compare(l.key(x), l.key(y)); order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(x.phase, y.phase), cmp.Compare(a.index, b.index))
	})
}

// A Change is the net effect of a ledger on one key. Its bytes are lent.
type Change struct {
	Key        []byte
	Existed    bool   // before the ledger
	Entry      []byte // nil if the key ends up absent
	RawKey     []byte // set if Entry is nil or Unarchived is true
	Unarchived bool   // restored from the hot archive, even if removed again
}

// Net visits the ledger's net changes in key order. atStart returns an entry as it was before the ledger, or nil.
//
// A key's first record usually tells whether it existed: a pre-image (STATE) means that it did, and CREATED that it did
// not. If trusting is set, Net believes that, and calls atStart only for the other keys.
func (l *Ledger) Net(atStart func(key []byte) ([]byte, error), trusting bool, visit func(Change) error) error {
	for rest := l.order; len(rest) > 0; {
		first := &l.changes[rest[0].index]
		n := 1
		for n < len(rest) && rest[n].prefix == rest[0].prefix && bytes.Equal(l.key(&l.changes[rest[n].index]), l.key(first)) {
			n++
		}
		f := fold{Change: Change{Key: l.key(first)}, ledger: uint32(l.Header.Header.LedgerSeq)}
		var err error
		switch {
		case trusting && first.kind == xdr.LedgerEntryChangeTypeLedgerEntryState:
			f.Entry = l.arena[first.body:first.end]
		case !trusting || first.kind != xdr.LedgerEntryChangeTypeLedgerEntryCreated:
			f.Entry, err = atStart(f.Key)
		}
		f.Existed = f.Entry != nil
		for _, next := range rest[:n] {
			if c := &l.changes[next.index]; err == nil {
				err = f.apply(c.kind, l.arena[c.body:c.end])
			}
		}
		if err == nil && f.written && f.Entry != nil {
			err = rawxdr.CheckEntry(f.Entry)
		}
		if err == nil && f.written {
			err = visit(f.Change)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", ledgerkey.Describe(f.Key), err)
		}
		rest = rest[n:]
	}
	return nil
}

// A fold builds one key's Change from its records, taken in the order they happened.
type fold struct {
	Change
	ledger   uint32
	written  bool
	preImage []byte // from the STATE or RESTORED record just before, if there was one
}

func (f *fold) apply(kind xdr.LedgerEntryChangeType, body []byte) (err error) {
	preImage := f.preImage
	f.preImage = nil
	switch kind {
	case xdr.LedgerEntryChangeTypeLedgerEntryState:
		f.preImage = body
		return nil
	case xdr.LedgerEntryChangeTypeLedgerEntryRemoved:
		f.RawKey, body = body, nil
	case xdr.LedgerEntryChangeTypeLedgerEntryUpdated:
		if ledgerkey.Type(f.Key) == xdr.LedgerEntryTypeTtl {
			body = f.updateTTL(preImage, body)
		}
	case xdr.LedgerEntryChangeTypeLedgerEntryRestored:
		f.preImage = body
		switch {
		case !ledgerkey.HasTTL(f.Key):
		case f.Entry == nil:
			f.Unarchived = true
			f.RawKey, err = ledgerkey.AppendRawKey(nil, body)
		case rawxdr.LastModified(body) != f.ledger:
			// RestoreFootprint reports an expired entry that it leaves as it is.
			return nil
		}
	}
	f.Entry, f.written = body, true
	return err
}

// updateTTL returns a TTL's value after an UPDATED record.
//
// Bumps do not see each other, so the last need not be the highest, and the highest wins. But an update below its own
// pre-image cannot be a bump: a node has lowered the TTL, and that is a plain write.
func (f *fold) updateTTL(preImage, updated []byte) []byte {
	liveUntil := rawxdr.LiveUntil(updated)
	lowered := preImage != nil && liveUntil < rawxdr.LiveUntil(preImage)
	if lowered || f.Entry == nil || liveUntil >= rawxdr.LiveUntil(f.Entry) {
		return updated
	}
	return rawxdr.NewTTL(ledgerkey.KeyHash(f.Key), rawxdr.LiveUntil(f.Entry), rawxdr.LastModified(updated))
}
