package overlay

import (
	"bytes"
	"runtime"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"
	"golang.org/x/sync/errgroup"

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
	if err := r.readBefore(version, want); err != nil {
		return err
	}
	return r.eachWanted(want, func(position int, space kv.Space, rec buckets.Record) error {
		change := Change{Space: space, Key: rec.Key, Before: r.before[position].entry}
		if !rec.IsTombstone() {
			change.After = rec.Body()
		}
		if bytes.Equal(change.Before, change.After) {
			return nil
		}
		return visit(change)
	})
}

// earlier is an entry as it was before the ledger.
type earlier struct {
	entry []byte
	known bool
}

// eachWanted gives visit each record's position in the stream, for which r.before then has a place.
func (r *Run) eachWanted(want func(kv.Space, []byte) bool, visit func(position int, space kv.Space, rec buckets.Record) error) error {
	position := -1
	for _, space := range []kv.Space{kv.Live, kv.Archived} {
		err := r.Each(space, func(rec buckets.Record) error {
			if position++; position == len(r.before) {
				r.before = append(r.before, earlier{})
			}
			if !want(space, rec.Key) {
				return nil
			}
			return visit(position, space, rec)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// readsPerShare is how many reads are worth a goroutine.
const readsPerShare = 128

// readBefore reads the wanted entries that are not known yet. With history that is half of a ledger's work, so it is
// shared among the cores.
func (r *Run) readBefore(version uint32, want func(kv.Space, []byte) bool) error {
	type read struct {
		position int
		key      []byte
	}
	var reads []read
	err := r.eachWanted(want, func(position int, space kv.Space, rec buckets.Record) error {
		// The hash vouches that an INIT record's key is new, in the protocols that have such records.
		isNew := rec.Type() == xdr.BucketEntryTypeInitentry && version >= protocol.InitEntries
		if !r.before[position].known && !isNew {
			reads = append(reads, read{position, space.Key(rec.Key)})
		}
		return nil
	})
	if err != nil {
		return err
	}
	var shares errgroup.Group
	shares.SetLimit(runtime.GOMAXPROCS(0))
	for share := range slices.Chunk(reads, readsPerShare) {
		shares.Go(func() error {
			for _, next := range share {
				entry, err := r.scope.recent.GetOnce(r.scope.view, kv.Space(next.key[0]), next.key[1:])
				if err != nil {
					return err
				}
				r.before[next.position] = earlier{entry, true}
			}
			return nil
		})
	}
	return shares.Wait()
}
