package server

import (
	"context"
	"encoding/binary"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/edge/query"
	"github.com/ledgerstore/ledgerstore/store"
)

// stellar-core's names for the states of an entry.
const (
	coreLive     = "live"
	coreArchived = "archived"
	coreNotFound = "not-found"
)

// coreState is how stellar-core sees an entry: expired is archived, or not found if temporary, and then the TTL is 0.
func coreState(key xdr.LedgerKeyView, item store.RawItem) (state string, liveUntil *uint32) {
	switch t := typeOf(key); {
	case item.Status == store.Live && (t == xdr.LedgerEntryTypeContractData || t == xdr.LedgerEntryTypeContractCode):
		return coreLive, new(item.LiveUntil)
	case item.Status == store.Live:
		return coreLive, nil
	case item.Status == store.Absent, query.IsTemporary(item.Entry):
		return coreNotFound, nil
	default:
		return coreArchived, new(uint32(0))
	}
}

// A keySet finds the keys that a request gives twice.
type keySet map[string]bool

// add reports whether the key is new.
func (s keySet) add(rawKey []byte) bool {
	seen := s[string(rawKey)]
	s[string(rawKey)] = true
	return !seen
}

// typeOf takes a key that query.DecodeKey has accepted.
func typeOf(key xdr.LedgerKeyView) xdr.LedgerEntryType {
	return xdr.LedgerEntryType(binary.BigEndian.Uint32(key))
}

// addEntry encodes an entry as the next item of an answer, if the allowance covers it.
func addEntry[T any](ctx context.Context, entries *pieces, allowance *allowance, entry T) error {
	text, err := encode(entry)
	if err == nil {
		err = allowance.spend(ctx, text.size())
	}
	if err == nil {
		entries.addItem(text...)
	}
	return err
}
