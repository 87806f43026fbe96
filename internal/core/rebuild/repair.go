package rebuild

// A repair goes in this order, so that it can be interrupted anywhere:
//
//  1. Before it changes anything, it finds out what the old Pebble can give. It refuses a loss that was not allowed.
//  2. It finds or fetches a sound file for each bucket. If Pebble is sound too, that is all.
//  3. It marks the directory as unfinished, and moves the old Pebble aside.
//  4. It builds the new Pebble. A repair that starts again finds the old one aside, and comes to the same loss.
//  5. The directory becomes a store. Whoever next opens that to write, normally the repair itself, deletes the old Pebble.

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/internal/base/fault"
	"github.com/ledgerstore/ledgerstore/internal/core/version"
	"github.com/ledgerstore/ledgerstore/internal/engine/archive"
	"github.com/ledgerstore/ledgerstore/internal/engine/history"
	"github.com/ledgerstore/ledgerstore/internal/engine/storedir"
)

// A Repair is one call of store.Repair: what it may do, and then what it has done.
type Repair struct {
	Archive                                archive.Files // may be nil
	ToCheckpoint, DropRecords, DropHistory bool
	NoGap                                  bool

	Ledger         uint32
	Fetched        []xdr.Hash
	MergesRerun    int
	Rebuilt        bool
	GivenUp        int
	RecordsDropped bool
	HistoryLost    int
	HistoryFrom    uint32
	NewGap         history.Gap

	dir *version.Directory
	lastKnown
	sound       map[xdr.Hash]soundFile // found without Pebble's help, which may be what is damaged
	mustRebuild bool                   // because the repair goes back or loses something, even if Pebble is sound
}

// Run mends the store in a directory, and returns it open.
func (r *Repair) Run(ctx context.Context, dir *version.Directory) (_ *version.Storage, _ *version.Version, err error) {
	r.dir, r.sound = dir, map[xdr.Hash]soundFile{}
	if err := r.prepare(ctx); err != nil {
		return nil, nil, err
	}
	if dir.Unfinished == storedir.None && !r.mustRebuild {
		s, v, err := dir.LoadAnd(func(s *version.Storage, v *version.Version) error { return r.mendCatalog(ctx, s, v) })
		if !errors.Is(err, fault.ErrCorrupt) {
			return s, v, err
		}
	}
	s, v, err := r.replacePebble(ctx)
	r.Rebuilt = err == nil
	return s, v, err
}

// prepare is steps 1 and 2.
func (r *Repair) prepare(ctx context.Context) (err error) {
	if r.dir.Unfinished != storedir.Repair {
		if err := r.dir.CheckFinished(); err != nil {
			return err
		}
	}
	if r.lastKnown, err = readLastKnown(r.dir); err != nil {
		return err
	}
	newest := cmp.Or(r.last, r.checkpoint)
	if err := r.chooseLedger(); err != nil {
		return err
	}
	if err := r.weighLoss(ctx, &newest.Manifest); err != nil {
		return err
	}
	if err := r.mendBuckets(ctx); err != nil {
		return err
	}
	r.warnOfLoss()
	return r.dir.Stamp()
}

// chooseLedger sets r.last to the ledger that the repair will leave.
func (r *Repair) chooseLedger() error {
	if r.ToCheckpoint && r.last != nil && r.last.Manifest.Trust.Suspicion != nil {
		m := &r.last.Manifest
		r.checkpoint = r.checkpoint.UpTo(min(m.Trust.Settled(m.Ledger()), m.Ledger()-1))
		if r.checkpoint == nil {
			return fault.New(fault.ErrNoSafeLedger, "cannot take %s back: it has no checkpoint from before its suspect ledgers; nothing was changed", r.dir.Path)
		}
	}
	switch {
	case !r.ToCheckpoint && r.last == nil:
		return r.giveUp(errors.New("the record of its last ledger is lost, in Pebble and in the spare manifest"))
	case !r.ToCheckpoint:
	case r.checkpoint == nil:
		return r.giveUp(errors.New("it has kept no checkpoint to go back to"))
	case r.last == nil:
		r.last, r.mustRebuild = &storedir.Spare{Manifest: r.checkpoint.Manifest, Headers: r.checkpoint.Headers}, true
	case r.last.Manifest.Ledger() > r.checkpoint.Manifest.Ledger():
		// Going back undoes ledgers, not the choice of indexes, of a window or of validators, nor the queue of checkpoints.
		later, back := r.last.Manifest, *r.checkpoint
		back.Earlier, back.Manifest.Trust, back.Manifest.Unpublished = nil, later.Trust.BackAt(back.Manifest.Ledger()), later.Unpublished
		if back.Manifest.Indexes, back.Manifest.History = later.Indexes, later.History; later.History != nil {
			back.Manifest.History = later.History.Between(0, back.Manifest.Ledger())
		}
		r.last, r.mustRebuild, r.GivenUp = &back, true, int(later.Ledger()-back.Manifest.Ledger())
	}
	r.Ledger = r.last.Manifest.Ledger()
	return nil
}

// giveUp says why the repair cannot go on, and whether going back is an option.
func (r *Repair) giveUp(cause error) error {
	if r.checkpoint == nil || r.ToCheckpoint {
		return fault.New(fault.ErrUnmendable, "cannot repair %s; nothing was deleted:\n%w", r.dir.Path, cause)
	}
	return fault.New(fault.ErrMustGoBack, "cannot repair %s; nothing was deleted, and its last checkpoint is ledger %d:\n%w",
		r.dir.Path, r.checkpoint.Manifest.Ledger(), cause)
}

// mendCatalog brings the catalog and the futures in line with the sound files. It gives ErrCorrupt if that is not enough.
func (r *Repair) mendCatalog(ctx context.Context, s *version.Storage, v *version.Version) error {
	if err := s.DB.CheckTables(ctx); err != nil {
		return err
	}
	kept := v.Checkpoint.Only(func(c *storedir.Spare) bool {
		mended := r.checkpoint.UpTo(c.Manifest.Ledger())
		return mended != nil && mended.Manifest.Last.Hash == c.Manifest.Last.Hash
	})
	lostCheckpoint := kept != v.Checkpoint
	v.Checkpoint = kept
	var lost []xdr.Hash
	for _, hash := range version.HashesOf(s.FilesOf(v)) {
		b, err := s.Files.Get(hash)
		if err == nil {
			err = b.Verify(ctx)
		}
		if _, found := r.sound[hash]; errors.Is(err, fault.ErrCorrupt) {
			if err = r.adopt(ctx, s, hash); !found {
				lost = append(lost, hash)
			}
		}
		if err != nil {
			return err
		}
	}
	if _, err := s.VerifyPebble(ctx, v); err != nil {
		return err
	}

	// No durable record of the lost outputs may stay, so that their merges run again.
	if r.MergesRerun = len(lost); len(lost) > 0 || lostCheckpoint {
		if err := s.RestartMerges(v, func(output xdr.Hash, _ bool) bool { return !slices.Contains(lost, output) }); err != nil {
			return err
		}
		if err := s.Save(nil, v, 0); err != nil {
			return err
		}
	}
	_, merges := v.Lists.References()
	keepMerges := slices.DeleteFunc(slices.Collect(maps.Values(merges)), func(key buckets.MergeKey) bool {
		output, _ := s.Files.Merged(key)
		return slices.Contains(lost, output)
	})
	// This forgets a sealed ledger's output too, which is quick to merge again.
	return s.Files.Sweep(version.HashesOf(v.NamedFiles()), keepMerges)
}

// replacePebble is steps 3 to 5.
func (r *Repair) replacePebble(ctx context.Context) (*version.Storage, *version.Version, error) {
	if err := r.markUnfinished(); err != nil {
		return nil, nil, err
	}
	p := plan{job: storedir.Repair, ledger: new(*r.last), checkpoint: r.checkpoint, fetch: eachBucket(r.adopt)}
	kept := &p.ledger.Manifest
	if r.RecordsDropped {
		kept.Records = storedir.Records{}
	}
	if kept.HasRecords() || kept.HasPast() {
		if err := r.dir.SetPebbleAside(); err != nil {
			return nil, nil, err
		}
		old, err := openOldPebble(r.dir)
		if err != nil {
			return nil, nil, err
		}
		defer old.close()
		if p.old, err = old.salvageHistory(ctx, kept); err != nil {
			return nil, nil, err
		}
		kept.History = p.old.State
	}
	return p.run(ctx, r.dir)
}

func (r *Repair) markUnfinished() error {
	// What an earlier repair set aside must not be taken for this one's old Pebble.
	if err := r.dir.DropOldPebble(); err != nil {
		return err
	}
	// Until the new manifest is durable, the copies are the only record of the ledger and its checkpoint.
	spare := *r.last
	spare.Serial = r.serial + 1
	if err := r.dir.WriteCheckpoint(r.checkpoint); err != nil {
		return err
	}
	if err := r.dir.WriteSpare(&spare); err != nil {
		return err
	}
	// The other file may hold a ledger that this repair gives up.
	if err := r.dir.RepeatSpare(&spare); err != nil {
		return err
	}
	return r.dir.Begin(storedir.Repair)
}
