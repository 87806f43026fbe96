package writer

import (
	"context"
	"iter"
	"sync"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/engine/meta"
)

// parseAhead is how many ledgers are parsed while one closes.
const parseAhead = 2

// A readAhead reads and parses a source on a goroutine of its own.
type readAhead struct {
	// ready is closed when the source ends. Its ledgers are lent until they are sent to free.
	ready, free chan *parsedLedger
	failure     error // set before ready is closed

	cancel context.CancelFunc
	reader sync.WaitGroup
}

type parsedLedger struct {
	meta.Ledger
	raw []byte
}

func startReadAhead(ctx context.Context, source Source, from uint32) *readAhead {
	r := &readAhead{ready: make(chan *parsedLedger, parseAhead+1), free: make(chan *parsedLedger, parseAhead+1)}
	for range cap(r.free) {
		r.free <- new(parsedLedger)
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

// waiting returns the next ledger if it is parsed already, or else nil.
func (r *readAhead) waiting() *parsedLedger {
	select {
	case ledger := <-r.ready:
		return ledger
	default:
		return nil
	}
}

func (r *readAhead) parse(ctx context.Context, raws iter.Seq2[xdr.LedgerCloseMetaView, error]) error {
	for raw, err := range raws {
		if err != nil {
			return err
		}
		select {
		case ledger := <-r.free:
			if err := ledger.Parse(raw); err != nil {
				return fault.New(fault.ErrBadMeta, "%w", err)
			}
			ledger.raw = append(ledger.raw[:0], raw...)
			r.ready <- ledger
		case <-ctx.Done():
			return nil
		}
	}
	return nil
}
