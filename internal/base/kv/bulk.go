package kv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/ledgerstore/ledgerstore/internal/base/budget"
	"github.com/ledgerstore/ledgerstore/internal/base/disk"
)

// A Bulk is a change that is too large for a batch. It is written to tables, which Pebble takes in all at once.
type Bulk struct {
	db     *DB
	fs     vfs.FS
	dir    string
	paths  []string
	tables map[Space]*sstable.Writer // those that are being written
	key    []byte
}

// InBulk lends work an empty Bulk. Whatever work does not record is dropped.
func (db *DB) InBulk(work func(*Bulk) error) error {
	return db.InScratch(func(fs vfs.FS, dir string) error {
		b := &Bulk{db: db, fs: fs, dir: dir, tables: map[Space]*sstable.Writer{}}
		return cmp.Or(work(b), b.closeTables())
	})
}

// Write sets a key, or deletes it if value is nil. The keys of each space must come in ascending order.
func (b *Bulk) Write(space Space, key, value []byte) error {
	table := b.tables[space]
	if table == nil {
		path := b.fs.PathJoin(b.dir, fmt.Sprintf("%06d.sst", len(b.paths)))
		file, err := b.fs.Create(path, vfs.WriteCategoryUnspecified)
		if err != nil {
			return err
		}
		// With the options of the last level, Pebble would mark the deletions as obsolete and ignore them.
		table = sstable.NewWriter(objstorageprovider.NewFileWritable(file), b.db.options.MakeWriterOptions(lastLevel-1, b.db.Pebble.TableFormat()))
		b.paths, b.tables[space] = append(b.paths, path), table
	}
	var err error
	if b.key = append(append(b.key[:0], byte(space)), key...); value == nil {
		err = table.Delete(b.key)
	} else {
		err = table.Set(b.key, value)
	}
	if err == nil && table.Raw().EstimatedSize() >= tableSize {
		delete(b.tables, space)
		err = table.Close()
	}
	return err
}

func (b *Bulk) closeTables() (err error) {
	for _, table := range b.tables {
		err = errors.Join(err, table.Close())
	}
	clear(b.tables)
	return b.db.Explain(err)
}

// Record is DB.Record for the bulk together with a batch of sets and deletions in other spaces.
func (b *Bulk) Record(batch *pebble.Batch) error {
	db := b.db
	db.recording.Lock()
	defer db.recording.Unlock()
	var small Writes
	for reader := batch.Reader(); ; {
		kind, key, value, more, err := reader.Next()
		if err != nil {
			return err
		} else if !more {
			break
		}
		small.add(Space(key[0]), key[1:], value, kind != pebble.InternalKeyKindSet)
	}
	e := &db.evidence
	small.Set(Mark, nil, encodeCount(e.loads+1))
	small.Delete(Mark, markKey(e.serial)[1:])
	small.Set(Mark, markKey(e.serial + 1)[1:], encodeCount(e.loads+1))
	for _, x := range small.net(small.list) {
		if err := b.Write(Space(small.keyOf(x)[0]), small.keyOf(x)[1:], small.valueOf(x)); err != nil {
			return err
		}
	}
	if err := b.closeTables(); err != nil {
		return err
	}
	if err := db.Explain(db.Pebble.Ingest(context.Background(), b.paths)); err != nil {
		return err
	}
	e.serial, e.loads = e.serial+1, e.loads+1
	return nil
}

// WithSorter lends work an empty database of its own, in which to sort more keys than memory holds.
func (db *DB) WithSorter(work func(*DB) error) error {
	return db.InScratch(func(fs vfs.FS, dir string) error {
		sorter, err := Open(Config{
			FS: db.config.FS, Latch: disk.NewLatch(), Dir: dir, Scratch: fs.PathJoin(dir, "scratch"), Create: true,
			Memory: max(budget.Sorter.Of(db.config.Memory), budget.Least), Logger: slog.New(slog.DiscardHandler),
		})
		if err != nil {
			return err
		}
		err = work(sorter)
		sorter.Drain()
		return cmp.Or(err, sorter.Close())
	})
}
