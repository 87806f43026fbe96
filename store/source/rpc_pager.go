package source

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"time"

	"github.com/creachadair/jrpc2"
	protocol "github.com/stellar/go-stellar-sdk/protocols/rpc"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
	"github.com/ledgerstore/ledgerstore/store/remote"
)

var errWithheld = errors.New("the page lacks the ledger that was asked for")

// pager walks through getLedgers. It pages by start ledger, which unlike a cursor means the same to every server.
type pager struct {
	*rpcServer
	next    uint32
	size    pageSize
	cadence cadence
	outage  outage

	held      healthAnswer // the range of ledgers that the server last claimed
	heldUntil time.Time    // when to stop trusting that it has no later ones
	warnAt    time.Time    // when to say again that the server is behind the store
}

func newPager(s *rpcServer, next uint32) *pager {
	return &pager{
		rpcServer: s, next: next, outage: outage{Options: s.options},
		size: pageSize{limit: firstPageLimit, trusted: firstPageLimit}, cadence: cadence{poll: s.options.Poll},
	}
}

// await returns the next page, however long that takes.
func (p *pager) await(ctx context.Context) (metas []xdr.LedgerCloseMetaView, err error) {
	if p.next == p.held.LatestLedger+1 {
		err = p.waitAtTip(ctx)
	}
	for err == nil {
		asked := time.Now()
		page, cause := p.request(ctx)
		if cause == nil {
			p.outage.over()
			return p.unpack(page, asked)
		}
		err = p.failed(ctx, cause)
	}
	return nil, err
}

func (p *pager) request(ctx context.Context) ([]servedLedger, error) {
	request := &protocol.GetLedgersRequest{StartLedger: p.next, Pagination: &protocol.LedgerPaginationOptions{Limit: p.size.limit}}
	page, err := call[ledgersAnswer](ctx, p.tree, protocol.GetLedgersMethodName, request)
	if err != nil {
		return nil, err
	}
	if page.LatestLedger > 0 {
		p.claims(healthAnswer{page.OldestLedger, page.LatestLedger})
	}
	if len(page.Ledgers) == 0 || page.OldestLedger > p.next && page.Ledgers[0].Sequence > p.next {
		return nil, fmt.Errorf("ledger %d at %s: %w", p.next, p.tree, errWithheld)
	}
	return page.Ledgers, nil
}

func (p *pager) claims(held healthAnswer) {
	p.held, p.heldUntil = held, time.Now().Add(p.options.Patience)
}

// failed returns nil once it is time to ask again, or the error that ends the source. Servers and their
// gateways word a failure as they like, so the range that the server holds and a smaller page tell its cause.
func (p *pager) failed(ctx context.Context, cause error) error {
	refusal, refused := errors.AsType[*jrpc2.Error](cause)
	switch {
	case refused && refusal.Code == jrpc2.MethodNotFound:
		return fmt.Errorf("%w; follow a stellar-rpc server that offers getLedgers", cause)
	case errors.Is(cause, remote.ErrTooLarge) && p.size.limit == 1:
		return fmt.Errorf("ledger %d: %w", p.next, cause)
	case errors.Is(cause, remote.ErrUnavailable): // the server keeps asking for a pause
		return p.outage.endure(ctx, cause)
	case (refused || errors.Is(cause, errWithheld)) && p.next > p.held.LatestLedger && time.Now().Before(p.heldUntil):
		return p.waitAtTip(ctx)
	}

	// A server that is catching up fails getHealth and still serves ledgers, so only silence is an outage.
	health, err := call[healthAnswer](ctx, p.tree, protocol.GetHealthMethodName, nil)
	if errors.Is(err, remote.ErrUnavailable) || ctx.Err() != nil {
		p.size.excuse()
		return p.outage.endure(ctx, err)
	}
	if err == nil && health.LatestLedger > 0 {
		if p.claims(*health); p.next > health.LatestLedger {
			return p.waitAtTip(ctx)
		}
	}
	switch {
	case p.size.shrink():
		return nil
	case p.next < p.held.OldestLedger: // believed only now, since a server with a lake behind it serves more than it claims
		return p.gone()
	}
	return p.outage.endure(ctx, cause)
}

func (p *pager) gone() error {
	// The server's window slides, so its oldest checkpoint would be gone before an import ended.
	newest := max(p.held.LatestLedger, archive.CheckpointSize-1) - (archive.CheckpointSize - 1)
	return &GoneError{p.tree.String(), p.next, p.held.OldestLedger, archive.Checkpoint(max(p.held.OldestLedger-1, newest))}
}

// waitAtTip pauses for a ledger that the server does not have yet.
func (p *pager) waitAtTip(ctx context.Context) error {
	p.outage.over()
	p.size.excuse()
	now := time.Now()
	if p.next-p.held.LatestLedger > 1 && !now.Before(p.warnAt) {
		p.options.Logger.Warn(behindWarning, "latest", p.held.LatestLedger, "needed", p.next)
		p.warnAt = now.Add(p.options.Patience)
	}
	return remote.Sleep(ctx, p.cadence.pause(now))
}

// unpack checks a page, moves past it and learns from it.
func (p *pager) unpack(page []servedLedger, asked time.Time) ([]xdr.LedgerCloseMetaView, error) {
	metas := make([]xdr.LedgerCloseMetaView, len(page))
	var size int
	for i, info := range page {
		meta, err := base64.StdEncoding.DecodeString(info.MetadataXDR)
		if err != nil {
			return nil, fmt.Errorf("%s: the meta of ledger %d is malformed: %w", p.tree, p.next, err)
		}
		if err := checkSequence(meta, p.next); err != nil {
			return nil, fmt.Errorf("%s: %w", p.tree, err)
		}
		metas[i] = meta
		size += len(meta)
		p.next++
	}
	p.size.served(uint(len(page)), uint(size))
	if p.next > p.held.LatestLedger {
		p.cadence.reachedTip(asked, len(page))
	} else {
		p.cadence.leftTip()
	}
	return metas, nil
}
