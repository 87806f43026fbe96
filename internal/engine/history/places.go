package history

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
)

// A period's records are sorted by key, so each ledger also lists its places: the starts of the ordered keys that it
// changed. The list is part of the store's format. A ledger that format 2 committed has none.

// placeSize reaches far enough into an account or a hash that few keys share it.
const placeSize = 6

func placeOf(key []byte) []byte {
	// One account or contract can have any number of offers or data. A TTL's key is needed whole to find its owner.
	if t := ledgerkey.Type(key); t == xdr.LedgerEntryTypeOffer || t == xdr.LedgerEntryTypeContractData || t == xdr.LedgerEntryTypeTtl {
		return key
	}
	return key[:min(len(key), placeSize)]
}

func placesKey(ledger uint32) []byte { return append(ledgerKey(ledger), 'p') }

// encodePlaces gives their count, and then for each how much it shares with the one before, and the rest.
func encodePlaces(places [][]byte) []byte {
	places = kv.SortedSet(places)
	list := binary.AppendUvarint(nil, uint64(len(places)))
	var last []byte
	for _, place := range places {
		shared := 0
		for shared < min(len(last), len(place)) && last[shared] == place[shared] {
			shared++
		}
		list = binary.AppendUvarint(binary.AppendUvarint(list, uint64(shared)), uint64(len(place)-shared))
		list, last = append(list, place[shared:]...), place
	}
	return list
}

// placesRecord returns a ledger's encoded places, or nil.
func (h History) placesRecord(ledger uint32) ([]byte, error) {
	return h.View.Get(nil, kv.PastLedger, placesKey(ledger)[1:])
}

// places returns those of the ledgers after since and up to until, in order, and reports whether all have a list.
func (h History) places(since, until uint32) (places [][]byte, listed bool, err error) {
	for ledger := until; ledger > since; ledger-- {
		list, err := h.placesRecord(ledger)
		if list == nil {
			return nil, false, err
		}
		sound := true
		number := func() uint64 {
			n, size := binary.Uvarint(list)
			list, sound = list[max(size, 0):], sound && size > 0
			return n
		}
		var last []byte
		for count := number(); count > 0; count-- {
			shared, rest := number(), number()
			if !sound || shared > uint64(len(last)) || rest == 0 || rest > uint64(len(list)) {
				return nil, false, h.View.DB().Damaged("its history has a malformed list of keys for ledger %d", ledger)
			}
			last, list = slices.Concat(last[:shared], list[:rest]), list[rest:]
			places = append(places, last)
		}
	}
	return kv.SortedSet(places), true, nil
}

// common returns the prefixes of the keys that start with one of a and with one of b. All three are as Question.Prefixes.
func common(a, b [][]byte) (both [][]byte) {
	for len(a) > 0 && len(b) > 0 {
		switch {
		case bytes.HasPrefix(a[0], b[0]):
			both, a = append(both, a[0]), a[1:]
		case bytes.HasPrefix(b[0], a[0]):
			both, b = append(both, b[0]), b[1:]
		case bytes.Compare(a[0], b[0]) < 0:
			a = a[1:]
		default:
			b = b[1:]
		}
	}
	return both
}

// isUnder reports whether a whole key starts with one of some prefixes.
func isUnder(key []byte, prefixes [][]byte) bool { return len(common([][]byte{key}, prefixes)) > 0 }
