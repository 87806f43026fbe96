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

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/record"
	"github.com/ledgerstore/ledgerstore/store/remote"
)

// maxSearchInterval spaces out the searches for a hole while a lake stands still.
const maxSearchInterval = 10 * time.Minute

// lake is a SEP-54 data lake.
type lake struct {
	layout
	tree      *remote.Tree
	options   Options
	bare      bool         // it has no .config.json
	extension atomic.Int32 // the index in extensions of the last one found
}

// ErrNoLakeConfig marks a location that has no .config.json. If it is a lake, Options.Lake can open it.
var ErrNoLakeConfig = errors.New("the lake has no " + configName)

func openLake(ctx context.Context, tree *remote.Tree, o Options) (Source, error) {
	l, err := readLayout(ctx, tree)
	switch {
	case errors.Is(err, remote.ErrUnavailable):
		return nil, err
	case absent(err) && o.Lake.given():
		return openBareLake(ctx, tree, o)
	case absent(err):
		return nil, otherKind{fault.New(ErrNoLakeConfig, "not a data lake: %w", err)}
	case err != nil:
		return nil, otherKind{fmt.Errorf("not a data lake: %w", err)}
	case o.Lake.given() && o.Lake.describe() != l.describe():
		return nil, fmt.Errorf("%s in %s has %s, but %s were given", configName, tree, l.describe(), o.Lake.describe())
	}
	if err := o.checkNetwork(tree.String(), l.NetworkPassphrase); err != nil {
		return nil, err
	}
	return &lake{layout: l, tree: tree, options: o}, nil
}

// openBareLake opens a lake that has no configuration. Wrong sizes would make every
// batch look absent, so they are tried on the newest batch if the lake can be listed.
func openBareLake(ctx context.Context, tree *remote.Tree, o Options) (Source, error) {
	l := &lake{layout: layout{LakeSizes: o.Lake}, tree: tree, options: o, bare: true}
	newest, err := l.newestListed(ctx, remote.Self)
	if err != nil || newest == 0 {
		return l, nil
	}
	found, err := l.has(ctx, newest)
	if err != nil {
		return nil, err
	}
	if !found {
		return nil, fmt.Errorf("the names of the files in %s do not fit %s", tree, o.Lake.describe())
	}
	return l, nil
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
			for _, meta := range metas {
				if err := emit(meta); err != nil {
					return err
				}
			}
			if err != nil {
				return err
			}
			next += uint64(len(metas))
		}
		return nil
	})
}

// await returns the ledgers from next to the end of its batch, however long they take to appear.
// While they are absent it searches for later ones: after firstSearch, then ever less often.
// Some ledgers may come with an error, as from [batchReader.read].
func (l *lake) await(ctx context.Context, batches *batchReader, next uint32, firstSearch time.Duration) ([]xdr.LedgerCloseMetaView, error) {
	var (
		down     = outage{Options: l.options}
		interval = l.options.Patience
		searchAt = time.Now().Add(firstSearch)
		flaw     error     // a hole or damage, which an upload under way would also look like
		flawAt   time.Time // when to believe it
	)
	suspect := func(err error) {
		if flaw == nil {
			l.options.Logger.Warn("the lake may be faulty; giving it a moment", "error", err)
			flawAt = time.Now().Add(l.options.Patience)
		}
		flaw = err
	}
	for {
		lastChance := flaw != nil && time.Now().After(flawAt)
		metas, err := batches.read(ctx, next)
		switch {
		case err == nil:
			down.over()
			return metas, nil
		case errors.Is(err, errDamaged):
			suspect(err)
			err = nil
		case absent(err) && flaw == nil && !time.Now().Before(searchAt):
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
		case !errors.Is(err, remote.ErrUnavailable) && !errors.Is(err, record.ErrReplaced):
			return metas, err
		}

		switch {
		case err != nil:
			err = down.endure(ctx, err)
		case lastChance:
			err = flaw
		default:
			down.over()
			err = remote.Sleep(ctx, l.options.Poll)
		}
		if err != nil {
			return nil, err
		}
	}
}
