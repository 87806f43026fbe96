package kv

import (
	"github.com/cockroachdb/pebble/v2"

	"github.com/ledgerstore/ledgerstore/internal/base/disk"
)

// Borrow returns a DB for reading and writing a Pebble database that someone else has opened, and will close.
// Errors call it name. What happens when its disk fails is up to the options that it was opened with.
func Borrow(name string, db *pebble.DB) *DB {
	return &DB{Pebble: db, config: Config{Dir: name, Latch: disk.NewLatch()}, views: map[*View]struct{}{}}
}
