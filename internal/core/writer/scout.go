package writer

// A ledger is confirmed by later ones. So a follower that stops at a ledger, or that shows only confirmed ones, must read
// further than it applies.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"strconv"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/disk"
	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/rawxdr"
	"github.com/ledgerstore/ledgerstore/internal/engine/trust"
)

// scoutPatience is how long a follower that has reached its end waits for a source to give one more ledger.
const scoutPatience = 2 * time.Second

// A scout counts the vouchers in ledgers that are not applied.
type scout struct {
	writer *Writer
	trust.State
	last rawxdr.Header
}

func (w *Writer) newScout() *scout {
	v := w.Acquire()
	defer v.Unref()
	return &scout{writer: w, State: v.Trust.Following(v.Ledger()), last: v.Last}
}

// read takes the next ledger. A listed validator that contradicts the chain gives ErrUnvouched.
func (s *scout) read(ledger *parsedLedger) error {
	if err := s.writer.checkNext(s.last, ledger); err != nil {
		return err
	}
	if s.last = ledger.Header; ledger.claim != nil {
		s.State = s.Counting(s.writer.validators, math.MaxUint32, ledger.claim)
	}
	return nil
}

// report durably gives the store what the scout has learned of the ledgers that it has, and then any doubt in failure.
func (s *scout) report(ctx context.Context, failure error) error {
	w := s.writer
	return w.writing(ctx, func(context.Context) error {
		if v := w.current; min(s.Confirmed, v.Ledger()) > v.Trust.Confirmed {
			if err := w.setTrust(v.Trust.Confirming(min(s.Confirmed, v.Ledger()))); err != nil {
				return err
			}
		}
		switch v := w.current; {
		case !errors.Is(failure, fault.ErrUnvouched):
			return nil
		case s.last.Ledger() > v.Ledger() && v.Trust.Settled(v.Ledger()) == v.Ledger():
			return s.Explain(w.validators, failure) // the store has taken nothing from this source
		default:
			return w.doubt(failure, s.Signers)
		}
	})
}

// confirmLast reads on until the store's last ledger is confirmed. A source that cannot go that far is no error.
func (f *Follower) confirmLast(ctx context.Context) error {
	s, last := f.writer.newScout(), f.last
	var failure error
	for failure == nil && s.Confirmed < last.Ledger() && !s.IsOverdue(s.last.Ledger()) {
		ledger := f.ahead.within(ctx, scoutPatience)
		if ledger == nil {
			break
		}
		if ledger.Header.Ledger() > s.last.Ledger() {
			failure, f.rival = s.read(ledger), ledger.Header
		}
		f.ahead.free <- ledger
	}
	if errors.Is(failure, fault.ErrOtherChain) && s.last.Hash == last.Hash {
		return f.hearRival(ctx)
	}
	return s.report(ctx, failure)
}

// hearRival reads on in a source whose chain is not the store's. If a listed validator vouches for that chain, it has
// contradicted the store's. Otherwise the result is nil.
func (f *Follower) hearRival(ctx context.Context) error {
	w := f.writer
	for range trust.Limit {
		if !w.Confirms(f.rival.Protocol()) || w.Trust().Confirmed == f.last.Ledger() {
			break
		}
		ledger := f.ahead.within(ctx, scoutPatience)
		if ledger == nil || ledger.claim == nil || w.checkNext(f.rival, ledger) != nil {
			break
		}
		if voucher, listed := ledger.claim.Voucher(w.validators); listed {
			reason := fault.New(fault.ErrUnvouched, "the validator %v of %s signed ledger %d of a chain whose ledger %d is not the store's",
				voucher.Key, voucher.Organisation, ledger.Header.Ledger(), f.last.Ledger())
			return w.writing(ctx, func(context.Context) error { return w.doubt(reason, nil) })
		}
		f.rival = ledger.Header
		f.ahead.free <- ledger
	}
	return nil
}

// A confirmedSource gives the ledgers of another source once they are confirmed. Until then they wait on disk, since a
// forger can make as many as trust.Limit of them wait.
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
				return c.relay(ctx, from, spool{fs, dir}, func(raw []byte) error {
					if wanted = yield(raw, nil); !wanted {
						return errEnough
					}
					return nil
				})
			})
		})
		if err != nil && wanted {
			yield(nil, err)
		}
	}
}

func (c confirmedSource) relay(ctx context.Context, from uint32, waiting spool, give func([]byte) error) error {
	s, next := c.scout, from
	var ledger parsedLedger
	for raw, err := range c.source.Ledgers(ctx, from) {
		if err == nil {
			err = s.writer.parse(&ledger, raw)
		}
		switch seq := ledger.Header.Ledger(); {
		case err != nil:
		case seq < next:
			err = give(raw) // the follower compares it with its own, and skips it
		case seq > s.last.Ledger():
			if err = s.read(&ledger); err == nil {
				err = waiting.put(seq, raw)
			}
			if err == nil && s.IsOverdue(seq) {
				err = s.Overdue(seq)
			}
		}
		if err == nil && next == from {
			err = s.report(ctx, nil) // the ledgers that the store had may be confirmed now
		}
		for ; err == nil && next <= s.Confirmed; next++ {
			err = waiting.take(next, give)
		}
		if err != nil {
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
	if err = cmp.Or(err, s.fs.Remove(s.path(ledger))); err != nil {
		return fmt.Errorf("the ledger that waited for its confirmation: %w", err)
	}
	return use(raw)
}
