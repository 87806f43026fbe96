package store

import (
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
	"github.com/ledgerstore/ledgerstore/internal/engine/bucketlist"
	"github.com/ledgerstore/ledgerstore/internal/engine/overlay"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

// A head is a committed ledger. Once readers can see it, it never changes.
type head struct {
	*storedir.Manifest                    // as it stands in Pebble
	headers            []rawxdr.Header    // of the current checkpoint, up to this ledger
	lists              bucketlist.Running // the manifest's lists with their merges
	view               *kv.View
	gaps               overlay.Gaps    // for the next ledger's scans
	checkpoint         *storedir.Spare // the last one, which may be this ledger, or nil
}

func newHead(m *storedir.Manifest, headers []rawxdr.Header, checkpoint *storedir.Spare) *head {
	return &head{Manifest: m, headers: headers, checkpoint: checkpoint, lists: bucketlist.Running{Pair: m.Lists}}
}

func (h *head) spare(serial uint64) *storedir.Spare {
	return &storedir.Spare{Serial: serial, Manifest: *h.Manifest, Headers: h.headers}
}

func (h *head) getLive(key []byte) ([]byte, error) { return h.view.Get(nil, kv.Live, key) }

// Sequence returns the number of the last committed ledger. It works after Close too.
func (s *Store) Sequence() uint32 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.head.Ledger()
}

// acquireHead returns the last committed ledger with a reference to its view.
func (s *Store) acquireHead() *head {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.head.view.Ref()
	return s.head
}

// publish shows a durable ledger to readers.
func (s *Store) publish(h *head) {
	h.view = s.db.NewView()
	s.mu.Lock()
	previous := s.head
	s.head = h
	s.mu.Unlock()
	previous.view.Unref()
}

// headersWith returns the checkpoint's headers once the next ledger has committed.
func (h *head) headersWith(next rawxdr.Header) []rawxdr.Header {
	if next.Header.LedgerSeq%archive.CheckpointSize == 0 {
		return []rawxdr.Header{next}
	}
	// Appending in place is safe: readers of this head look no further than its length.
	return append(h.headers, next)
}
