package overlay

import (
	"errors"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
)

// A Run is a ledger's net changes, which the store seals and commits. Its caller must be between the database's Enter
// and Leave. A write that would take it past MaxSize gives ErrTooLarge.
type Run struct {
	scope  *scope
	before []earlier // by position in the stream of changes
	saved  [][]byte  // the keys under which Pebble holds a copy
}

// NewRun returns an empty run on the committed state in view. It takes over one reference to the view.
func NewRun(view *kv.View, recent *kv.Recent, sequence uint32) *Run {
	return &Run{scope: &Open(view, recent, sequence, 0, Gaps{}).scope}
}

// Close drops the run.
func (r *Run) Close() {
	r.scope.layer.close()
	r.scope.committed.Close()
	r.scope.view.Unref()
}

// Get returns a copy of an entry as the ledger leaves it, or nil.
func (r *Run) Get(key []byte) ([]byte, error) {
	now, err := r.scope.read(key)
	return now.entry, err
}

// GetOnce is Get for an entry that is not worth caching.
func (r *Run) GetOnce(key []byte) ([]byte, error) {
	if value, found, err := r.scope.layer.get(kv.Live, key); found || err != nil {
		return slotOf(value).entry, err
	}
	return r.AtStart(key)
}

// AtStart returns a copy of an entry as it was before the ledger, or nil.
func (r *Run) AtStart(key []byte) ([]byte, error) {
	return r.scope.recent.GetOnce(r.scope.view, kv.Live, key)
}

// Touched reports whether the ledger has written or removed a key.
func (r *Run) Touched(key []byte) (bool, error) {
	_, found, err := r.scope.layer.get(kv.Live, key)
	return found, err
}

// Put writes an entry as given. The caller knows whether its key existed before the ledger.
func (r *Run) Put(key, entry []byte, existed bool) error {
	if err := r.checkSize(key, entry); err != nil {
		return err
	}
	return r.scope.layer.put(key, entry, existed)
}

// Remove is Put for an entry that is gone.
func (r *Run) Remove(key, rawKey []byte, existed bool) error {
	if err := r.checkSize(key, rawKey); err != nil {
		return err
	}
	return r.scope.layer.remove(key, rawKey, existed)
}

// Archive adds an entry to the hot archive.
func (r *Run) Archive(key, entry []byte) error {
	if err := r.checkSize(key, entry); err != nil {
		return err
	}
	return r.scope.layer.setRecord(kv.Archived, key, xdr.BucketEntryTypeLiveentry, entry)
}

// Unarchive removes an entry from the hot archive.
func (r *Run) Unarchive(key, rawKey []byte) error { return r.scope.layer.unarchive(key, rawKey) }

func (r *Run) checkSize(key, body []byte) error {
	return r.scope.checkSize(r.scope.layer, len(key)+len(body))
}

// Each visits the records of one space in key order. The bytes are lent.
// Several goroutines may call it while nothing writes.
func (r *Run) Each(space kv.Space, visit func(buckets.Record) error) error {
	return r.scope.layer.each(space, func(key, value []byte) error {
		if len(value) == 0 {
			return nil
		}
		return visit(buckets.Record{Key: key, Raw: value})
	})
}

// eachKept visits the records of every space that the ledger's commit keeps.
func (r *Run) eachKept(visit func(kv.Space, buckets.Record) error) error {
	each := func(space kv.Space) error {
		return r.Each(space, func(rec buckets.Record) error { return visit(space, rec) })
	}
	return errors.Join(each(kv.Archived), each(kv.Live), each(kv.Record))
}

// Size is about the number of bytes that SaveTo adds to a batch.
func (r *Run) Size() int { return r.scope.layer.batch.Len() }

// ApplyTo adds the writes that bring the state up to this ledger.
func (r *Run) ApplyTo(writes *kv.Writes) error {
	return r.eachKept(func(space kv.Space, rec buckets.Record) error {
		if rec.IsTombstone() {
			writes.Delete(space, rec.Key)
		} else {
			writes.Set(space, rec.Key, rec.Body())
		}
		return nil
	})
}
