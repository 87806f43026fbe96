package source

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/record"
	"github.com/ledgerstore/ledgerstore/internal/base/retry"
	"github.com/ledgerstore/ledgerstore/internal/edge/transfer"
	"github.com/ledgerstore/ledgerstore/store/remote"
)

// maxSearchInterval spaces out the searches for a hole while a lake stands still.
const maxSearchInterval = 10 * time.Minute

// A lake is listed for its tip this often, and for no longer than this.
const tipInterval, tipTimeout = time.Minute, 10 * time.Second

// lake is a SEP-54 data lake.
type lake struct {
	layout
	*opened
	bare      bool         // it has no .config.json
	extension atomic.Int32 // the index in extensions of the last one found
}

func openLake(ctx context.Context, s *opened) (kind, error) {
	l, err := readLayout(ctx, s.tree)
	switch {
	case errors.Is(err, remote.ErrUnavailable):
		return nil, err
	case absent(err) && s.Lake.given():
		return openBareLake(ctx, s)
	case absent(err):
		return nil, fault.New(errors.Join(errOtherKind, fault.ErrNoLakeConfig), "not a data lake: %w", err)
	case err != nil:
		return nil, fault.New(errOtherKind, "not a data lake: %w", err)
	case s.Lake.given() && s.Lake.describe() != l.describe():
		return nil, fmt.Errorf("%s in %s has %s, but %s were given", configName, s.tree, l.describe(), s.Lake.describe())
	}
	if err := s.checkNetwork(s.tree.String(), l.NetworkPassphrase); err != nil {
		return nil, err
	}
	return &lake{layout: l, opened: s}, nil
}

// openBareLake opens a lake that has no configuration. Wrong sizes would make every
// batch look absent, so they are tried on the newest batch if the lake can be listed.
func openBareLake(ctx context.Context, s *opened) (kind, error) {
	l := &lake{layout: layout{LakeSizes: s.Lake}, opened: s, bare: true}
	newest, err := l.newestListed(ctx, transfer.Self)
	if err != nil || newest == 0 {
		return l, nil
	}
	found, err := l.has(ctx, newest)
	if err != nil {
		return nil, err
	}
	if !found {
		return nil, fmt.Errorf("the names of the files in %s do not fit %s", s.tree, s.Lake.describe())
	}
	return l, nil
}

func readLayout(ctx context.Context, tree *remote.Tree) (layout, error) {
	file, err := tree.Open(ctx, configName)
	if err != nil {
		return layout{}, err
	}
	defer file.Close()
	data, err := transfer.ReadAll(file, maxConfigSize)
	var l layout
	if err == nil {
		l, err = parseLayout(data)
	}
	if err != nil {
		return layout{}, fmt.Errorf("%s in %s: %w", configName, tree, err)
	}
	return l, nil
}

// absent takes a 403 for a 404, which is how a bucket that cannot be listed says it.
func absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, remote.ErrForbidden)
}

func (l *lake) fill(ctx context.Context, from uint32, out *feed) error {
	batches, err := newBatchReader(l, max(from, firstLedger), out)
	if err != nil {
		return err
	}
	defer batches.close()
	if l.Tip != nil {
		var watcher sync.WaitGroup
		defer watcher.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		watcher.Go(func() { l.watchTip(ctx) })
	}
	// A lake that lacks the very first batch may start later, so it is searched at once.
	for firstSearch := time.Duration(0); batches.next <= math.MaxUint32; firstSearch = l.patience {
		if err := l.await(ctx, batches, firstSearch); err != nil {
			return err
		}
	}
	return nil
}

// watchTip lists the lake now and then, since far from the tip the downloads do not show where it is.
// It ends if the lake cannot be listed.
func (l *lake) watchTip(ctx context.Context) {
	for {
		listing, cancel := context.WithTimeout(ctx, tipTimeout)
		newest, err := l.newestListed(listing, transfer.Self)
		cancel()
		if _, last := l.span(newest); newest > 0 {
			l.sawTip(last, false)
		}
		if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, remote.ErrForbidden) || retry.Sleep(ctx, tipInterval) != nil {
			return
		}
	}
}

// await passes on the rest of the next batch, however long it takes to appear.
// While it is absent, await searches for later ones: after firstSearch, then ever less often.
func (l *lake) await(ctx context.Context, batches *batchReader, firstSearch time.Duration) error {
	var (
		down     = l.newOutage()
		interval = l.patience
		searchAt = time.Now().Add(firstSearch)
		flaw     error     // a hole or damage, which an upload under way would also look like
		flawAt   time.Time // when to believe it
	)
	suspect := func(err error) {
		if flaw == nil {
			l.retrying(err)
			l.Logger.Warn("the lake may be faulty; giving it a moment", "error", err)
			flawAt = time.Now().Add(l.patience)
		}
		flaw = err
	}
	for {
		lastChance := flaw != nil && time.Now().After(flawAt)
		err := batches.read(ctx)
		next := uint32(batches.next)
		switch {
		case err == nil:
			down.over()
			return nil
		case errors.Is(err, errUnfinished):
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
			return err
		}

		switch {
		case err != nil:
			err = down.Failed(ctx, err)
		case lastChance:
			err = flaw
		default:
			down.over()
			err = retry.Sleep(ctx, l.Poll)
		}
		if err != nil {
			return err
		}
	}
}
