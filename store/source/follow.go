package source

import (
	"context"
	"io"
	"iter"
	"log/slog"
	"sync"
	"time"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/budget"
	"github.com/ledgerstore/ledgerstore/internal/base/retry"
	"github.com/ledgerstore/ledgerstore/internal/edge/transfer"
	"github.com/ledgerstore/ledgerstore/store/remote"
)

// firstLedger is the first with meta: the genesis ledger has none.
const firstLedger = 2

// behindWarning is repeated, since after a reset the wait would last for months and end in another history.
const behindWarning = "the source is behind the store; waiting for it. If the network was reset, import again into a new directory"

// A kind is a stream, a lake or an RPC server.
type kind interface {
	// fill puts ledgers in the feed until the source ends or fails, or ctx ends.
	fill(ctx context.Context, from uint32, out *feed) error
}

// opened is the one implementation of Source. It runs a kind ahead of the caller's loop, and holds what all kinds share.
type opened struct {
	Options
	kind   kind
	tree   *remote.Tree     // nil for standard input
	client *transfer.Client // for RPC calls to the tree's location

	tipMu sync.Mutex // keeps the calls of Options.Tip in order
	tip   uint32
}

func (s *opened) Ledgers(ctx context.Context, from uint32) iter.Seq2[xdr.LedgerCloseMetaView, error] {
	return func(yield func(xdr.LedgerCloseMetaView, error) bool) {
		var filler sync.WaitGroup
		limit := s.readAhead()
		if _, isStream := s.kind.(*stream); isStream {
			limit = min(limit, maxStreamAhead)
		} else {
			defer filler.Wait() // not for a stream: a read of standard input cannot be interrupted
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		ledgers := newFeed(ctx, limit)
		filler.Go(func() { ledgers.end(classify(ctx, s.kind.fill(ctx, from, ledgers))) })
		for {
			meta, err := ledgers.take()
			if err == io.EOF || !yield(meta, err) || err != nil { //nolint:errorlint // only a bare EOF is a clean end
				return
			}
			ledgers.recycle(meta)
		}
	}
}

func (s *opened) Close() error {
	if s.tree == nil {
		return nil
	}
	s.client.Close()
	return s.tree.Close()
}

// readAhead is the share of the memory budget for ledgers that wait their turn. A lake's downloads take as much again.
func (s *opened) readAhead() int { return int(budget.ReadAhead.Of(s.Memory)) }

// sawTip notes that the source has a ledger. If it is known to be the newest, the tip may also go back to it.
func (s *opened) sawTip(ledger uint32, isNewest bool) {
	s.tipMu.Lock()
	defer s.tipMu.Unlock()
	if ledger > s.tip || ledger < s.tip && isNewest {
		if s.tip = ledger; s.Tip != nil {
			s.Tip(ledger)
		}
	}
}

// retrying notes a failure after which the source tries again.
func (s *opened) retrying(cause error) {
	if s.Retried != nil {
		s.Retried(cause)
	}
}

// outage paces and logs the attempts on a source that is failing. It never gives up.
type outage struct {
	retry.Loop
	logger *slog.Logger
	since  time.Time
}

func (s *opened) newOutage() *outage {
	o := &outage{Loop: retry.Loop{Backoff: s.Backoff, MaxBackoff: s.MaxBackoff}, logger: s.Logger}
	o.Notify = func(cause error, pause time.Duration) {
		if o.Failures() == 1 {
			o.since = time.Now()
		}
		s.retrying(cause)
		s.Logger.Warn("the source is down; waiting for it", "error", cause, "pause", pause.Round(time.Millisecond))
	}
	return o
}

// over notes that the source has answered.
func (o *outage) over() {
	if o.Failures() > 0 {
		o.logger.Info("the source is back", "after", time.Since(o.since).Round(time.Second))
	}
	o.Reset()
}
