package writer

import (
	"context"
	"iter"
	"sync"
	"time"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/base/ledgerkey"
	"github.com/ledgerstore/ledgerstore/internal/engine/meta"
	"github.com/ledgerstore/ledgerstore/internal/engine/trust"
)

// parseAhead is how many ledgers are parsed while one closes.
const parseAhead = 2

// groupPatience is how long a group waits for its next ledger, if the source gave the last one within that time too.
const groupPatience = 50 * time.Millisecond

// A readAhead reads and parses a source on a goroutine of its own.
type readAhead struct {
	// ready is closed when the source ends. Its ledgers are lent until they are sent to free.
	ready, free chan *parsedLedger
	failure     error // set before ready is closed

	writer *Writer
	cancel context.CancelFunc
	reader sync.WaitGroup
}

type parsedLedger struct {
	meta.Ledger
	raw []byte
	// prompt reports whether the source had it at once, as when the store is catching up.
	prompt bool
	// claim is nil unless validators are asked about it. confirmed is set if they have answered already.
	claim     *trust.Claim
	confirmed bool
}

func (w *Writer) startReadAhead(ctx context.Context, source Source, from uint32) *readAhead {
	r := &readAhead{ready: make(chan *parsedLedger, parseAhead+1), free: make(chan *parsedLedger, parseAhead+1), writer: w}
	for range cap(r.free) {
		r.free <- &parsedLedger{confirmed: w.storage.ConfirmedOnly}
	}
	ctx, r.cancel = context.WithCancel(ctx)
	r.reader.Go(func() {
		defer close(r.ready)
		if err := r.parse(ctx, source.Ledgers(ctx, from)); ctx.Err() == nil {
			r.failure = err
		}
	})
	return r
}

func (r *readAhead) stop() {
	r.cancel()
	r.reader.Wait()
}

// next returns the ledger after last if that is parsed already or about to be, and otherwise nil. It takes back last.
func (r *readAhead) next(ctx context.Context, last *parsedLedger) *parsedLedger {
	patient := last.prompt
	if r.free <- last; !patient && len(r.ready) == 0 {
		return nil
	}
	return r.within(ctx, groupPatience)
}

// within returns the next ledger, or nil if there is none in time.
func (r *readAhead) within(ctx context.Context, patience time.Duration) *parsedLedger {
	select {
	case ledger := <-r.ready:
		return ledger
	case <-time.After(patience):
	case <-ctx.Done():
	}
	return nil
}

func (r *readAhead) parse(ctx context.Context, raws iter.Seq2[xdr.LedgerCloseMetaView, error]) error {
	var asked time.Time
	for raw, err := range raws {
		if err != nil {
			return err
		}
		prompt := time.Since(asked) < groupPatience
		select {
		case ledger := <-r.free:
			if err := r.writer.parse(ledger, raw); err != nil {
				return err
			}
			ledger.raw, ledger.prompt = append(ledger.raw[:0], raw...), prompt
			// A writer that is idle starts at once, and the two then read from opposite ends.
			r.ready <- ledger
			if ledger.claim != nil && !prompt {
				ledger.claim.Holds() // no later voucher will come before the commit
			}
			r.writer.prefetch(&ledger.Ledger)
			asked = time.Now()
		case <-ctx.Done():
			return nil
		}
	}
	return nil
}

// prefetch caches the entries that a ledger replaces, as far as committing it will read them.
func (w *Writer) prefetch(ledger *meta.Ledger) {
	if w.storage.DB.Enter() != nil {
		return
	}
	defer w.storage.DB.Leave()
	v := w.Acquire()
	v.Unref()
	if ledger.Header.Ledger() <= v.Ledger() {
		return
	}
	indexes := v.Indexes.Kept()
	for key := range ledger.Replaced {
		if v.History != nil || ledgerkey.HasTTL(key) || indexes.Covers(kv.Live, key) {
			w.recent.Prefetch(kv.Live, key)
		}
	}
}
