package store

// Every ledger becomes durable as part of a group. A node's ledger is a group of one, and so is a follower's at the tip
// of the network. While a follower catches up, a group holds many ledgers: it then writes each key once, and only the
// buckets that its last ledger names.
//
// A group is written in this order, so that a crash at any point leaves the ledger before it or its last:
//
//  1. Each ledger's buckets are made, as synced files or in memory, and its header is checked. Its deeper merges start.
//  2. The buckets in memory that the last ledger names are written and synced. Its meta is written too.
//  3. One synced batch holds their catalog records, the entries, the levels, the futures and the headers.
//  4. The spare manifest follows, and at a checkpoint the file that names it.
//  5. Readers get a view of the last ledger, and files that only earlier ledgers needed are deleted.

import (
	"fmt"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/engine/history"
)

const (
	// groupTime is about the longest that a checked ledger waits to become durable.
	groupTime = 500 * time.Millisecond
	// groupShare is the part of the memory budget for a group's writes: one in so many. At that size their batch still
	// fits a memtable.
	groupShare = 32
)

// A group is the ledgers that have matched their headers and are not durable yet. It is empty whenever nobody holds the
// writer's lock, unless the store has failed.
type group struct {
	writes  kv.Writes
	last    *head
	view    *kv.View // the committed state with the writes; nil until a second ledger needs it
	meta    []byte   // of last, unless a node closed it
	ledgers int
	began   time.Time
}

// tip returns the ledger that the next one follows.
func (s *Store) tip() *head {
	g := &s.group
	if g.last == nil {
		return s.head
	}
	if g.view == nil {
		g.view = s.db.NewViewWith(&g.writes)
	}
	g.last.view = g.view
	return g.last
}

// groupIsFull reports whether the group must be committed before another ledger joins it.
func (s *Store) groupIsFull() bool {
	g := &s.group
	return g.last.isCheckpoint() || int64(g.writes.Size()) >= s.options.Memory/groupShare || time.Since(g.began) >= groupTime
}

// commitGroup makes the group durable and shows it to readers. After an error the store has failed.
func (s *Store) commitGroup() error {
	g := &s.group
	if g.last == nil {
		return nil
	}
	err := s.moveFronts()
	if g.view != nil {
		g.view.Unref()
		g.view = nil
	}
	if err == nil && len(g.meta) > 0 {
		g.meta, err = g.meta[:0], s.dir.WriteMeta(s.head.Last.Hash, g.last.Last.Hash, g.meta)
	}
	if err == nil {
		err = s.db.InBatch(&g.writes, func(batch *pebble.Batch) error {
			if err := history.Trim(batch, s.head.History, g.last.History); err != nil {
				return err
			}
			return s.saveHead(batch, g.last, g.ledgers)
		})
	}
	if err != nil {
		return fmt.Errorf("committing ledger %d: %w", g.last.Ledger(), s.latch.Trip(err))
	}

	// The ledgers are durable, so a failure from here on is the next call's to report.
	s.publish(g.last)
	ledgers := g.ledgers
	g.last, g.ledgers = nil, 0
	if err := s.sweep(); err != nil {
		_ = s.latch.Trip(err)
	}
	s.announce(s.head.Ledger(), time.Since(g.began)/time.Duration(ledgers))
	return nil
}
