package scan

import (
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
)

// Picked is what a filter picks, for a reader that finds the entries by other means than a scan.
type Picked struct {
	// Prefixes start every key that may be picked, in order. From is the least such key.
	Prefixes [][]byte
	From     []byte
	parts    map[xdr.LedgerEntryType]part
}

// Pick returns what the filter picks. It reads through none of the source's indexes.
func (f Filter) Pick(source Source) (picked Picked, err error) {
	source.Indexes, picked.parts = 0, map[xdr.LedgerEntryType]part{}
	parts, err := f.plan(source, nil)
	for _, p := range parts {
		picked.Prefixes, picked.From = append(picked.Prefixes, p.Prefixes...), p.From
		picked.parts[ledgerkey.Type(p.Prefixes[0])] = p
	}
	return picked, err
}

// Has reports whether the filter picks an entry whose key starts with one of the prefixes.
func (p Picked) Has(key, entry []byte) (bool, error) {
	_, picked, err := new(p.parts[ledgerkey.Type(key)]).pick(nil, Record{Key: key, Value: entry})
	return picked, err
}
