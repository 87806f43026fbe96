package storedir

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/binary"

	"github.com/ledgerstore/ledgerstore/internal/engine/bucketlist"
)

// Records sums up the node's own records, which no header's hash covers. It depends on the set alone, not on the order
// of the writes, so a commit updates it from the records that it changes. The zero value stands for none.
type Records struct {
	Count int64 `json:"count"`
	// Digest is the exclusive or of each record's hash. It shows damage, but not a forgery.
	Digest bucketlist.Hash `json:"digest"`
}

// Replace counts a write of a record. A value is nil where there is no record.
func (r *Records) Replace(key, before, after []byte) {
	if before != nil {
		r.Count--
		r.toggle(key, before)
	}
	if after != nil {
		r.Count++
		r.toggle(key, after)
	}
}

func (r *Records) toggle(key, value []byte) {
	hash := sha256.New()
	hash.Write(binary.BigEndian.AppendUint32(nil, uint32(len(key))))
	hash.Write(key)
	hash.Write(value)
	subtle.XORBytes(r.Digest[:], r.Digest[:], hash.Sum(nil))
}
