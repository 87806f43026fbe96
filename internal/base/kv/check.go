package kv

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/cockroachdb/pebble/v2/sstable"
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
				return db.blame(path, err)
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
	return reader.ValidateBlockChecksums()
}
