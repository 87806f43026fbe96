package writer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"strconv"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/disk"
	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
)

// waryPatience is how long a source may be silent before a wary follower takes its ledgers unconfirmed.
const waryPatience = 200 * time.Millisecond

// A confirmedSource gives the ledgers of another source once they are confirmed. Until then they wait on disk, since a
// forger can make as many as trust.Limit of them wait. Unless the store shows only confirmed ledgers, it also gives
// those that wait when the source has no more at hand.
type confirmedSource struct {
	scout  *scout
	source Source
}

var errEnough = errors.New("no more ledgers are wanted")

func (c confirmedSource) Ledgers(ctx context.Context, from uint32) iter.Seq2[xdr.LedgerCloseMetaView, error] {
	return func(yield func(xdr.LedgerCloseMetaView, error) bool) {
		w, wanted := c.scout.writer, true
		err := w.whileOpen(ctx, func(ctx context.Context) error {
			return w.storage.DB.InScratch(func(fs vfs.FS, dir string) error {
				r := &relay{scout: c.scout, start: c.scout.last, waiting: spool{fs, dir}, next: from, give: func(raw []byte) error {
					if wanted = wanted && yield(raw, nil); !wanted {
						return errEnough
					}
					return nil
				}}
				return r.run(ctx, c.source.Ledgers(ctx, from))
			})
		})
		if err != nil && wanted {
			yield(nil, err)
		}
	}
}

// A relay is one loop over a confirmedSource.
type relay struct {
	*scout
	start   rawxdr.Header // the store's last ledger when the loop began
	waiting spool
	next    uint32 // the first ledger that has not been given
	give    func([]byte) error
	ledger  parsedLedger
}

func (r *relay) run(ctx context.Context, raws iter.Seq2[xdr.LedgerCloseMetaView, error]) (err error) {
	endPause := func() error { return nil }
	for raw, failure := range raws {
		if err = cmp.Or(endPause(), failure); err == nil {
			err = r.take(ctx, raw)
		}
		if err != nil {
			break
		}
		endPause = r.startPause()
	}
	if err = cmp.Or(endPause(), err); errors.Is(err, fault.ErrUnvouched) || r.writer.storage.ConfirmedOnly {
		return err
	}
	return cmp.Or(r.release(r.last.Ledger()), err)
}

// startPause gives all the waiting ledgers if the source stays silent. Nothing else may use the relay until end returns.
func (r *relay) startPause() (end func() error) {
	if r.writer.storage.ConfirmedOnly {
		return func() error { return nil }
	}
	released := make(chan error, 1)
	timer := time.AfterFunc(waryPatience, func() { released <- r.release(r.last.Ledger()) })
	return sync.OnceValue(func() error {
		if timer.Stop() {
			return nil
		}
		return <-released
	})
}

func (r *relay) take(ctx context.Context, raw []byte) error {
	if err := r.writer.parse(&r.ledger, raw); err != nil {
		return err
	}
	switch seq := r.ledger.Header.Ledger(); {
	case seq < r.next:
		return r.give(raw) // the follower compares it with its own, and skips it
	case seq <= r.last.Ledger():
		return nil
	}
	if err := r.read(&r.ledger); err != nil {
		return err
	}
	if seq := r.last.Ledger(); r.IsOverdue(seq) {
		return r.Overdue(seq)
	}
	if err := r.waiting.put(r.last.Ledger(), raw); err != nil {
		return err
	}
	if r.Confirmed < r.next && r.writer.storage.ConfirmedOnly {
		return r.confirm(ctx, r.start) // the ledgers that the store had may be confirmed now
	}
	return r.release(r.Confirmed)
}

func (r *relay) release(upTo uint32) error {
	for ; r.next <= upTo; r.next++ {
		if err := r.waiting.take(r.next, r.give); err != nil {
			return err
		}
	}
	return nil
}

// A spool is a directory of metas.
type spool struct {
	fs  vfs.FS
	dir string
}

func (s spool) path(ledger uint32) string { return s.fs.PathJoin(s.dir, strconv.Itoa(int(ledger))) }

func (s spool) put(ledger uint32, raw []byte) error {
	file, err := s.fs.Create(s.path(ledger), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = file.Write(append([]byte(nil), raw...)) // a file may overwrite what it is given
	return cmp.Or(err, file.Close())
}

func (s spool) take(ledger uint32, use func([]byte) error) error {
	raw, err := disk.ReadFile(s.fs, s.path(ledger), math.MaxInt32)
	if err != nil {
		return fmt.Errorf("the ledger that waited for its confirmation: %w", err)
	}
	if err := use(raw); err != nil {
		return err
	}
	return s.fs.Remove(s.path(ledger))
}
