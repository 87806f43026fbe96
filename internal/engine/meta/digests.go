package meta

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/stellar/go-stellar-sdk/xdr"
)

// Digests are the hashes of a meta's parts, made as the network makes those in the header.
type Digests struct {
	Set, Results xdr.Hash
	// Parent is the ledger that the transaction set names as the one before.
	Parent     xdr.Hash
	SetIsEmpty bool
}

type span struct{ start, end int }

// Digests hashes the meta that the ledger was parsed from.
func (l *Ledger) Digests(raw []byte) (d Digests) {
	const word, smallestWithTransaction = 4, 104
	hash, set := sha256.New(), raw[l.set.start:l.set.end]
	if binary.BigEndian.Uint32(raw) == 0 {
		// A set from before protocol 20 is hashed without the count of its transactions.
		d.Parent = xdr.Hash(set)
		hash.Write(d.Parent[:])
		hash.Write(set[len(d.Parent)+word:])
	} else {
		d.Parent = xdr.Hash(set[word:])
		hash.Write(set)
	}
	hash.Sum(d.Set[:0])
	d.SetIsEmpty = len(set) < smallestWithTransaction

	hash.Reset()
	hash.Write(binary.BigEndian.AppendUint32(nil, uint32(len(l.results))))
	for _, result := range l.results {
		hash.Write(raw[result.start:result.end])
	}
	hash.Sum(d.Results[:0])
	return d
}
