package bucketlist

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/ledgerstore/ledgerstore/buckets"
)

// Flatten visits the newest version of each key in the list, in key order, unless that is a tombstone.
// The bytes are lent. It gives progress the number of bucket bytes read since its last call.
func (l *List) Flatten(ctx context.Context, dir *buckets.Dir, progress func(int64), visit func(key, entry []byte) error) error {
	var open cursors
	for age, hash := range l.Buckets() {
		b, err := dir.Get(hash)
		if err != nil {
			return err
		}
		if b.Size() == 0 {
			continue
		}
		records, err := b.Open()
		if err != nil {
			return err
		}
		defer records.Close()
		open = slices.Insert(open, 0, &cursor{records: records, age: age})
		if err := open.advance(); err != nil {
			return err
		}
	}
	var lastKey []byte
	var unreported int64
	for len(open) > 0 {
		rec := open[0].Record
		if !bytes.Equal(rec.Key, lastKey) {
			lastKey = append(lastKey[:0], rec.Key...)
			if !rec.IsTombstone() {
				if err := visit(rec.Key, rec.Body()); err != nil {
					return err
				}
			}
		}
		if unreported += int64(len(rec.Raw)); unreported >= 1<<20 {
			progress(unreported)
			unreported = 0
			if err := context.Cause(ctx); err != nil {
				return err
			}
		}
		if err := open.advance(); err != nil {
			return err
		}
	}
	progress(unreported)
	return nil
}

type cursor struct {
	buckets.Record
	records buckets.Iterator
	age     int
}

// cursors are sorted by key, then newest first. A few deep buckets hold nearly all records, so the one that has just
// advanced seldom moves far, and a sorted slice beats a heap.
type cursors []*cursor

// advance moves the first cursor to its next record, and to its place among the others.
func (cs *cursors) advance() (err error) {
	open := *cs
	c := open[0]
	if c.Record, err = c.records.Next(); err != nil {
		if !errors.Is(err, io.EOF) {
			return err
		}
		*cs = open[1:]
		return nil
	}
	for i := 1; i < len(open); i++ {
		if order := bytes.Compare(c.Key, open[i].Key); order < 0 || order == 0 && c.age < open[i].age {
			break
		}
		open[i-1], open[i] = open[i], c
	}
	return nil
}
