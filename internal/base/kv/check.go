package kv

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/sstable/block"
)

// CheckTables confirms the checksum of every block of every table, the filters and indexes that no scan reads included.
func (db *DB) CheckTables(ctx context.Context) error {
	levels, err := db.Pebble.SSTables()
	if err != nil {
		return db.Explain(err)
	}
	for _, tables := range levels {
		for _, table := range tables {
			if err := context.Cause(ctx); err != nil {
				return err
			}
			path := db.config.FS.PathJoin(db.config.Dir, fmt.Sprintf("%s.sst", table.BackingSSTNum))
			// A compaction may have replaced the table since the listing. One that is lost fails the next scan.
			if err := db.checkTable(ctx, path); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return cmp.Or(db.config.Latch.Err(), db.classify(path, err))
			}
		}
	}
	return nil
}

func (db *DB) checkTable(ctx context.Context, path string) error {
	file, err := db.options.FS.Open(path)
	if err != nil {
		return err
	}
	readable, err := sstable.NewSimpleReadable(file)
	if err != nil {
		return errors.Join(err, file.Close())
	}
	reader, err := sstable.NewReader(ctx, readable, db.options.MakeReaderOptions())
	if err != nil {
		return errors.Join(err, readable.Close())
	}
	defer reader.Close()
	// Pebble's own ValidateBlockChecksums would also decompress every block, and read each with a call of its own.
	layout, err := reader.Layout()
	if err != nil {
		return err
	}
	return checkBlocks(file, leafBlocks(layout))
}

// leafBlocks returns, in the file's order, the blocks that opening a table and reading its layout have not checked.
func leafBlocks(l *sstable.Layout) []block.Handle {
	blocks := append([]block.Handle{l.RangeDel, l.RangeKey, l.Properties, l.BlobReferenceIndex}, l.ValueBlock...)
	for _, b := range l.Data {
		blocks = append(blocks, b.Handle)
	}
	for _, b := range l.Filter {
		blocks = append(blocks, b.Handle)
	}
	slices.SortFunc(blocks, func(a, b block.Handle) int { return cmp.Compare(a.Offset, b.Offset) })
	return slices.DeleteFunc(blocks, func(b block.Handle) bool { return b.Length == 0 })
}

func checkBlocks(file io.Reader, blocks []block.Handle) error {
	in, at := bufio.NewReaderSize(file, 256<<10), uint64(0)
	var stored []byte
	for _, b := range blocks {
		size := int(b.Length) + block.TrailerLen
		stored = slices.Grow(stored[:0], size)[:size]
		_, err := in.Discard(int(b.Offset - at))
		if err == nil {
			_, err = io.ReadFull(in, stored)
		}
		if err == nil {
			err = block.ValidateChecksum(block.ChecksumTypeCRC32c, stored, b)
		}
		if err != nil {
			return err
		}
		at = b.Offset + uint64(size)
	}
	return nil
}
