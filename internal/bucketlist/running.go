package bucketlist

import (
	"context"
	"errors"
	"fmt"

	"github.com/stellar/go-stellar-sdk/xdr"

	"github.com/ledgerstore/ledgerstore/buckets"
	"github.com/ledgerstore/ledgerstore/futurebucket"
	"github.com/ledgerstore/ledgerstore/internal/fault"
	"github.com/ledgerstore/ledgerstore/internal/pace"
)

// Running is a pair of lists with their futures. Copies share the futures that they have in common.
type Running struct {
	Pair
	futures [len(Kinds)][Levels]*futurebucket.FutureBucket // nil until Start
	pacer   *pace.Pacer
}

// Start makes live each future that is not yet. The merges stop when ctx ends.
func (r *Running) Start(ctx context.Context, dir *buckets.Dir, pacer *pace.Pacer, version uint32) error {
	r.pacer = pacer
	for _, kind := range Kinds {
		for level := 1; level < Levels; level++ {
			if r.futures[kind][level] != nil {
				continue
			}
			future, err := futurebucket.FromSnapshot(r.Pair[kind][level].Next)
			if err == nil {
				err = future.MakeLive(pacer.AtLevel(ctx, level), dir, nil, MergeOptions(level, version))
			}
			if err != nil {
				return fmt.Errorf("%v: %w", Place{kind, level, "next"}, err)
			}
			r.futures[kind][level] = future
		}
	}
	return nil
}

// Finish waits for every merge and records its output. It returns the errors of those that failed.
func (r *Running) Finish(ctx context.Context) (err error) {
	for _, kind := range Kinds {
		for level, future := range r.futures[kind] {
			if future != nil && future.IsLive() {
				_, failure := r.resolve(ctx, kind, level)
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

func (r *Running) resolve(ctx context.Context, kind Kind, level int) (*buckets.Bucket, error) {
	future := r.futures[kind][level]
	output, err := future.Resolve(ctx)
	if err != nil {
		return nil, fmt.Errorf("%v: %w", Place{kind, level, "next"}, err)
	}
	r.Pair[kind][level].Next = future.ToSnapshot()
	return output, nil
}

// Spill moves one list's buckets down for the given ledger, waiting for the merges that are due. The new merges are
// only described, so that nothing runs for a ledger that never commits; level 0's is left to the caller.
func (r *Running) Spill(ctx context.Context, dir *buckets.Dir, kind Kind, ledger uint32) error {
	list, before := &r.Pair[kind], r.Pair[kind]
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
		if future.IsClear() {
			if err := before.refuseLegacy(dir, ledger, level); err != nil {
				return err
			}
		} else {
			restore := r.pacer.Favour(level)
			output, err := r.resolve(ctx, kind, level)
			if restore(); err != nil {
				return err
			}
			list[level].Curr = Hash(output.Hash())
		}
		list[level-1].Snap, list[level-1].Curr = list[level-1].Curr, Hash{}
		m, err := list.pending(dir, ledger, level)
		if err != nil {
			return err
		}
		list[level].Next, r.futures[kind][level] = m.snapshot(level), nil
		if m.legacy && before.hasShadows(level) {
			list[level].Next = futurebucket.Snapshot{}
		}
	}
	return nil
}

// refuseLegacy tells a merge that was left out, for want of shadows, from one that had nothing to do.
func (l *List) refuseLegacy(dir *buckets.Dir, ledger uint32, level int) error {
	m, err := l.pending(dir, ledger-1, level)
	if err != nil || !m.legacy || m.snap == (xdr.Hash{}) && !l.hasShadows(level) {
		return err
	}
	return fault.New(fault.ErrUnsupported,
		"the merge into level %d is from before protocol 12 and needs shadows, which are not supported; import a later checkpoint", level)
}
