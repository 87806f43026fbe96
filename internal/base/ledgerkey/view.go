package ledgerkey

import "github.com/stellar/go-stellar-sdk/xdr"

// OfView returns the ordered form of the key at the start of a view. As in the SDK, other bytes may follow it.
func OfView(key xdr.LedgerKeyView) ([]byte, error) {
	w := walker{in: key, out: make([]byte, 0, min(len(key), 256))}
	w.fields(w.entryType())
	return w.out, w.err
}
