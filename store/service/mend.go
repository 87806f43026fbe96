package service

// This file has the two ways in which Run mends its store: a jump over ledgers that no source has, and a repair.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"regexp"
	"slices"
	"time"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/retry"
	"github.com/ledgerstore/ledgerstore/internal/core/rebuild"
	"github.com/ledgerstore/ledgerstore/internal/core/version"
	"github.com/ledgerstore/ledgerstore/internal/core/writer"
	"github.com/ledgerstore/ledgerstore/internal/edge/activity"
	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
	"github.com/ledgerstore/ledgerstore/store"
	"github.com/ledgerstore/ledgerstore/store/remote"
	"github.com/ledgerstore/ledgerstore/store/source"
)

const (
	// mostCheckpointsTried bounds the search in an archive that lacks some.
	mostCheckpointsTried = 16
	// gapTime is how long a store that keeps history waits for a source that is down, before it jumps.
	gapTime = 10 * time.Minute
	// failingDiskTime is the time within which the same damage must not come twice.
	failingDiskTime = time.Hour
	resetCheckEvery = time.Minute
	// ledgerTime is the usual time between two ledgers.
	ledgerTime = 5 * time.Second
)

var errKeepsAll = errors.New("the store keeps all history, so it does not jump by itself")

// retention returns the history's setting, which the feed may not have stored yet.
func (f *feeder) retention() store.Retention {
	history, _ := f.store.History() // a store that fails here fails the next step too
	return *cmp.Or(f.KeepHistory, &history.Keep)
}

// mayJump gives a source that is down or wrong some time to come back, since it might spare the history a gap.
func (f *feeder) mayJump() bool {
	if f.plan == nil || f.plan.OpenArchive == nil {
		return false
	}
	mayHaveIt := func(in *input) bool {
		return !in.ended && !errors.Is(in.failure, source.ErrGone) && !errors.Is(in.failure, fault.ErrGap)
	}
	return !slices.ContainsFunc(f.inputs, func(in *input) bool { return in.uphold != nil }) &&
		(f.retention() == store.Retention{} || !slices.ContainsFunc(f.inputs, mayHaveIt) || time.Since(f.advanced) > gapTime)
}

// nearestLedgers returns the first ledgers after a gap that any source is known to have, or nil.
func (f *feeder) nearestLedgers() (nearest *source.GoneError) {
	for _, in := range f.inputs {
		gone, _ := errors.AsType[*source.GoneError](in.failure)
		if gap, ok := errors.AsType[fault.Gap](in.failure); ok {
			gone = &source.GoneError{Source: in.name, Needed: f.store.Sequence() + 1, Resumes: gap.Resumes, Checkpoint: archive.Checkpoint(gap.Resumes - 1)}
		}
		if gone != nil && in.canRewind && (nearest == nil || gone.Resumes < nearest.Resumes) {
			nearest = gone
		}
	}
	return nearest
}

// landing returns the checkpoint to jump to. That is the one which the source suggests, unless the history would keep
// ledgers that the source has before it. A server drops its oldest ledgers as it goes, so the landing allows for a delay.
func landing(gone *source.GoneError, keep store.Retention, delay time.Duration) uint32 {
	earliest := int64(gone.Resumes) - 1 + int64(delay/ledgerTime)
	if !keep.All {
		window := max(int64(keep.Ledgers), int64(keep.Age/ledgerTime))
		earliest = max(earliest, int64(gone.Checkpoint)-window-(archive.CheckpointSize-1))
	}
	return archive.Checkpoint(uint32(min(earliest, int64(gone.Checkpoint))))
}

// landingForOperator gives a person an hour to act, or an eighth of the source's ledgers if that is less.
func landingForOperator(gone *source.GoneError, keep store.Retention) uint32 {
	return landing(gone, keep, min(time.Hour, time.Duration(gone.Checkpoint+1-gone.Resumes)/8*ledgerTime))
}

// jump takes the store to a checkpoint from which a source can go on: its landing, or else the nearest that the
// archive has.
func (f *feeder) jump(ctx context.Context, gone *source.GoneError) error {
	keep := f.retention()
	if keep.All {
		return fmt.Errorf("%w; give --from a source that has ledger %d, or stop this process and run `ledgerstore jump --ledger %d`", errKeepsAll, gone.Needed, landingForOperator(gone, keep))
	}
	f.activity.Busy.Store(new("looking for a checkpoint to jump to"))
	defer f.activity.Busy.Store(nil)
	files, err := f.plan.OpenArchive(ctx)
	if err != nil {
		return err
	}
	defer files.Close()
	newest, err := archive.Fetch(ctx, files, archive.NewestStatePath, archive.ReadState)
	if err != nil {
		return err
	}
	best, last := landing(gone, keep, 2*f.jumpTook), cmp.Or(f.Until, math.MaxUint32)
	candidates := []uint32{best}
	for ledger := archive.Checkpoint(min(best, newest.Ledger+1, last)) - archive.CheckpointSize; ledger < best && len(candidates) < mostCheckpointsTried; ledger -= archive.CheckpointSize {
		candidates = append(candidates, ledger)
	}
	for _, ledger := range append(candidates, gone.Checkpoint, newest.Ledger) {
		if ledger+1 < gone.Resumes || ledger > last {
			continue
		}
		f.activity.Busy.Store(new(fmt.Sprint("jumping to ledger ", ledger)))
		from, began := f.store.Sequence(), time.Now()
		if err = f.store.Jump(f.measuring(ctx), store.Checkpoint{Archive: files, Ledger: ledger}, store.JumpOptions{}); err == nil {
			f.jumpTook = time.Since(began)
			f.log.Warn("jumped over ledgers that no source has", "from", from, "to", ledger)
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return cmp.Or(err, fmt.Errorf("the archive has no checkpoint from which the source can go on; its newest is ledger %d", newest.Ledger))
}

// watchForReset asks the archive why a source is behind the store, which would otherwise wait for it for months.
func (v *Service) watchForReset(ctx context.Context, p *Plan) error {
	w := (*writer.Writer)(v.store)
	for pause := checkEvery; retry.Sleep(ctx, pause) == nil; {
		if tip := v.tip.Load(); tip == 0 || tip >= w.Sequence() {
			pause = checkEvery
			continue
		}
		pause = resetCheckEvery
		err := w.Reading(ctx, func(ctx context.Context, last *version.Version) error {
			files, err := p.OpenArchive(ctx)
			if err != nil {
				return err
			}
			defer files.Close()
			_, err = rebuild.Checkpoint{Archive: files}.PlanJump(ctx, w.Storage(), last)
			return err
		})
		if errors.Is(err, fault.ErrReset) {
			v.activity.Stopped.Store(&activity.Stop{Reason: obstacleOf(err), IsFault: true})
			v.log.Error("the network has been reset; to follow it, run with a new --dir", "error", err)
		}
	}
	return nil
}

// repairs remembers when each damage was last repaired.
type repairs map[string]time.Time

var bucketName = regexp.MustCompile(`bucket-[0-9a-f]{64}`)

// repair mends a closed store if that gives up nothing. Otherwise it returns the damage, and why it stays.
func (v *Service) repair(ctx context.Context, p *Plan, damage error, done repairs) error {
	// A rebuilt Pebble has new names for its files, so all damage but a bucket's counts as the same.
	which := bucketName.FindString(damage.Error())
	if since := time.Since(done[which]); since < failingDiskTime {
		return fault.New(fault.ErrFailingDisk, "%w\nThe same damage was repaired %v ago, so the disk may be failing", damage, since.Round(time.Second))
	}
	v.log.Error("the store is damaged; repairing it", "error", damage)
	v.activity.Busy.Store(new("repairing"))
	defer v.activity.Busy.Store(nil)
	var stats store.RepairStats
	err := v.retryWhileDown(ctx, func(ctx context.Context) error {
		var from store.Archive
		if p.OpenArchive != nil {
			files, err := p.OpenArchive(ctx)
			if err != nil {
				return err
			}
			defer files.Close()
			from = files
		}
		return v.afterReaders(ctx, p, func() (err error) {
			stats, err = store.Repair(v.measuring(ctx), p.Dir, from, &p.Store, store.NothingAtAll)
			if errors.Is(err, remote.ErrUnavailable) {
				v.activity.Busy.Store(new("repairing, which waits for the archive to come back"))
			}
			return err
		})
	})
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("%w\n%w", damage, err)
	}
	if done[which] = time.Now(); err == nil {
		v.activity.Repairs.Inc()
		v.log.Warn("repaired the store", "ledger", stats.Ledger, "fetched", len(stats.Fetched), "rebuilt", stats.Rebuilt)
	}
	return err
}
