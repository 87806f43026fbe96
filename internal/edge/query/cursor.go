package query

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/ledgerstore/ledgerstore/store"
)

// A Cursor is the place in a listing behind which the next page starts. It holds what the listing is ordered by:
//
//	by key          the key
//	by last ledger  that ledger, and the key's hash
//	an order book   the price, and the offer's ID
//	holders         the amount, and the key
//	changes         the ledger up to which all is listed, and the last key listed after it, if there is one
type Cursor []byte

const ledgerSize, priceSize, offerIDSize = 4, 8, 8

// String returns the cursor as users see it.
func (c Cursor) String() string { return base64.StdEncoding.EncodeToString(c) }

// parseCursor also reads the name of a key, which is the cursor of a listing by key.
func parseCursor(text string) (Cursor, error) {
	if key, err := ParseKey(text); err == nil {
		return Cursor(key), nil
	}
	cursor, err := decodeBase64(strings.TrimFunc(text, isFiller))
	if err != nil || len(cursor) == 0 {
		return nil, invalid("%s is not a cursor; give the one that the page before ended with", quote(text))
	}
	return cursor, nil
}

// SetCursor reads a cursor as users see it.
func (q *Query) SetCursor(text string) error { return cursorCodec.Set(q, text) }

func (q Query) cursorFits() bool {
	switch c := q.Cursor; {
	case q.Kind == BookKind:
		return len(c) == priceSize+offerIDSize
	case q.Kind == HoldersKind:
		return len(c) > rankSize && keyType.Check(c[rankSize:]) == nil
	case q.Kind == ChangesKind:
		return len(c) == ledgerSize || len(c) > ledgerSize && keyType.Check(c[ledgerSize:]) == nil
	case q.Soonest:
		return len(c) == ledgerSize+sha256.Size
	default:
		return keyType.Check(c) == nil
	}
}

// cursorAfter returns the cursor behind an entry, in any listing of entries.
func (q Query) cursorAfter(key []byte, item store.RawItem) Cursor {
	switch {
	case q.Kind == BookKind:
		offer := entryType.At(item.Entry).Field("Data", "Offer")
		price, _ := offer.Field("Price").Raw() // a book lists only offers
		id, _ := offer.Field("OfferId").Raw()
		return slices.Concat(price, id)
	case q.Soonest:
		keyHash := sha256.Sum256(key)
		return ledgerCursor(item.LiveUntil, keyHash[:])
	default:
		return bytes.Clone(key)
	}
}

func ledgerCursor(ledger uint32, rest []byte) Cursor {
	return append(binary.BigEndian.AppendUint32(nil, ledger), rest...)
}

// split undoes ledgerCursor. rest is nil if the ledger is all.
func (c Cursor) split() (ledger uint32, rest []byte) {
	return binary.BigEndian.Uint32(c), append(rest, c[ledgerSize:]...)
}
