package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

// Commit makes the ledger the store's last, durably on return. The header must have the ledger's number, protocol,
// previous hash and bucket list hash; if it does not, the ledger stays sealed, and a wrong hash gives ErrHashMismatch.
func (p *Sealed) Commit(header xdr.LedgerHeader) error {
	return p.commitEncoded(rawxdr.EncodeHeader(header))
}

// CommitRaw is Commit for a LedgerHeader's XDR, which it copies. From protocol 30 a header has a close time in
// milliseconds, which the SDK's types cannot hold.
func (p *Sealed) CommitRaw(header xdr.LedgerHeaderView) error {
	return p.commitEncoded(rawxdr.HashHeader(header))
}

func (p *Sealed) commitEncoded(header rawxdr.Header, malformed error) error {
	return p.whileSealed(func() error {
		if malformed != nil {
			return fmt.Errorf("the header of ledger %d: %w", p.record.Ledger, malformed)
		}
		return p.commit(header)
	})
}

// Abort drops the sealed ledger, durably on return, so that the store can begin it again.
func (p *Sealed) Abort() error { return p.whileSealed(p.abort) }

func (p *Sealed) whileSealed(work func() error) error {
	if p == nil || p.store == nil {
		return errors.New("there is no sealed ledger")
	}
	return p.store.writing(context.Background(), func(context.Context) error {
		if p.store.sealed != p {
			return fault.New(ErrClosed, "sealed ledger %d has been committed or aborted", p.record.Ledger)
		}
		return work()
	})
}

// commit makes the ledger durable as a group of its own.
func (p *Sealed) commit(header rawxdr.Header) error {
	if err := cmp.Or(p.checkHeader(header.Header), p.checkDescribed(header)); err != nil {
		return err
	}
	if err := p.joinGroup(header); err != nil {
		return err
	}
	return p.store.commitGroup()
}

// joinGroup adds a ledger that has matched its header to the group. After an error it is still sealed.
func (p *Sealed) joinGroup(header rawxdr.Header) error {
	s, g := p.store, &p.store.group
	records, err := p.sumRecords()
	if err != nil {
		return fmt.Errorf("committing ledger %d: %w", p.record.Ledger, err)
	}
	next := &head{
		Manifest:   &storedir.Manifest{Passphrase: p.base.Passphrase, Last: header, Lists: p.lists.Pair, Sizes: p.sizes, Records: records},
		headers:    p.base.headersWith(header),
		lists:      p.lists,
		checkpoint: p.base.checkpoint,
		gaps:       p.run.Gaps(),
	}
	before := g.writes.Size()
	// The entries go last: the others read what the ledger replaces, through a view that shows the group's writes.
	if err := errors.Join(p.indexIn(&g.writes, next), p.addHistory(&g.writes, next), p.run.ApplyTo(&g.writes)); err != nil {
		g.writes.Truncate(before)
		return fmt.Errorf("committing ledger %d: %w", p.record.Ledger, err)
	}
	s.narrowed = nil
	p.unsaveIn(&g.writes)
	p.run.Close()
	if s.sealed = nil; g.last == nil {
		g.began = p.began
	}
	g.last, g.ledgers = next, g.ledgers+1
	if err := next.lists.Start(s.lifetime, s.buckets, s.pacer, next.Protocol()); err != nil {
		_ = s.latch.Trip(err) // which committing the group reports
	}
	return nil
}

func (p *Sealed) checkHeader(header xdr.LedgerHeader) error {
	ledger := p.record.Ledger
	if uint32(header.LedgerSeq) != ledger || uint32(header.LedgerVersion) != p.record.Protocol {
		return fmt.Errorf("ledger %d was sealed at protocol %d, but the header is for ledger %d at protocol %d",
			ledger, p.record.Protocol, header.LedgerSeq, header.LedgerVersion)
	}
	if err := p.base.checkFollows(header); err != nil {
		return err
	}
	if computed := p.BucketListHash(); header.BucketListHash != computed {
		return fault.New(fault.ErrWrongLedger,
			"ledger %d: its header has bucket list hash %x but its changes give %x, so it is not committed", ledger, header.BucketListHash, computed)
	}
	return nil
}

func (h *head) checkFollows(header xdr.LedgerHeader) error {
	if header.PreviousLedgerHash == h.Last.Hash {
		return nil
	}
	return fault.New(ErrHashMismatch, "ledger %d follows a ledger with hash %x, but the store's ledger %d has hash %x: %s",
		header.LedgerSeq, header.PreviousLedgerHash, h.Ledger(), h.Last.Hash, h.otherNetwork())
}

func (h *head) otherNetwork() string {
	return fmt.Sprintf("it is from another network or another history; use a source of %q", h.Passphrase)
}

func (p *Sealed) abort() error {
	s := p.store
	if p.saved {
		var writes kv.Writes
		p.unsaveIn(&writes)
		if err := s.db.InBatch(&writes, func(batch *pebble.Batch) error { return s.record(batch, s.head) }); err != nil {
			return s.latch.Trip(err)
		}
	}
	p.run.Close()
	s.sealed = nil
	return s.sweep()
}
