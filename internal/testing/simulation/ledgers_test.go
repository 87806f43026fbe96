package simulation

// The steps that close ledgers.

import (
	"maps"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/sample"
	"github.com/ledgerstore/ledgerstore/internal/core/writer"
	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
	"github.com/ledgerstore/ledgerstore/internal/testing/chaintest"
	"github.com/ledgerstore/ledgerstore/internal/testing/signers"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/storetest"
)

func (s *simulation) tip() *ledger { return s.chain[len(s.chain)-1] }

func (s *simulation) beginOn(node *store.Store) *draft {
	open, err := node.Begin(s.tip().sequence + 1)
	s.check(err)
	return &draft{sequence: open.Sequence(), open: open, state: maps.Clone(s.tip().state)}
}

func (s *simulation) begin() {
	s.draft = s.beginOn(s.subject)
	s.draft.records = maps.Clone(s.records[s.at])
}

func (s *simulation) prefetch() {
	var keys []xdr.LedgerKey
	for _, n := range s.Perm(keyCount) {
		keys = append(keys, sample.Key(s.entry(n)))
	}
	s.check(s.draft.open.Prefetch(keys...))
}

func (s *simulation) abort() {
	if s.isOpen() {
		s.check(s.draft.open.Abort())
	} else {
		s.check(s.draft.sealed.Abort())
	}
	s.draft = nil
}

// commitDraft commits a sealed ledger, and returns it as the chain will have it.
func (s *simulation) commitDraft(d *draft) *ledger {
	closed := &ledger{sequence: d.sequence, state: d.state, closedAt: s.tip().closedAt.Add(time.Duration(4+s.IntN(3)) * time.Second)}
	header := d.sealed.Header()
	header.ScpValue.CloseTime = xdr.TimePoint(closed.closedAt.Unix())
	meta, err := d.sealed.Meta(header, d.changes)
	s.check(err)
	closed.signer = s.IntN(signers.Listed + 10)
	signers.Sign(&header, meta.V2, chaintest.Passphrase, closed.signer)
	meta, err = d.sealed.Meta(header, d.changes)
	s.check(err)
	closed.meta = sample.XDR(meta)
	s.check(d.sealed.Commit(header))
	return closed
}

func (s *simulation) commit() { s.adopt(s.commitDraft(s.draft)) }

// adopt gives the network a ledger that the subject has committed. The peer must get the same hash from its meta.
func (s *simulation) adopt(closed *ledger) {
	_, err := s.peer.Follow(s.Context(), chaintest.Metas{closed.meta}, store.FollowOptions{})
	s.check(err)
	s.chain = append(s.chain, closed)
	s.trust.own, s.trust.heardFrom = closed.sequence, closed.sequence
	s.advance(closed.sequence)
	s.records[s.at], s.draft = s.draft.records, nil
}

// advance moves the model of the subject on to a ledger.
func (s *simulation) advance(to uint32) {
	for ; s.at < to; s.at++ {
		s.records[s.at+1] = s.records[s.at]
		s.past.moveWindow(s.chain[:s.at+2])
	}
	s.trust.hear(s.chain[:s.at+1])
}

// nextLedgers returns the metas of some ledgers after the subject's. The peer closes those that the chain lacks.
func (s *simulation) nextLedgers(count uint32) (metas chaintest.Metas) {
	for s.tip().sequence < s.at+count {
		d := s.beginOn(s.peer)
		for range s.IntN(3) {
			s.transact(d)
		}
		if s.oneIn(4) {
			s.stage(d)
		}
		s.seal(s.peer, d)
		s.chain = append(s.chain, s.commitDraft(d))
	}
	for _, l := range s.chain[s.at+1 : s.at+1+count] {
		metas = append(metas, l.meta)
	}
	return metas
}

func (s *simulation) apply() {
	var meta xdr.LedgerCloseMeta
	s.check(meta.UnmarshalBinary(s.nextLedgers(1)[0]))
	s.check(s.subject.Apply(s.Context(), meta))
	s.advance(s.at + 1)
}

func (s *simulation) followSome(metas chaintest.Metas) {
	_, err := s.subject.Follow(s.Context(), metas, store.FollowOptions{})
	s.check(err)
}

func (s *simulation) follow() {
	count := 1 + s.Uint32N(24)
	s.followSome(s.nextLedgers(count))
	s.advance(s.at + count)
}

// cutDuring loses power at one of the first writes of work, and opens the store from what is left. It returns the
// ledger at which that is, having checked that no commit is lost.
func (s *simulation) cutDuring(writes int, work func()) uint32 {
	var reported atomic.Uint32
	reported.Store(s.at)
	(*writer.Writer)(s.subject).OnCommit(func(ledger uint32, _ time.Duration) { reported.Store(ledger) })

	var left *vfs.MemFS
	var promised uint32
	survives, seed := pick(s, 0, 50, 100), s.Uint64()
	s.disk.cutDuring(s.IntN(writes), func() { promised, left = reported.Load(), s.disk.Cut(survives, seed) }, work)
	waiting := s.past.next
	s.stop()
	s.disk = newDisk(left)
	if s.openSubject(); s.subject.Sequence() > s.at {
		s.past.next = waiting // it was stored with the first of those ledgers
	}
	if s.subject.Sequence() < promised {
		s.Fatalf("the store opens at ledger %d, but had committed ledger %d", s.subject.Sequence(), promised)
	}
	return s.subject.Sequence()
}

func (s *simulation) followAndCut() {
	metas := s.nextLedgers(1 + s.Uint32N(12))
	s.advance(s.cutDuring(50, func() { s.followSome(metas) }))
}

func (s *simulation) commitAndCut() {
	var closed *ledger
	if s.cutDuring(8, func() { closed = s.commitDraft(s.draft) }) > s.at {
		s.adopt(closed)
	} else {
		s.resumeDraft()
	}
}

// jump takes the subject to the next checkpoint, or tries to while the power is cut.
func (s *simulation) jump() {
	s.nextLedgers(archive.Checkpoint(s.at+1) - s.at)
	var files storetest.Archive
	published, err := s.peer.Publish(s.Context(), &files)
	s.check(err)
	work := func() { s.check(s.subject.Jump(s.Context(), store.Checkpoint{Archive: &files}, store.JumpOptions{})) }
	if s.oneIn(2) {
		work()
	} else {
		s.past.next = nil // no ledger stores it
		if s.cutDuring(150, work) == s.at {
			return
		}
	}
	if s.past.keep == (store.Retention{}) {
		s.past.oldest = published
	} else {
		s.past.gaps = append(s.past.gaps, gap{s.at, published})
	}
	if s.heard = 0; s.unpublished > 0 {
		s.unpublished = published
	}
	maps.DeleteFunc(s.records, func(ledger uint32, _ records) bool { return ledger > s.at })
	s.records[published], s.at, s.flushed, s.trust.heardFrom = s.records[s.at], published, published, published
}
