package ledgerkey

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"
)

// CheckStorage refuses contract data that is valid XDR, but that the Soroban host never stores: a map whose keys are not
// in order, a vector or map that is absent, or an address that is neither an account nor a contract. muxed are the further
// kinds of address that a value may hold. No key may, whether it is the entry's or one in an instance's storage.
func CheckStorage(rawEntry []byte, muxed []xdr.ScAddressType) error {
	w := walker{in: rawEntry, out: make([]byte, 0, len(rawEntry)), storage: &storageRules{}}
	w.fields(w.entryHead())
	w.storage.muxed = muxed
	w.value(0)
	return w.err
}

// storageRules make a walker refuse what CheckStorage does.
type storageRules struct {
	muxed []xdr.ScAddressType // that may stand where the walker is
}

func (w *walker) refuse(reason string) {
	if w.err == nil {
		w.err = fmt.Errorf("the network never stores %s, which is before byte %d", reason, w.pos)
	}
	w.pos = len(w.in)
}

func (w *walker) checkAddress(kind xdr.ScAddressType) {
	if kind != xdr.ScAddressTypeScAddressTypeAccount && !slices.Contains(w.storage.muxed, kind) {
		w.refuse(fmt.Sprintf("an address of type %d (muxed, or no account or contract) there", int32(kind)))
	}
}

// checkMap walks the pairs of a map. Ordered forms compare as the host compares values.
func (w *walker) checkMap(pairs uint32, ofInstance bool, depth int) {
	var previous []byte
	for muxed := w.storage.muxed; pairs > 0 && w.err == nil; pairs-- {
		if ofInstance {
			w.storage.muxed = nil
		}
		w.out = append(w.out, 0x01)
		start := len(w.out)
		if w.value(depth + 1); bytes.Compare(previous, w.out[start:]) >= 0 {
			w.refuse("a map key that is repeated or out of order")
		}
		previous, w.storage.muxed = w.out[start:], muxed
		w.value(depth + 1)
	}
	w.out = append(w.out, 0x00)
}
