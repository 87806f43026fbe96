package writer

import (
	"bytes"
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

// A holdback gives the ledgers of another source once they are confirmed, and serves one loop. Until then they wait on
// disk, since a forger can make as many as trust.Limit of them wait. Unless the store shows only confirmed ledgers, it
// also gives those that wait when the source has no more at hand.
type holdback struct {
	*scout
	source Source

	start  rawxdr.Header // the store's last ledger when the loop began
	next   uint32        // the first ledger that has not been given
	ledger parsedLedger
	give   func([]byte) error
	// Each waiting ledger is a file in dir.
	fs  vfs.FS
	dir string
}

var errEnough = errors.New("no more ledgers are wanted")

func (h *holdback) Ledgers(ctx context.Context, from uint32) iter.Seq2[xdr.LedgerCloseMetaView, error] {
	return func(yield func(xdr.LedgerCloseMetaView, error) bool) {
		wanted := true
		h.give = func(raw []byte) error {
			if wanted = wanted && yield(raw, nil); !wanted {
				return errEnough
			}
			return nil
		}
		err := h.writer.whileOpen(ctx, func(ctx context.Context) error {
			return h.writer.storage.DB.InScratch(func(fs vfs.FS, dir string) error {
				h.fs, h.dir, h.start, h.next = fs, dir, h.last, from
				return h.run(ctx, h.source.Ledgers(ctx, from))
			})
		})
		if err != nil && wanted {
			yield(nil, err)
		}
	}
}

func (h *holdback) run(ctx context.Context, raws iter.Seq2[xdr.LedgerCloseMetaView, error]) (err error) {
	endPause := func() error { return nil }
	for raw, failure := range raws {
		if err = cmp.Or(endPause(), failure); err == nil {
			err = h.take(ctx, raw)
		}
		if err != nil {
			break
		}
		endPause = h.startPause()
	}
	if err = cmp.Or(endPause(), err); errors.Is(err, fault.ErrUnvouched) || h.writer.storage.ConfirmedOnly {
		return err
	}
	return cmp.Or(h.release(h.last.Ledger()), err)
}

// startPause gives all the waiting ledgers if the source stays silent. Nothing else may use the holdback until end returns.
func (h *holdback) startPause() (end func() error) {
	if h.writer.storage.ConfirmedOnly {
		return func() error { return nil }
	}
	released := make(chan error, 1)
	timer := time.AfterFunc(waryPatience, func() { released <- h.release(h.last.Ledger()) })
	return sync.OnceValue(func() error {
		if timer.Stop() {
			return nil
		}
		return <-released
	})
}

func (h *holdback) take(ctx context.Context, raw []byte) error {
	if err := h.writer.parse(&h.ledger, raw); err != nil {
		return err
	}
	switch seq := h.ledger.Header.Ledger(); {
	case seq < h.next:
		return h.give(raw) // the follower compares it with its own, and skips it
	case seq <= h.last.Ledger():
		return nil
	}
	if err := h.read(&h.ledger); err != nil {
		return err
	}
	if seq := h.last.Ledger(); h.IsOverdue(seq) {
		return h.Overdue(seq)
	}
	if err := h.put(h.last.Ledger(), raw); err != nil {
		return err
	}
	if h.Confirmed < h.next && h.writer.storage.ConfirmedOnly {
		return h.confirm(ctx, h.start) // the ledgers that the store had may be confirmed now
	}
	return h.release(h.Confirmed)
}

func (h *holdback) path(ledger uint32) string { return h.fs.PathJoin(h.dir, strconv.Itoa(int(ledger))) }

func (h *holdback) put(ledger uint32, raw []byte) error {
	file, err := h.fs.Create(h.path(ledger), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = file.Write(bytes.Clone(raw)) // a file may overwrite what it is given
	return cmp.Or(err, file.Close())
}

// release gives the waiting ledgers up to one.
func (h *holdback) release(upTo uint32) error {
	for ; h.next <= upTo; h.next++ {
		raw, err := disk.ReadFile(h.fs, h.path(h.next), math.MaxInt32)
		if err != nil {
			return fmt.Errorf("the ledger that waited for its confirmation: %w", err)
		}
		if err = h.give(raw); err == nil {
			err = h.fs.Remove(h.path(h.next))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
