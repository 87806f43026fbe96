package source

import (
	"context"
	"errors"
	"math"
	"strings"

	"github.com/ledgerstore/ledgerstore/internal/edge/transfer"
	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
	"github.com/ledgerstore/ledgerstore/store/remote"
)

// listLimit leaves room for the files that sort before a lake's newest entry.
const listLimit = 100

// findHole returns the facts if the lake holds a batch after needed's, which is absent.
// It returns nil if needed is just the next ledger to come.
func (l *lake) findHole(ctx context.Context, needed uint32) (*GoneError, error) {
	// Lapsed credentials and unmounted disks make everything look absent.
	if _, err := readLayout(ctx, l.tree); err != nil && !l.bare {
		return nil, err
	}
	missing := l.batchOf(needed)
	held, err := l.newestListed(ctx, transfer.Self)
	if err != nil && !errors.Is(err, remote.ErrUnavailable) {
		held, err = l.probeAfter(ctx, missing)
	}
	if err != nil || held <= missing {
		return nil, err
	}
	// Bisect for a batch that is held right after one that is not.
	for held-missing > 1 {
		middle := missing + (held-missing)/2
		found, err := l.has(ctx, middle)
		switch {
		case err != nil:
			return nil, err
		case found:
			held = middle
		default:
			missing = middle
		}
	}
	resumes, _ := l.span(held)
	return &GoneError{l.tree.String(), needed, resumes, archive.Checkpoint(resumes - 1)}, nil
}

// newestListed returns the newest batch under dir, or zero if there is none.
func (l *lake) newestListed(ctx context.Context, dir string) (uint32, error) {
	names, err := l.tree.List(ctx, dir, listLimit)
	if err != nil {
		return 0, err
	}
	for _, name := range names {
		first, ok := firstInName(name)
		partition, isPartition := strings.CutSuffix(name, "/")
		switch {
		case ok && !isPartition:
			return l.batchOf(first), nil
		case ok && dir == transfer.Self:
			if batch, err := l.newestListed(ctx, partition); batch > 0 || err != nil {
				return batch, err
			}
		}
	}
	return 0, nil
}

// probeAfter returns a batch after missing, or zero if it finds none. Each probe goes half as far
// again as the last, so it finds any run of batches that is at least half as long as the gap before it.
func (l *lake) probeAfter(ctx context.Context, missing uint32) (uint32, error) {
	farthest := uint64(l.batchOf(math.MaxUint32) - missing)
	for gap := uint64(1); gap <= farthest; gap += max(gap/2, 1) {
		batch := missing + uint32(gap)
		if found, err := l.has(ctx, batch); found || err != nil {
			return batch, err
		}
	}
	return 0, nil
}

// logWait says why needed is absent from a lake that has no later batch. At its tip it would have the batch before.
func (l *lake) logWait(ctx context.Context, needed uint32) (err error) {
	batch, atTip := l.batchOf(needed), true
	if first, _ := l.span(batch); first > firstLedger {
		atTip, err = l.has(ctx, batch-1)
	}
	switch {
	case err != nil:
	case atTip:
		l.Logger.Info("waiting for the lake's next batch", "ledger", needed)
	case l.bare:
		l.Logger.Warn("the lake has neither the next batch nor the one before; waiting for it. Check its location, its two sizes and the credentials",
			"batch", l.stem(batch))
	default:
		l.Logger.Warn(behindWarning, "needed", needed)
	}
	return err
}

func (l *lake) has(ctx context.Context, batch uint32) (bool, error) {
	for _, extension := range extensions {
		if found, err := l.tree.Has(ctx, l.stem(batch)+extension); found || err != nil && !absent(err) {
			return found, err
		}
	}
	return false, nil
}
