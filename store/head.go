package store

import (
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/protocol"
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
	gaps               overlay.Gaps // for the next ledger's scans
}

func newHead(m *storedir.Manifest, headers []rawxdr.Header) *head {
	return &head{Manifest: m, headers: headers, lists: bucketlist.Running{Pair: m.Lists}}
}

func (h *head) spare() *storedir.Spare {
	return &storedir.Spare{Manifest: *h.Manifest, Headers: h.headers}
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

// saveHead adds the manifest and the newest headers to a batch, and commits it durably.
func (e *engine) saveHead(batch *pebble.Batch, h *head, newHeaders int) error {
	if err := e.dir.Stamp(); err != nil {
		return e.latch.Trip(err)
	}
	h.Format, h.Guessed = storedir.Format, h.Guessed || h.Protocol() > protocol.Latest
	raw, err := h.Encode()
	if err == nil {
		err = batch.Set(kv.Manifest.Key(nil), raw, nil)
	}
	for _, header := range h.headers[len(h.headers)-newHeaders:] {
		err = errors.Join(err, batch.Set(kv.HeaderKey(header.Ledger()), header.Raw(), nil))
	}
	if err != nil {
		return err
	}
	// A spare that exists is always current, so that repair never goes back in time.
	if e.hasSpare {
		if err := e.dir.RemoveSpare(); err != nil {
			return e.latch.Trip(err)
		}
		e.hasSpare = false
	}
	return e.commitNaming(batch, &h.Lists)
}

// amend durably replaces the manifest of a ledger that nobody else sees yet, and returns the ledger's new head.
func (e *engine) amend(old *head, m storedir.Manifest) (*head, error) {
	h := newHead(&m, old.headers)
	batch := e.db.Pebble.NewBatch()
	defer batch.Close()
	if err := e.saveHead(batch, h, 0); err != nil {
		return old, err
	}
	h.view = old.view
	return h, nil
}

// settle leaves the next Open no log to replay, and a repair a spare manifest.
func (e *engine) settle(h *head) error {
	if err := e.saveMerges(h); err != nil {
		return err
	}
	if err := e.db.Flush(); err != nil || e.hasSpare {
		return err
	}
	return e.dir.WriteSpare(h.spare())
}

// loadHead reads the last committed ledger, and checks it against the spare manifest if there is one.
func (e *engine) loadHead() (*head, error) {
	spare, err := e.dir.ReadSpare()
	if err != nil {
		return nil, err
	}
	e.hasSpare = spare != nil
	m, err := loadManifest(e.db)
	if err != nil {
		return nil, err
	}
	if spare != nil && spare.Manifest.Last.Hash != m.Last.Hash {
		return nil, e.db.Damaged("it is at ledger %d, but the store was closed at ledger %d", m.Ledger(), spare.Manifest.Ledger())
	}
	headers, err := loadHeaders(e.db, m.Last)
	if err != nil {
		return nil, err
	}
	h := newHead(m, headers)
	h.view = e.db.NewView()
	return h, nil
}

func loadManifest(db *kv.DB) (*storedir.Manifest, error) {
	raw, err := db.Get(kv.Manifest.Key(nil))
	if err != nil {
		return nil, err
	}
	if raw == nil {
		return nil, db.Damaged("it has no manifest")
	}
	return storedir.DecodeManifest(raw)
}

// loadHeaders follows the chain back to the start of the checkpoint, or as far as the store has it.
// With an error, it returns those that it could read.
func loadHeaders(db *kv.DB, last rawxdr.Header) ([]rawxdr.Header, error) {
	chain := []rawxdr.Header{last}
	for last.Header.LedgerSeq%archive.CheckpointSize != 0 {
		raw, err := db.Get(kv.HeaderKey(uint32(last.Header.LedgerSeq) - 1))
		if err != nil {
			return chain, err
		}
		earlier, err := rawxdr.ParseHeader(raw)
		if err != nil || earlier.Hash != last.Header.PreviousLedgerHash {
			break
		}
		last = earlier
		chain = slices.Insert(chain, 0, last)
	}
	return chain, nil
}

// headersWith returns the checkpoint's headers once the next ledger has committed.
func (h *head) headersWith(next rawxdr.Header) []rawxdr.Header {
	if next.Header.LedgerSeq%archive.CheckpointSize == 0 {
		return []rawxdr.Header{next}
	}
	// Appending in place is safe: readers of this head look no further than its length.
	return append(h.headers, next)
}
