package service

// This file picks the source to read from.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"slices"
	"time"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/base/budget"
	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/secret"
	"github.com/ledgerstore/ledgerstore/internal/core/writer"
	"github.com/ledgerstore/ledgerstore/internal/edge/transfer"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/server"
	"github.com/ledgerstore/ledgerstore/store/source"
)

// The pace of choosing among several sources. Tests shorten it.
var (
	// stuckAfter is how long a source may be silent before the others are asked. Ledgers close every five seconds.
	stuckAfter = 6 * time.Second
	// headStart is how much sooner a source is asked than the next, and how long it may still answer after that one.
	headStart = time.Second
	// turnTime is how long a source is read before the better ones are asked again.
	turnTime = 20 * time.Second
	// roundTime is how long silent sources are waited for, before the store acts on what the others have said.
	roundTime = 30 * time.Second
)

// An input is one source of a feed, with what is known of it.
type input struct {
	Origin
	name      string
	isFile    bool // or a pipe, so that trying again would change nothing
	canRewind bool
	source    source.Source // nil until it has opened

	// These are the outcome of its last attempt at the store's next ledger.
	failure error
	uphold  func(context.Context) error
	ended   bool
	wasCut  bool
}

func (in *input) isSilent() bool { return in.failure == nil && !in.ended }

func (f *feeder) makeInputs() error {
	if len(f.From) == 0 {
		return fault.New(server.ErrOptions, "the feed has no source")
	}
	for i, origin := range f.From {
		in := &input{Origin: origin, name: fmt.Sprint(i + 1), isFile: origin.Location == "-", canRewind: origin.Location != "-"}
		if root, err := transfer.ParseLocation(origin.Location); err != nil {
			in.isFile = true // it may hold a key, so only its number names it
		} else if root.Scheme != "" {
			in.name += " (" + secret.Origin(root) + ")"
		} else if in.name += " (" + root.Path + ")"; !in.isFile {
			info, err := os.Stat(root.Path)
			in.isFile, in.canRewind = err != nil || !info.IsDir(), err != nil || info.IsDir() || info.Mode().IsRegular()
		}
		if !in.canRewind && len(f.From) > 1 {
			return fault.New(server.ErrOptions, "source %s is a pipe, which cannot be read again, so it must be the only source", in.name)
		}
		f.inputs = append(f.inputs, in)
	}
	return nil
}

func (f *feeder) closeInputs() {
	for _, in := range f.inputs {
		if in.source != nil {
			_ = in.source.Close() // it only drops idle connections
		}
	}
}

// A reading is one input's ledgers from the store's next on. It is a writer.Source for one loop.
type reading struct {
	*input
	ctx    context.Context
	cancel context.CancelFunc
	next   func() (xdr.LedgerCloseMetaView, error, bool)
	stop   func()

	first xdr.LedgerCloseMetaView // nil unless it has been read already
	err   error                   // of opening it, or of reading that ledger
	// mayStick and hasTurn are set if the reading is cut after stuckAfter or turnTime.
	mayStick, hasTurn bool
	store             *store.Store
	isCut, hasEnded   bool
}

// start opens an input if need be. With peek it also waits for the first ledger.
func (f *feeder) start(r *reading, peek bool) {
	if r.source == nil {
		o := f.Source
		o.Header, o.Passphrase, o.Logger = r.Header, (*writer.Writer)(f.store).Passphrase(), f.log
		o.Memory = cmp.Or(f.options.Server.Memory, budget.Default) / int64(len(f.inputs))
		o.Retried = func(error) { f.activity.SourceErrors.Inc() }
		o.Tip = func(ledger uint32) {
			f.tip.Store(ledger)
			f.activity.SourceTip.WithLabelValues().Set(float64(ledger))
		}
		if len(f.inputs) > 1 {
			o.Logger = f.log.With("source", r.name)
		}
		if r.source, r.err = source.Open(r.ctx, r.Location, o); r.err != nil {
			return
		}
	}
	if r.next, r.stop = iter.Pull2(r.source.Ledgers(r.ctx, f.store.Sequence()+1)); peek {
		var more bool
		r.first, r.err, more = r.next()
		r.hasEnded = !more
	}
}

func (r *reading) close() {
	if r.cancel(); r.stop != nil {
		r.stop()
	}
}

// choose returns the best input that has the next ledger, or nil once all have failed or roundTime has passed.
func (f *feeder) choose(ctx context.Context) (best *reading) {
	waiting := slices.DeleteFunc(slices.Clone(f.inputs), func(in *input) bool { return !in.isSilent() })
	// A store that holds ledgers back would otherwise keep choosing a source that is stuck just past its next ledger.
	if i := slices.IndexFunc(waiting, func(in *input) bool { return in.wasCut }); i >= 0 && (*writer.Writer)(f.store).Storage().ConfirmedOnly {
		waiting = slices.Concat(waiting[i+1:], waiting[:i+1])
	}
	several, order := len(f.inputs) > 1, waiting
	var deadline, nextStart <-chan time.Time
	if several {
		deadline = time.After(roundTime)
	}
	var running []*reading
	answers := make(chan *reading)
	defer func() {
		for _, r := range running {
			r.cancel()
		}
		for range running {
			(<-answers).close()
		}
	}()
	isBetter := func(r *reading) bool {
		return best == nil || slices.Index(order, r.input) < slices.Index(order, best.input)
	}
	for due := true; ; {
		if best == nil && len(waiting) > 0 && (due || len(running) == 0) {
			r := &reading{input: waiting[0], store: f.store, mayStick: several && !waiting[0].isFile}
			r.ctx, r.cancel = context.WithCancel(ctx)
			r.wasCut, r.hasTurn = false, r.mayStick && slices.ContainsFunc(f.inputs[:slices.Index(f.inputs, r.input)], func(in *input) bool { return !in.ended })
			running, waiting, nextStart = append(running, r), waiting[1:], time.After(headStart)
			go func() {
				f.start(r, several && f.Until != f.store.Sequence())
				answers <- r
			}()
		}
		if due = false; !slices.ContainsFunc(running, isBetter) {
			return f.noteChoice(best)
		}
		select {
		case <-nextStart:
			due = true
		case <-deadline:
			return f.noteChoice(best)
		case r := <-answers:
			running = slices.DeleteFunc(running, func(other *reading) bool { return other == r })
			if (r.err != nil || r.hasEnded) && ctx.Err() == nil {
				r.failure, r.ended, due = r.err, r.hasEnded, true
				f.noteFailure(r.input)
			} else if r.err == nil && isBetter(r) {
				best, r, deadline = r, best, time.After(headStart)
			}
			if r != nil {
				r.close()
			}
		}
	}
}

func (f *feeder) noteChoice(r *reading) *reading {
	if r != nil && len(f.inputs) > 1 && r.input != f.chosen {
		f.chosen = r.input
		f.log.Info("reading from a source", "source", r.name, "ledger", f.store.Sequence()+1)
	}
	return r
}

// Ledgers implements writer.Source.
func (r *reading) Ledgers(ctx context.Context, _ uint32) iter.Seq2[xdr.LedgerCloseMetaView, error] {
	return func(yield func(xdr.LedgerCloseMetaView, error) bool) {
		defer context.AfterFunc(ctx, r.cancel)()
		if r.first != nil && !yield(r.first, nil) {
			return
		}
		for began, start := time.Now(), r.store.Sequence(); ; {
			raw, more, err := r.wait()
			r.hasEnded, r.isCut = !more, errors.Is(err, context.Canceled) && r.ctx.Err() != nil
			if r.isCut || !more || !yield(raw, err) || err != nil {
				return
			}
			if r.isCut = r.hasTurn && time.Since(began) > turnTime && r.store.Sequence() > start; r.isCut {
				return
			}
		}
	}
}

func (r *reading) wait() (raw xdr.LedgerCloseMetaView, more bool, err error) {
	if r.mayStick {
		defer time.AfterFunc(stuckAfter, r.cancel).Stop()
	}
	raw, err, more = r.next()
	return raw, more, err
}
