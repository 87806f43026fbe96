package bucketlist

import (
	"context"
	"errors"
	"fmt"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/futurebucket"
	"github.com/ledgerstore/ledgerstore/internal/base/pace"
)

// Running is a pair of lists with their futures. Copies share the futures that they have in common.
type Running struct {
	Pair
	futures [len(Kinds)][Levels]*futurebucket.FutureBucket // nil until Start
	pacer   *pace.Pacer
}

// Start starts each merge that the lists describe and that is not running yet. The merges stop when ctx ends.
//
// Each merge takes several MiB, so those that start together run one after another. The shallower ones go first, since
// they are due sooner and are together only a third of the next one's size.
func (r *Running) Start(ctx context.Context, dir *buckets.Dir, pacer *pace.Pacer, version uint32) error {
	r.pacer = pacer
	for _, kind := range Kinds {
		inTurn := ctx
		for level := 1; level < Levels; level++ {
			if r.futures[kind][level] != nil {
				continue
			}
			future, err := futurebucket.FromSnapshot(r.Pair[kind][level].Next)
			if err == nil {
				err = future.MakeLive(pacer.AtLevel(inTurn, level), dir, nil, MergeOptions(level, version))
			}
			if err != nil {
				return fmt.Errorf("%v: %w", Place{kind, level, "next"}, err)
			}
			if r.futures[kind][level] = future; r.Pair[kind][level].Next.State == futurebucket.StateHashInputs {
				inTurn = pace.After(ctx, func(ctx context.Context) { _, _ = future.Resolve(ctx) }) // its own level reports a failure
			}
		}
	}
	return nil
}

// Finish waits for every merge. It returns the errors of those that failed.
func (r *Running) Finish(ctx context.Context) (err error) {
	for _, kind := range Kinds {
		for level, future := range r.futures[kind] {
			if future != nil && future.IsLive() {
				_, failure := r.await(ctx, kind, level)
				err = errors.Join(err, failure)
			}
		}
	}
	return err
}

// Merging returns the number of merges that have not finished.
func (r *Running) Merging() (n int) {
	for _, futures := range r.futures {
		for _, future := range futures {
			if future != nil && future.IsLive() && !future.IsReady() {
				n++
			}
		}
	}
	return n
}

// await waits for the merge into a level, which Start must have made live, and returns its output.
func (r *Running) await(ctx context.Context, kind Kind, level int) (*buckets.Bucket, error) {
	output, err := r.futures[kind][level].Resolve(ctx)
	if err != nil {
		return nil, fmt.Errorf("%v: %w", Place{kind, level, "next"}, err)
	}
	return output, nil
}

// resolve is await that also records the output.
func (r *Running) resolve(ctx context.Context, kind Kind, level int) (*buckets.Bucket, error) {
	output, err := r.await(ctx, kind, level)
	if err == nil {
		r.Pair[kind][level].Next = outputOf(output.Hash())
	}
	return output, err
}

// Spill moves one list's buckets down for the given ledger, waiting for the merges that are due. The new merges are
// only described, so that nothing runs for a ledger that never commits; level 0's is left to the caller.
func (r *Running) Spill(ctx context.Context, dir *buckets.Dir, kind Kind, ledger uint32) error {
	if err := r.settleClear(dir, kind, ledger); err != nil {
		return err
	}
	list, before := &r.Pair[kind], r.Pair[kind].Buckets()
	for level := Levels - 1; level >= 1; level-- {
		future := r.futures[kind][level]
		if !Spills(ledger, level-1) {
			// Looking early reports a failed merge long before its output is due.
			if list[level].Next.State == futurebucket.StateHashInputs && future.IsReady() {
				if _, err := r.resolve(ctx, kind, level); err != nil {
					return err
				}
			}
			continue
		}
		if !future.IsClear() {
			restore := r.pacer.Favour(level)
			output, err := r.resolve(ctx, kind, level)
			if restore(); err != nil {
				return err
			}
			list[level].Curr = Hash(output.Hash())
		}
		list[level-1].Snap, list[level-1].Curr = list[level-1].Curr, Hash{}
		var shadows buckets.Shadows
		m, err := r.pending(protocolsIn(dir), ledger, kind, level)
		if err == nil && m.legacy {
			// The shadows are the levels above the one that spills, as they stood before this ledger.
			shadows, err = m.shadowsAmong(protocolsIn(dir), before[:2*(level-1)])
		}
		if err != nil {
			return err
		}
		list[level].Next, r.futures[kind][level] = m.snapshot(shadows), nil
	}
	return nil
}

// settleClear deals with legacy merges of which a format 1 store has no record. If such a merge had nothing to do, its
// output is the level's curr. That is recorded now, because once new ledgers fill the levels above, it would seem to
// have had shadows. Any other is lost, and the ledger in which it is due is refused.
func (r *Running) settleClear(dir *buckets.Dir, kind Kind, ledger uint32) error {
	for level := 1; level < Levels; level++ {
		next := &r.Pair[kind][level].Next
		if next.State != futurebucket.StateClear {
			continue
		}
		switch m, err := r.pending(protocolsIn(dir), ledger-1, kind, level); {
		case err != nil:
			return err
		case m.isLost() && Spills(ledger, level-1):
			return m.lostError()
		case m.legacy && !m.isLost():
			output, err := dir.Get(m.curr)
			if err != nil {
				return err
			}
			*next, r.futures[kind][level] = outputOf(m.curr), futurebucket.FromOutput(output)
		}
	}
	return nil
}
