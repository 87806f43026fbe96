package ledgerkey

// This file takes a key as callers of the public packages give it: decoded, or as a view.

import "github.com/stellar/go-stellar-sdk/xdr"

// OfView returns the ordered form of the key at the start of a view. As in the SDK, other bytes may follow it.
func OfView(key xdr.LedgerKeyView) ([]byte, error) {
	w := walker{in: key, out: make([]byte, 0, min(len(key), 256))}
	w.fields(w.entryType())
	return w.out, w.err
}

// Read returns what read finds under a key's ordered form.
func Read[T any](key xdr.LedgerKey, read func(ordered []byte) (T, error)) (none T, err error) {
	ordered, _, err := Encode(key)
	if err != nil {
		return none, err
	}
	return read(ordered)
}

// ReadView is Read for a key's XDR.
func ReadView[T any](key xdr.LedgerKeyView, read func(ordered []byte) (T, error)) (none T, err error) {
	ordered, err := OfView(key)
	if err != nil {
		return none, err
	}
	return read(ordered)
}
