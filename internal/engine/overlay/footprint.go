package overlay

import (
	"fmt"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
)

type access uint8

const (
	undeclared access = iota
	readOnly
	readWrite
)

// A Footprint holds the keys that a transaction has declared. A key's TTL is declared with it, for the same access.
type Footprint map[string]access

// NewFootprint encodes a declared footprint.
func NewFootprint(declared xdr.LedgerFootprint) (Footprint, error) {
	f := make(Footprint, 2*(len(declared.ReadOnly)+len(declared.ReadWrite)))
	if err := f.add(declared.ReadOnly, readOnly); err != nil {
		return nil, err
	}
	return f, f.add(declared.ReadWrite, readWrite)
}

func (f Footprint) add(keys []xdr.LedgerKey, level access) error {
	for _, declared := range keys {
		key, rawKey, err := ledgerkey.Encode(declared)
		if err != nil {
			return fmt.Errorf("footprint: %w", err)
		}
		f[string(key)] = level
		if ledgerkey.HasTTL(key) {
			f[string(ledgerkey.TTLOfKey(rawKey))] = level
		}
	}
	return nil
}
