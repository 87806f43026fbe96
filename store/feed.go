package store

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

// A feed reads and parses a source on a goroutine of its own.
type feed struct {
	// ready is closed when the source ends. Its ledgers are lent until they are sent to free.
	ready, free chan *fedLedger
	failure     error // set before ready is closed

	cancel context.CancelFunc
	reader sync.WaitGroup
}

type fedLedger struct {
	meta.Ledger
	raw []byte
}

func startFeed(ctx context.Context, source LedgerSource, from uint32) *feed {
	f := &feed{ready: make(chan *fedLedger, parseAhead+1), free: make(chan *fedLedger, parseAhead+1)}
	for range cap(f.free) {
		f.free <- new(fedLedger)
	}
	ctx, f.cancel = context.WithCancel(ctx)
	f.reader.Go(func() {
		defer close(f.ready)
		if err := f.parse(ctx, source.Ledgers(ctx, from)); ctx.Err() == nil {
			f.failure = err
		}
	})
	return f
}

func (f *feed) stop() {
	f.cancel()
	f.reader.Wait()
}

// waiting returns the next ledger if it is parsed already, or else nil.
func (f *feed) waiting() *fedLedger {
	select {
	case ledger := <-f.ready:
		return ledger
	default:
		return nil
	}
}

func (f *feed) parse(ctx context.Context, raws iter.Seq2[xdr.LedgerCloseMetaView, error]) error {
	for raw, err := range raws {
		if err != nil {
			return err
		}
		select {
		case ledger := <-f.free:
			if err := ledger.Parse(raw); err != nil {
				return fault.New(fault.ErrBadMeta, "%w", err)
			}
			ledger.raw = append(ledger.raw[:0], raw...)
			f.ready <- ledger
		case <-ctx.Done():
			return nil
		}
	}
	return nil
}
