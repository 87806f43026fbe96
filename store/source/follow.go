package source

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/store/remote"
)

// firstLedger is the first with meta: the genesis ledger has none.
const firstLedger = 2

// behindWarning is repeated, since after a reset the wait would last for months and end in another history.
const behindWarning = "the source is behind the store; waiting for it. If the network was reset, import again into a new directory"

// ledgers makes an iterator of run, whose context ends when the loop does.
// emit returns an error once the loop wants no more.
func ledgers(ctx context.Context, run func(ctx context.Context, emit func(xdr.LedgerCloseMetaView) error) error) iter.Seq2[xdr.LedgerCloseMetaView, error] {
	return func(yield func(xdr.LedgerCloseMetaView, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		err := run(ctx, func(meta xdr.LedgerCloseMetaView) error {
			if !yield(meta, nil) {
				return errLoopEnded
			}
			return ctx.Err()
		})
		if err != nil && !errors.Is(err, errLoopEnded) {
			yield(nil, err)
		}
	}
}

var errLoopEnded = errors.New("the loop has ended")

// outage paces and logs the attempts on a source that is failing.
type outage struct {
	Options
	failures int
	since    time.Time
}

// endure logs cause and backs off. Its only error is the context's.
func (o *outage) endure(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if o.failures++; o.failures == 1 {
		o.since = time.Now()
	}
	pause := o.Pause(o.failures)
	o.Logger.Warn("the source is down; waiting for it", "error", cause, "pause", pause.Round(time.Millisecond))
	return remote.Sleep(ctx, pause)
}

// over notes that the source has answered.
func (o *outage) over() {
	if o.failures > 0 {
		o.Logger.Info("the source is back", "after", time.Since(o.since).Round(time.Second))
	}
	o.failures = 0
}
