package overlay

import (
	"bytes"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
)

// A Change is what a ledger did to one key, all told. Its bytes are lent.
type Change struct {
	Space         kv.Space // kv.Live or kv.Archived
	Key           []byte
	Before, After []byte // entries; nil where there is none
}

// Changes is the one stream of a finished run's changes, which the state size and every other reader share. It visits
// the keys that want accepts: the live list's in key order, then the hot archive's. version is the ledger's protocol.
//
// Before comes from the store, since no hash covers the meta's pre-images. It is read once, for whoever first wants it.
func (r *Run) Changes(version uint32, want func(space kv.Space, key []byte) bool, visit func(Change) error) error {
	position := -1
	each := func(space kv.Space) error {
		return r.Each(space, func(rec buckets.Record) (err error) {
			if position++; position == len(r.before) {
				r.before = append(r.before, earlier{})
			}
			if !want(space, rec.Key) {
				return nil
			}
			// The hash vouches that an INIT record's key is new, in the protocols that have such records.
			isNew := rec.Type() == xdr.BucketEntryTypeInitentry && version >= protocol.InitEntries
			before := &r.before[position]
			if !before.known && !isNew {
				if before.entry, err = r.scope.view.Get(nil, space, rec.Key); err != nil {
					return err
				}
				before.known = true
			}
			change := Change{Space: space, Key: rec.Key, Before: before.entry}
			if !rec.IsTombstone() {
				change.After = rec.Body()
			}
			if bytes.Equal(change.Before, change.After) {
				return nil
			}
			return visit(change)
		})
	}
	if err := each(kv.Live); err != nil {
		return err
	}
	return each(kv.Archived)
}

// earlier is an entry as it was before the ledger.
type earlier struct {
	entry []byte
	known bool
}
