package source

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"math"
	"sync/atomic"
	"time"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/internal/remote"
)

// maxSearchInterval spaces out the searches for a hole while a lake stands still.
const maxSearchInterval = 10 * time.Minute

// lake is a SEP-54 data lake.
type lake struct {
	layout
	tree      *remote.Tree
	options   Options
	extension atomic.Int32 // the index in extensions of the last one found
}

func openLake(ctx context.Context, tree *remote.Tree, o Options) (Source, error) {
	l, err := readLayout(ctx, tree)
	if errors.Is(err, remote.ErrUnavailable) {
		return nil, err
	}
	if err != nil {
		return nil, otherKind{fmt.Errorf("not a data lake: %w", err)}
	}
	if err := o.checkNetwork(tree, l.NetworkPassphrase); err != nil {
		return nil, err
	}
	return &lake{layout: l, tree: tree, options: o}, nil
}

func readLayout(ctx context.Context, tree *remote.Tree) (layout, error) {
	file, err := tree.Open(ctx, configName)
	if err != nil {
		return layout{}, err
	}
	defer file.Close()
	data, err := remote.ReadAll(file, maxConfigSize)
	var l layout
	if err == nil {
		l, err = parseLayout(data)
	}
	if err != nil {
		return layout{}, fmt.Errorf("%s in %s: %w", configName, tree, err)
	}
	return l, nil
}

func (l *lake) Close() error { return l.tree.Close() }

// absent takes a 403 for a 404, which is how a bucket that cannot be listed says it.
func absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, remote.ErrForbidden)
}

func (l *lake) Ledgers(ctx context.Context, from uint32) iter.Seq2[xdr.LedgerCloseMetaView, error] {
	from = max(from, firstLedger)
	return ledgers(ctx, func(ctx context.Context, emit func(xdr.LedgerCloseMetaView) error) error {
		batches, err := newBatchReader(l)
		if err != nil {
			return err
		}
		defer batches.close()
		// A lake that lacks the very first batch may start later, so it is searched at once.
		var firstSearch time.Duration
		for next := uint64(from); next <= math.MaxUint32; firstSearch = l.options.Patience {
			metas, err := l.await(ctx, batches, uint32(next), firstSearch)
			if err != nil {
				return err
			}
			for _, meta := range metas {
				if err := emit(meta); err != nil {
					return err
				}
			}
			next += uint64(len(metas))
		}
		return nil
	})
}

// await returns the ledgers from next to the end of its batch, however long they take to appear.
// While they are absent it searches for later ones: after firstSearch, then ever less often.
func (l *lake) await(ctx context.Context, batches *batchReader, next uint32, firstSearch time.Duration) ([]xdr.LedgerCloseMetaView, error) {
	var (
		down     = outage{Options: l.options}
		interval = l.options.Patience
		searchAt = time.Now().Add(firstSearch)
		fault    error     // a hole or damage, which an upload under way would also look like
		faultAt  time.Time // when to believe it
	)
	suspect := func(err error) {
		if fault == nil {
			l.options.Logger.Warn("the lake may be faulty; giving it a moment", "error", err)
			faultAt = time.Now().Add(l.options.Patience)
		}
		fault = err
	}
	for {
		lastChance := fault != nil && time.Now().After(faultAt)
		metas, err := batches.read(ctx, next)
		switch {
		case err == nil:
			down.over()
			return metas, nil
		case errors.Is(err, errDamaged):
			suspect(err)
			err = nil
		case absent(err) && fault == nil && !time.Now().Before(searchAt):
			var gone *GoneError
			if gone, err = l.findHole(ctx, next); gone != nil {
				suspect(gone)
			} else if err == nil {
				err = l.logWait(ctx, next)
				searchAt = time.Now().Add(interval)
				interval = min(2*interval, maxSearchInterval)
			}
		case absent(err):
			err = nil
		case !errors.Is(err, remote.ErrUnavailable):
			return nil, err
		}

		switch {
		case err != nil:
			err = down.endure(ctx, err)
		case lastChance:
			err = fault
		default:
			down.over()
			err = remote.Sleep(ctx, l.options.Poll)
		}
		if err != nil {
			return nil, err
		}
	}
}
