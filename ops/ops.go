// Package ops applies the two Soroban operations that only concern state, ExtendFootprintTTL and RestoreFootprint.
// It also restores entries for a contract's call, and prices rent.
//
// An operation that fails returns a result with its code, changes nothing and pays nothing. An error means that
// storage failed or the transaction was misused; the caller then rolls the transaction back.
// Checks that stellar-core makes on the whole transaction, such as for duplicate or frozen keys, are the caller's.
package ops

import (
	"crypto/sha256"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
)

// Input is what an operation takes from its transaction.
type Input struct {
	// Resources holds the footprint and the declared byte limits. Nil means that there is no Soroban data.
	Resources *xdr.SorobanResources
	// RefundableFee is the most rent that can be paid: the resource fee less its non-refundable part.
	RefundableFee int64
}

// A Code is an operation's result code.
type Code interface {
	xdr.ExtendFootprintTtlResultCode | xdr.RestoreFootprintResultCode | xdr.InvokeHostFunctionResultCode
}

// A Result is an operation's outcome.
type Result[C Code] struct {
	Code C
	// Rent is the fee charged, in stroops.
	Rent int64
}

// Succeeded reports whether the code is the operation's success.
func (r Result[C]) Succeeded() bool { return r.Code == 0 }

// IsTTLEntry reports whether entries of this key have a TTL: contract data and contract code do.
func IsTTLEntry(key xdr.LedgerKey) bool {
	return key.Type == xdr.LedgerEntryTypeContractData || key.Type == xdr.LedgerEntryTypeContractCode
}

// ComputeLedgerKeyHash returns the SHA-256 of a key's XDR, which names its TTL. It fails only for a malformed key.
func ComputeLedgerKeyHash(key xdr.LedgerKey) (xdr.Hash, error) {
	k, err := encodeKey(key)
	return k.hash, err
}

type encodedKey struct {
	ordered, raw []byte
	hash         xdr.Hash
}

func encodeKey(key xdr.LedgerKey) (encodedKey, error) {
	ordered, raw, err := ledgerkey.Encode(key)
	if err != nil {
		return encodedKey{}, err
	}
	return encodedKey{ordered, raw, sha256.Sum256(raw)}, nil
}

// encodeDistinct encodes a footprint's keys. Each counts once, so that none is charged twice.
func encodeDistinct(keys []xdr.LedgerKey) ([]encodedKey, error) {
	encoded := make([]encodedKey, 0, len(keys))
	seen := make(map[xdr.Hash]bool, len(keys))
	for _, key := range keys {
		k, err := encodeKey(key)
		if err != nil {
			return nil, err
		}
		if !seen[k.hash] {
			seen[k.hash] = true
			encoded = append(encoded, k)
		}
	}
	return encoded, nil
}
