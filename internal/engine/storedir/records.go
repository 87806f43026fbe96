package storedir

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/binary"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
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

// EachRecord visits the node's own records in a view, and then gives ErrCorrupt unless they were exactly those that the
// manifest sums up.
func (m *Manifest) EachRecord(ctx context.Context, view *kv.View, visit func(key, value []byte) error) error {
	var found Records
	err := view.Each(kv.Record.Key(nil), func(key, value []byte) error {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		found.Replace(key[1:], nil, append([]byte{}, value...))
		return visit(key[1:], value)
	})
	if err == nil && found != m.Records {
		err = view.DB().Damaged("the %d records of the node's that it holds are not the %d that ledger %d committed", found.Count, m.Records.Count, m.Ledger())
	}
	return err
}
