package kv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"strconv"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sync/errgroup"

	"github.com/ledgerstore/ledgerstore/internal/base/budget"
)

const (
	maxTableWriters = 4
	lastLevel       = 6
)

// A Load describes the new content of one space.
type Load struct {
	Space Space
	// Produce calls add with each key, in ascending order, and its value. add copies them.
	Produce func(add func(key, value []byte) error) error
	// Check, unless nil, vets each value. It runs on several goroutines.
	Check func(value []byte) error
}

// Replace swaps a space's content for the load's by ingesting sorted tables, which it builds in parallel.
// The content is durable on return; after an error or a crash the space may be empty.
func (db *DB) Replace(ctx context.Context, load Load) error {
	return db.InScratch(func(fs vfs.FS, dir string) error {
		tables, err := db.writeTables(ctx, fs, dir, load)
		if err != nil {
			return err
		}
		start := load.Space.Key(nil)
		if err := db.Explain(db.Pebble.Excise(ctx, pebble.KeyRange{Start: start, End: PrefixEnd(start)})); err != nil || len(tables) == 0 {
			return err
		}
		db.recording.Lock()
		defer db.recording.Unlock()
		return db.ingest(tables, 0)
	})
}

// InScratch gives work a directory of its own, and deletes it afterwards.
func (db *DB) InScratch(work func(fs vfs.FS, dir string) error) error {
	fs := db.config.Latch.Reporting(db.config.FS)
	dir := fs.PathJoin(db.config.Scratch, strconv.FormatUint(db.scratches.Add(1), 10))
	if err := fs.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return cmp.Or(work(fs, dir), fs.RemoveAll(dir))
}

// ingest adds tables and counts the ingestion, all at once and durably. Unless firstMark is zero, that mark comes too.
// The caller holds db.recording.
func (db *DB) ingest(tables []string, firstMark uint64) error {
	count := encodeCount(db.evidence.loads + 1)
	slab := AppendPair(nil, Mark, nil, count)
	if firstMark != 0 {
		slab = AppendPair(slab, Mark, markKey(firstMark)[1:], count)
	}
	return db.InScratch(func(fs vfs.FS, dir string) error {
		path := fs.PathJoin(dir, "count.sst")
		err := db.writeTable(fs, path, slab, nil)
		if err == nil {
			err = db.Explain(db.Pebble.Ingest(context.Background(), append(tables, path)))
		}
		if err == nil {
			db.evidence.loads++
		}
		return err
	})
}

// writeTables cuts the load into slabs of packed keys and values, and writes each as one table.
func (db *DB) writeTables(ctx context.Context, fs vfs.FS, dir string, load Load) (paths []string, err error) {
	writers := min(runtime.GOMAXPROCS(0), maxTableWriters)
	slabSize := int(min(budget.LoadSlab.Of(db.config.Memory), 2*tableSize))
	free := make(chan []byte, writers+1)
	for range writers {
		free <- nil
	}
	group, ctx := errgroup.WithContext(ctx)
	var slab []byte
	handOver := func() error {
		full, path := slab, fs.PathJoin(dir, fmt.Sprintf("%06d.sst", len(paths)))
		paths = append(paths, path)
		group.Go(func() error {
			defer func() { free <- full[:0] }()
			return db.writeTable(fs, path, full, load.Check)
		})
		slab = <-free
		return context.Cause(ctx)
	}
	err = load.Produce(func(key, value []byte) error {
		need := 8 + 1 + len(key) + len(value)
		if len(slab) > 0 && len(slab)+need > slabSize {
			if err := handOver(); err != nil {
				return err
			}
		}
		// Small stores stay small; large ones skip the copies of growing step by step.
		if len(slab)+need > cap(slab) && len(slab) > 64<<10 {
			slab = append(make([]byte, 0, slabSize), slab...)
		}
		slab = AppendPair(slab, load.Space, key, value)
		return nil
	})
	if err == nil && len(slab) > 0 {
		err = handOver()
	}
	if writeErr := group.Wait(); writeErr != nil {
		err = writeErr
	}
	return paths, err
}

func (db *DB) writeTable(fs vfs.FS, path string, slab []byte, check func([]byte) error) error {
	file, err := fs.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	options := db.options.MakeWriterOptions(lastLevel, db.Pebble.TableFormat())
	table := sstable.NewWriter(objstorageprovider.NewFileWritable(file), options)
	for len(slab) > 0 && err == nil {
		var key, value []byte
		key, value, slab = CutPair(slab)
		if check != nil {
			err = check(value)
		}
		if err == nil {
			err = table.Set(key, value)
		}
	}
	// Close syncs the file.
	return db.Explain(errors.Join(err, table.Close()))
}
