package store

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/base/kv"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

// RepairOptions are the settings of [RepairWith].
type RepairOptions struct {
	// Archive, unless nil, is where damaged buckets are fetched from.
	Archive Archive
	// ToCheckpoint takes the store back to its last checkpoint, and so gives up the ledgers after it.
	ToCheckpoint bool
	// DropRecords lets the repair drop all of the node's own records if it cannot keep exactly those that the ledger
	// committed. Without it, such a repair gives ErrCorrupt and changes nothing.
	DropRecords bool
	// DropHistory does the same for the past ledgers that are older than damage which the repair cannot bridge.
	DropHistory bool
}

// RepairStats say what [Repair] has done.
type RepairStats struct {
	Ledger uint32
	// Fetched are the buckets that came from the archive.
	Fetched []xdr.Hash
	// MergesRerun is the number of merges whose output was lost.
	MergesRerun int
	// Rebuilt reports whether Pebble was made anew from the buckets. That drops a ledger that was sealed but not committed.
	Rebuilt bool
	// GivenUp is the number of committed ledgers after Ledger that [RepairOptions.ToCheckpoint] has dropped.
	GivenUp int
	// RecordsDropped reports whether [RepairOptions.DropRecords] had to be used.
	RecordsDropped bool
	// HistoryLost is the number of past ledgers that [RepairOptions.DropHistory] has dropped. Unless it is zero,
	// HistoryFrom is the oldest ledger that is left.
	HistoryLost int
	HistoryFrom uint32
	// HistoryGaps are the ledgers whose history was in a part of Pebble's log that is lost. Older ones are kept.
	HistoryGaps []Gap
}

// Repair mends the store in dir, which must not be open, and is durable on return. It fetches damaged buckets from
// archive, which may be nil, runs again the merges whose output is lost, and rebuilds Pebble if that is damaged.
// It keeps every committed ledger, the node's own records, and all history that was not in a lost log. What it
// cannot mend gives ErrCorrupt, and nothing is deleted then. If it is interrupted, run it again.
func Repair(ctx context.Context, dir string, archive Archive, o *Options) (RepairStats, error) {
	return RepairWith(ctx, dir, RepairOptions{Archive: archive}, o)
}

// RepairWith is [Repair] with the choice of giving up what cannot be mended.
func RepairWith(ctx context.Context, dir string, how RepairOptions, o *Options) (RepairStats, error) {
	site, err := lock(dir, o, storedir.Repair)
	if err != nil {
		return RepairStats{}, err
	}
	r := &repairer{site: site, how: how, sound: map[xdr.Hash]soundFile{}}
	s, err := site.handOver(r.run(ctx))
	if err != nil {
		return r.stats, err
	}
	err = s.finishMerges(ctx)
	return r.stats, cmp.Or(err, s.Close())
}

// A repairer mends the store at a site.
type repairer struct {
	*site
	remains
	how   RepairOptions
	stats RepairStats
	sound map[xdr.Hash]soundFile // found without Pebble's help, which may be what is damaged

	mustRebuild bool // because the repair goes back or loses something, even if Pebble is sound
}

func (r *repairer) run(ctx context.Context) (_ *Store, err error) {
	if r.dir.Unfinished != storedir.Repair {
		if err := r.checkFinished(); err != nil {
			return nil, err
		}
	}
	if r.remains, err = r.salvage(); err != nil {
		return nil, err
	}
	newest := cmp.Or(r.last, r.checkpoint)
	if r.mustRebuild, err = r.chooseLedger(); err != nil {
		return nil, err
	}
	if err := r.weighLoss(ctx, &newest.Manifest); err != nil {
		return nil, err
	}
	if err := r.mendBuckets(ctx); err != nil {
		return nil, err
	}
	r.warnOfLoss()
	if err := r.dir.Stamp(); err != nil {
		return nil, err
	}
	if r.dir.Unfinished == storedir.None && !r.mustRebuild {
		if s, err := r.keepPebble(ctx); !errors.Is(err, ErrCorrupt) {
			return s, err
		}
	}
	return r.rebuildPebble(ctx)
}

// chooseLedger sets r.last to the ledger that the repair will leave.
func (r *repairer) chooseLedger() (goesBack bool, err error) {
	switch {
	case !r.how.ToCheckpoint && r.last == nil:
		return false, r.giveUp(errors.New("the record of its last ledger is lost, in Pebble and in the spare manifest"))
	case !r.how.ToCheckpoint:
	case r.checkpoint == nil:
		return false, r.giveUp(errors.New("it has kept no checkpoint to go back to"))
	case r.last == nil:
		r.last, goesBack = r.checkpoint, true
	case r.last.Manifest.Ledger() > r.checkpoint.Manifest.Ledger():
		r.checkpoint.Manifest.Indexes = r.last.Manifest.Indexes // going back undoes ledgers, not the choice of indexes
		r.stats.GivenUp = int(r.last.Manifest.Ledger() - r.checkpoint.Manifest.Ledger())
		r.last, goesBack = withHistoryOf(r.last, r.checkpoint), true
	}
	r.stats.Ledger = r.last.Manifest.Ledger()
	return goesBack, nil
}

// giveUp says why the repair cannot go on, and whether going back is an option.
func (r *repairer) giveUp(cause error) error {
	if r.checkpoint == nil || r.how.ToCheckpoint {
		return fault.New(fault.ErrUnmendable, "cannot repair %s; nothing was deleted:\n%w", r.dir.Path, cause)
	}
	return fault.New(fault.ErrMustGoBack, "cannot repair %s; nothing was deleted, and its last checkpoint is ledger %d:\n%w",
		r.dir.Path, r.checkpoint.Manifest.Ledger(), cause)
}

// keepPebble brings the catalog and the futures in line with the sound files. It gives ErrCorrupt if that is not enough.
func (r *repairer) keepPebble(ctx context.Context) (*Store, error) {
	e, err := r.attach(kv.Config{})
	if err != nil {
		return nil, err
	}
	h, err := r.mendCatalog(ctx, e)
	if err != nil {
		return nil, e.abandon(err)
	}
	return e.start(h)
}

func (r *repairer) mendCatalog(ctx context.Context, e *engine) (*head, error) {
	h, err := e.loadHead()
	if err != nil {
		return nil, err
	}
	if err := e.db.CheckTables(ctx); err != nil {
		return nil, err
	}
	if r.checkpoint == nil {
		h.checkpoint = nil
	}
	var lost []xdr.Hash
	for _, hash := range hashesOf(e.allFilesOf(h)) {
		b, err := e.buckets.Get(hash)
		if err == nil {
			err = b.Verify(ctx)
		}
		if _, found := r.sound[hash]; errors.Is(err, ErrCorrupt) {
			if err = r.adopt(ctx, e, hash); !found {
				lost = append(lost, hash)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	if err := e.verifyPebble(ctx, h, new(VerifyStats)); err != nil {
		return nil, err
	}
	r.stats.MergesRerun = len(lost)
	return e.forgetOutputs(h, lost)
}

// forgetOutputs leaves no durable record of the lost outputs, so that their merges run again, nor of a lost checkpoint.
func (e *engine) forgetOutputs(h *head, lost []xdr.Hash) (_ *head, err error) {
	if len(lost) > 0 || h.checkpoint != e.savedCheckpoint {
		m := *h.Manifest
		if err := m.Lists.Restart(e.buckets, m.Ledger(), func(output xdr.Hash, _ bool) bool { return !slices.Contains(lost, output) }); err != nil {
			return nil, err
		}
		if h, err = e.amend(h, m); err != nil {
			return nil, err
		}
	}
	_, merges := h.Lists.References()
	var keepMerges []buckets.MergeKey
	for _, key := range merges {
		if output, _ := e.buckets.Merged(key); !slices.Contains(lost, output) {
			keepMerges = append(keepMerges, key)
		}
	}
	// This forgets a sealed ledger's output too, which is quick to merge again.
	return h, e.buckets.Sweep(hashesOf(h.namedFiles()), keepMerges)
}

func (r *repairer) rebuildPebble(ctx context.Context) (*Store, error) {
	// What an earlier repair set aside must not be taken for this one's old Pebble.
	if err := r.dir.DropOldPebble(); err != nil {
		return nil, err
	}
	// Until the new manifest is durable, the copies are the only record of the ledger and its checkpoint.
	spare := *r.last
	spare.Serial = r.serial + 1
	if err := r.dir.WriteCheckpoint(r.checkpoint); err != nil {
		return nil, err
	}
	if err := r.dir.WriteSpare(&spare); err != nil {
		return nil, err
	}
	// The other file may hold a ledger that this repair gives up.
	if err := r.dir.RepeatSpare(&spare); err != nil {
		return nil, err
	}
	if err := r.dir.Begin(storedir.Repair); err != nil {
		return nil, err
	}
	b, h, err := r.buildAnew(ctx)
	if err != nil {
		return nil, err
	}
	r.stats.Rebuilt = true
	return b.start(h)
}
