package meta

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"math/bits"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

// A sortKey stands for all the changes to one key while sorting. Its prefix settles most comparisons.
type sortKey struct {
	prefix      uint64
	first, last int // the ends of the changes' chain
}

func (l *Ledger) key(c *change) []byte { return l.arena[c.key:c.body] }

var hashSeed = maphash.MakeSeed()

// sort chains the changes to each key in the order they happened, and orders the keys. A ledger changes most of its keys
// several times, so finding them by hash first leaves far less to sort.
func (l *Ledger) sort() {
	size := 1 << bits.Len(uint(2*len(l.changes)))
	l.slots = append(l.slots[:0], make([]int, size)...)
	for phase := range phaseUpgrades + 1 {
		for i := range l.changes {
			if l.changes[i].phase == phase {
				l.chain(i)
			}
		}
	}
	slices.SortFunc(l.order, func(a, b sortKey) int {
		if a.prefix != b.prefix {
			return cmp.Compare(a.prefix, b.prefix)
		}
		return bytes.Compare(l.key(&l.changes[a.first]), l.key(&l.changes[b.first]))
	})
}

// chain puts a change after the others to its key.
func (l *Ledger) chain(i int) {
	key, mask := l.key(&l.changes[i]), uint64(len(l.slots)-1)
	slot := maphash.Bytes(hashSeed, key) & mask
	for ; l.slots[slot] != 0; slot = (slot + 1) & mask {
		if known := &l.order[l.slots[slot]-1]; bytes.Equal(l.key(&l.changes[known.last]), key) {
			l.changes[known.last].next, known.last = i, i
			return
		}
	}
	var prefix [8]byte
	copy(prefix[:], key)
	l.order = append(l.order, sortKey{binary.BigEndian.Uint64(prefix[:]), i, i})
	l.slots[slot] = len(l.order)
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
	for _, chain := range l.order {
		first := &l.changes[chain.first]
		f := fold{Change: Change{Key: l.key(first)}, ledger: uint32(l.Header.Header.LedgerSeq)}
		var err error
		switch {
		case trusting && first.kind == xdr.LedgerEntryChangeTypeLedgerEntryState:
			f.Entry = l.arena[first.body:first.end]
		case !trusting || first.kind != xdr.LedgerEntryChangeTypeLedgerEntryCreated:
			f.Entry, err = atStart(f.Key)
		}
		f.Existed = f.Entry != nil
		for c := first; err == nil; c = &l.changes[c.next] {
			if err = f.apply(c.kind, l.arena[c.body:c.end]); c == &l.changes[chain.last] {
				break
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
	}
	return nil
}

// Replaced yields, from the last, the keys that the meta says existed before the ledger. The bytes are lent.
func (l *Ledger) Replaced(yield func(key []byte) bool) {
	for _, chain := range slices.Backward(l.order) {
		if first := &l.changes[chain.first]; first.kind != xdr.LedgerEntryChangeTypeLedgerEntryCreated && !yield(l.key(first)) {
			return
		}
	}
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
