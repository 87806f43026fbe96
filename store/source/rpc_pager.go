package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"time"

	"github.com/creachadair/jrpc2"
	protocol "github.com/stellar/go-stellar-sdk/protocols/rpc"

	"github.com/ledgerstore/ledgerstore/internal/base/retry"
	"github.com/ledgerstore/ledgerstore/internal/edge/transfer"
	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
	"github.com/ledgerstore/ledgerstore/store/remote"
)

var errWithheld = errors.New("the page lacks the ledger that was asked for")

// pager walks through getLedgers. It pages by start ledger, which unlike a cursor means the same to every server.
type pager struct {
	*rpcServer
	out     *feed
	next    uint32 // the first ledger that out has not been given
	content window
	size    pageSize
	cadence cadence
	outage  *outage

	held      healthAnswer // the range of ledgers that the server last claimed
	heldUntil time.Time    // when to stop trusting that it has no later ones
	warnAt    time.Time    // when to say again that the server is behind the store
}

func newPager(s *rpcServer, next uint32, out *feed) *pager {
	return &pager{
		rpcServer: s, out: out, next: next, outage: s.newOutage(),
		size: newPageSize(s.readAhead()), cadence: cadence{poll: s.Poll},
	}
}

func (s *rpcServer) fill(ctx context.Context, from uint32, out *feed) (err error) {
	for p := newPager(s, max(from, firstLedger), out); err == nil; {
		err = p.step(ctx)
	}
	return err
}

// step asks for one page, and returns nil once it is time to ask for another.
func (p *pager) step(ctx context.Context) error {
	asked := time.Now()
	got, err := p.request(ctx)
	if err != nil {
		return p.failed(ctx, err)
	}
	p.size.served(got.count, got.size)
	if p.next <= p.held.LatestLedger {
		p.cadence.leftTip()
		return nil
	}
	p.cadence.reachedTip(asked, int(got.count))
	if p.next == p.held.LatestLedger+1 {
		return p.waitAtTip(ctx)
	}
	return nil
}

// request asks for one page. Even if it fails, it may have passed on some ledgers.
func (p *pager) request(ctx context.Context) (got page, err error) {
	params := &protocol.GetLedgersRequest{StartLedger: p.next, Pagination: &protocol.LedgerPaginationOptions{Limit: p.size.limit}}
	request := encodeCall(protocol.GetLedgersMethodName, params)
	if err := p.client.TryPost(ctx, request, maxPageAnswer, func(answer io.Reader) error { return p.readPage(answer, &got) }); err != nil {
		return got, err
	}
	if got.held.LatestLedger > 0 {
		p.claims(got.held)
	}
	switch {
	case got.refusal != nil:
		return got, refusedCall(p.client, protocol.GetLedgersMethodName, got.refusal)
	case got.late != nil && got.held.OldestLedger <= p.next:
		return got, got.late
	case got.count == 0:
		return got, fmt.Errorf("ledger %d at %s: %w", p.next, p.client, errWithheld)
	}
	return got, nil
}

func (p *pager) claims(held healthAnswer) {
	p.held, p.heldUntil = held, time.Now().Add(p.patience)
	p.sawTip(held.LatestLedger, true)
}

// failed returns nil once it is time to ask again, or the error that ends the source. Servers and their
// gateways word a failure as they like, so the range that the server holds and a smaller page tell its cause.
func (p *pager) failed(ctx context.Context, cause error) error {
	refusal, refused := errors.AsType[*jrpc2.Error](cause)
	tooEarly := refused || errors.Is(cause, errWithheld) // how a server answers for a ledger that it does not have yet
	switch {
	case ctx.Err() != nil, errors.As(cause, new(badLedger)):
		return cause
	case refused && refusal.Code == jrpc2.MethodNotFound:
		return fmt.Errorf("the source must be a server that offers getLedgers: %w", cause)
	case errors.Is(cause, transfer.ErrTooLarge) && p.size.limit == 1:
		return fmt.Errorf("ledger %d: %w", p.next, cause)
	case errors.Is(cause, remote.ErrUnavailable): // the server keeps asking for a pause
		return p.outage.Failed(ctx, cause)
	case tooEarly && p.next > p.held.LatestLedger && time.Now().Before(p.heldUntil):
		return p.waitAtTip(ctx)
	}

	// A server that is catching up fails getHealth and still serves ledgers, so only silence is an outage.
	health, err := call[healthAnswer](ctx, p.client, protocol.GetHealthMethodName)
	if errors.Is(err, remote.ErrUnavailable) || ctx.Err() != nil {
		p.size.excuse()
		return p.outage.Failed(ctx, err)
	}
	if err == nil && health.LatestLedger > 0 {
		wasAtTip := p.held.LatestLedger > 0 && p.next > p.held.LatestLedger
		if p.claims(*health); p.next > health.LatestLedger {
			return p.waitAtTip(ctx)
		}
		if wasAtTip && tooEarly {
			return nil // the ledger closed between the two calls
		}
	}
	switch {
	case p.size.shrink():
		p.retrying(cause)
		return nil
	case p.next >= p.held.OldestLedger:
	case isFinal(cause): // believed only now, since a server with a lake behind it serves more than it claims
		return p.gone()
	default:
		cause = fmt.Errorf("%w; the server itself has ledgers only from %d on, and ledger %d is needed", cause, p.held.OldestLedger, p.next)
	}
	return p.outage.Failed(ctx, cause)
}

// isFinal reports whether the server has declined a request, rather than failed at it.
func isFinal(cause error) bool {
	if errors.As(cause, new(*jrpc2.Error)) {
		return !mayPass(cause)
	}
	return errors.Is(cause, errWithheld) || errors.Is(cause, fs.ErrNotExist) ||
		transfer.Status(cause) == http.StatusBadRequest || transfer.Status(cause) == http.StatusRequestEntityTooLarge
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
		p.Logger.Warn(behindWarning, "latest", p.held.LatestLedger, "needed", p.next)
		p.warnAt = now.Add(p.patience)
	}
	return retry.Sleep(ctx, p.cadence.pause(now))
}
