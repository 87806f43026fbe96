package kv

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"hash/maphash"
	"iter"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2"

	"github.com/ledgerstore/ledgerstore/internal/base/budget"
)

// Writes are changes on their way into one batch, where only the last to each key will arrive. The zero value is empty.
type Writes struct {
	arena []byte
	list  []write

	// newest finds a key's last write among the first few, by the key's hash. It holds no pointers for the collector.
	newest  map[uint64]int
	indexed int
	finding sync.Mutex // several goroutines may read a view at once
}

// A write's key is arena[key:value] and its value arena[value:end].
type write struct {
	prefix          uint64 // the key's first bytes, which settle most comparisons
	key, value, end int
	deletes         bool
}

var hashSeed = maphash.MakeSeed()

// Set writes a value, which it copies, as it does the key.
func (w *Writes) Set(space Space, key, value []byte) { w.add(space, key, value, false) }

// Delete removes a key.
func (w *Writes) Delete(space Space, key []byte) { w.add(space, key, nil, true) }

func (w *Writes) add(space Space, key, value []byte, deletes bool) {
	prefix := [8]byte{byte(space)}
	copy(prefix[1:], key)
	next := write{prefix: binary.BigEndian.Uint64(prefix[:]), key: len(w.arena), deletes: deletes}
	w.arena = append(append(append(w.arena, byte(space)), key...), value...)
	next.value, next.end = len(w.arena)-len(value), len(w.arena)
	w.list = append(w.list, next)
}

// Size returns the number of bytes written, which Truncate can go back to.
func (w *Writes) Size() int { return len(w.arena) }

// Truncate forgets the writes since Size returned size. It keeps the memory for the next ones.
func (w *Writes) Truncate(size int) {
	kept := w.countBefore(size)
	if w.arena, w.list = w.arena[:size], w.list[:kept]; kept < w.indexed {
		clear(w.newest)
		w.indexed = 0
	}
}

// countBefore returns how many writes there were when Size returned size.
func (w *Writes) countBefore(size int) int {
	count, _ := slices.BinarySearchFunc(w.list, size, func(x write, size int) int { return cmp.Compare(x.key, size) })
	return count
}

func (w *Writes) keyOf(x write) []byte { return w.arena[x.key:x.value] }

// valueOf returns nil for a deletion.
func (w *Writes) valueOf(x write) []byte {
	if x.deletes {
		return nil
	}
	return w.arena[x.value:x.end:x.end]
}

// find returns the last write to a key.
func (w *Writes) find(key []byte) (last write, found bool) {
	w.finding.Lock()
	defer w.finding.Unlock()
	if w.newest == nil {
		w.newest = map[uint64]int{}
	}
	for ; w.indexed < len(w.list); w.indexed++ {
		w.newest[maphash.Bytes(hashSeed, w.keyOf(w.list[w.indexed]))] = w.indexed
	}
	// Only another key of the same hash makes this loop go round.
	for i, found := w.newest[maphash.Bytes(hashSeed, key)]; found && i >= 0; i-- {
		if bytes.Equal(w.keyOf(w.list[i]), key) {
			return w.list[i], true
		}
	}
	return write{}, false
}

// net sorts writes by key, in place, and keeps the last to each.
func (w *Writes) net(list []write) []write {
	slices.SortFunc(list, func(a, b write) int {
		if a.prefix != b.prefix {
			return cmp.Compare(a.prefix, b.prefix)
		}
		if order := bytes.Compare(w.keyOf(a), w.keyOf(b)); order != 0 {
			return order
		}
		return cmp.Compare(b.key, a.key)
	})
	return slices.CompactFunc(list, func(a, b write) bool { return a.prefix == b.prefix && bytes.Equal(w.keyOf(a), w.keyOf(b)) })
}

func (w *Writes) netUnder(prefix []byte) (list []write) {
	for _, x := range w.list {
		if bytes.HasPrefix(w.keyOf(x), prefix) {
			list = append(list, x)
		}
	}
	return w.net(list)
}

// Net yields, in order, each written key that starts with prefix, and whether it will exist. The loop may write.
func (w *Writes) Net(prefix []byte) iter.Seq2[[]byte, bool] {
	return func(yield func([]byte, bool) bool) {
		for _, x := range w.netUnder(prefix) {
			if !yield(w.keyOf(x), !x.deletes) {
				return
			}
		}
	}
}

// InBatch empties the writes into a batch, which it lends to commit. They go in key order, the fastest for Pebble.
func (db *DB) InBatch(w *Writes, commit func(*pebble.Batch) error) (err error) {
	const perWrite, spare = 8, 64 << 10
	list, size := w.net(w.list), spare
	for _, x := range list {
		size += perWrite + x.end - x.key
	}
	batch := db.Pebble.NewBatchWithSize(size)
	defer batch.Close()
	for _, x := range list {
		if x.deletes {
			err = cmp.Or(err, batch.Delete(w.keyOf(x), nil))
		} else {
			err = cmp.Or(err, batch.Set(w.keyOf(x), w.valueOf(x), nil))
		}
	}
	clear(w.newest)
	w.arena, w.list, w.indexed = w.arena[:0], w.list[:0], 0
	if int64(cap(w.arena)) > budget.KeptWrites.Of(db.config.Memory) {
		w.arena, w.list, w.newest = nil, nil, nil // one huge ledger must not hold its memory for good
	}
	if err != nil {
		return err
	}
	return commit(batch)
}

// Apply empties the writes into the database. They carry no mark and are not synced, so a Flush must follow.
func (db *DB) Apply(w *Writes) error {
	return db.InBatch(w, func(batch *pebble.Batch) error { return db.Commit(batch, pebble.NoSync) })
}

// NewViewWith returns a view of the present state as the writes would leave it, later ones included. It offers only
// Get and Each, and nothing may add to the writes during a call.
func (db *DB) NewViewWith(ahead *Writes) *View {
	v := db.NewView()
	v.ahead = ahead
	return v
}

// eachOver is View.Each for the writes on top of what each visits.
func (w *Writes) eachOver(prefix []byte, each func(prefix []byte, visit func(key, value []byte) error) error, visit func(key, value []byte) error) error {
	ahead := w.netUnder(prefix)
	visitUpTo := func(end []byte) (hidesEnd bool, err error) {
		for ; err == nil && len(ahead) > 0 && bytes.Compare(w.keyOf(ahead[0]), end) <= 0; ahead = ahead[1:] {
			if hidesEnd = bytes.Equal(w.keyOf(ahead[0]), end); !ahead[0].deletes {
				err = visit(w.keyOf(ahead[0]), w.valueOf(ahead[0]))
			}
		}
		return hidesEnd, err
	}
	err := each(prefix, func(key, value []byte) error {
		if hidden, err := visitUpTo(key); hidden || err != nil {
			return err
		}
		return visit(key, value)
	})
	if err == nil {
		_, err = visitUpTo(PrefixEnd(prefix))
	}
	return err
}
